import { byOf } from "../../ledger/events.js";
import type { ItemSettings } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { findItems } from "../items/item-queries.js";
import { findAll } from "../items/item-reads.js";
import { findQueues } from "../queues/queue-reads.js";
import { serveQueues } from "../queues/serve-queues.js";
import type { StoredReservation } from "../sales/reservation.js";
import type { CancelResult, EndingInput } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, itemsBehind, reservationsOf } from "./walk.js";

/** Closes the item first, so that nothing is sold behind the walk over its reservations. */
export async function cancelItem(work: LongWork, sku: string, input: EndingInput): Promise<CancelResult> {
  const { pace, engine } = work;
  const [state] = await pace.pool.one(findItems([sku]));
  if (!state) return unknownItem(sku);
  const [{ settings }, by] = [state, byOf(input)];
  const itemId = settings.id;
  if (!input.dryRun) {
    const queues = await queuesEndingWith(pace.pool, settings);
    const closed = await engine.submit({ kind: "endItem", how: "cancelled", sku, itemId, queues, by }, DEFAULT_WAIT_MS);
    if (!closed.ok) return closed.code === "busy" ? closed : unknownItem(sku);
  }

  const done = { released: 0, refunded: 0 };
  for await (const page of reservationsOf(pace, { itemId })) {
    const live = await withUnitsOf(pace.pool, settings, page);
    if (input.dryRun) {
      for (const { status } of live) done[status === "held" ? "released" : "refunded"] += 1;
      continue;
    }
    for (const result of await changeEach(work, live, { kind: "cancel", itemId, by })) {
      if (result.ok && result.did) done[result.did] += 1;
    }
  }
  if (!input.dryRun && settings.queues.length > 0) await serveQueues(engine, pace.signal, settings.queues);
  const [item] = await findAll(pace.pool, [sku]);
  return item ? { ok: true, item, ...done } : unknownItem(sku);
}

async function withUnitsOf(
  pool: ConnectionPool,
  { sku }: ItemSettings,
  page: StoredReservation[],
): Promise<StoredReservation[]> {
  const live = page.filter(({ status }) => status === "held" || status === "confirmed");
  const items = await itemsBehind(pool, live);
  return live.filter(({ lines }) =>
    lines.some(
      (line) => line.quantity > line.refunded && (line.sku === sku || items.get(line.sku)?.pools.includes(sku)),
    ),
  );
}

/** The item's queues that will have nothing left to sell. */
async function queuesEndingWith(pool: ConnectionPool, { sku, queues: names }: ItemSettings): Promise<string[]> {
  const queues = names.length > 0 ? await pool.one(findQueues(names)) : [];
  const states = await pool.one(findItems([...new Set(queues.flatMap(({ items }) => items.map((item) => item.sku)))]));
  const ended = new Set([sku, ...states.flatMap(({ settings }) => (settings.ended ? settings.sku : []))]);
  return queues
    .filter(({ skus, items }) =>
      items.every((item) => !skus.includes(item.sku) || [item.sku, ...item.pools].some((each) => ended.has(each))),
    )
    .map(({ name }) => name);
}
