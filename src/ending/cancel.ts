import { byOf } from "../domain/attribution.js";
import { changeOf } from "../domain/command.js";
import type { CancelResult, EndingInput } from "../domain/ending.js";
import type { ItemSettings, StoredReservation } from "../domain/records.js";
import { unknownItem } from "../domain/refusals.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import type { Engine } from "../engine/engine.js";
import { serveQueues } from "../engine/serve-queues.js";
import type { Pace } from "../feed/pace.js";
import { findAll } from "../inventory/item-reads.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { findQueues } from "../queues/queue-reads.js";
import { findItems } from "../store/item-queries.js";
import { itemsBehind, reservationsOf } from "./walk.js";

/** Closes the item first, so that nothing is sold behind the walk over its reservations. */
export async function cancelItem(pace: Pace, engine: Engine, sku: string, input: EndingInput): Promise<CancelResult> {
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
    for (const some of chunksOf(live, engine.maxWaiting)) {
      const results = await pace.step(() =>
        Promise.all(some.map((each) => engine.submit(changeOf(each, { kind: "cancel", itemId, by }), DEFAULT_WAIT_MS))),
      );
      for (const result of results) {
        if (!result.ok)
          return {
            ok: false,
            code: "busy",
            message: "The item is closed, but its cancellation is not finished. Make the same call again.",
          };
        if ("did" in result && result.did) done[result.did] += 1;
      }
    }
  }
  if (!input.dryRun && settings.queues.length > 0) await serveQueues(engine, pace.signal, settings.queues);
  const [item] = await findAll(pace.pool, [sku]);
  return item ? { ok: true, item, ...done } : unknownItem(sku);
}

function* chunksOf<Entry>(entries: readonly Entry[], size: number): Generator<Entry[]> {
  for (let start = 0; start < entries.length; start += size) yield entries.slice(start, start + size);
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
