import { sql } from "drizzle-orm";
import { byOf } from "../../ledger/events.js";
import type { ItemSettings } from "../../ledger/item.js";
import { liveAllocationsOf } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { select } from "../../platform/mysql/query.js";
import { findItems } from "../items/item-queries.js";
import { findAll } from "../items/item-reads.js";
import { items } from "../items/tables.js";
import { findQueues } from "../queues/queue-reads.js";
import { serveQueues } from "../queues/serve-queues.js";
import { unitsIn } from "../sales/reservation.js";
import { unitStateOf } from "../sales/transitions.js";
import type { CancelResult, EndingInput } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, reservationsOf } from "./walk.js";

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
  // House seats are for the same night. They are read after the closing, from which on no more can be made.
  const [closed] = await pace.pool.one(findItems([itemId]));
  for (const allocation of closed ? liveAllocationsOf(closed.settings) : []) {
    const result = await cancelItem(work, allocation.sku, input);
    if (!result.ok && result.code === "busy") return result;
    if (result.ok) for (const count of ["released", "refunded"] as const) done[count] += result[count];
  }
  // Their guests have paid for this night too, though the allocation has been put away since.
  const archived = await pace.read(
    select(
      sql`select id from ${items} where source_id = ${itemId} and live_sku is null`,
      ({ id }: { id: number }) => id,
    ),
  );
  for (const sold of [...archived.map((id) => ({ itemId: id, source: sku })), { itemId }]) {
    for await (const page of reservationsOf(pace, { itemId: sold.itemId })) {
      const live = page.filter(
        ({ status, lines }) => unitStateOf(status) !== "available" && unitsIn(lines, sold.itemId) > 0,
      );
      if (input.dryRun) {
        for (const { status } of live) done[status === "held" ? "released" : "refunded"] += 1;
        continue;
      }
      for (const result of await changeEach(work, live, { kind: "cancel", ...sold, by })) {
        if (result.ok && result.did) done[result.did] += 1;
      }
    }
  }
  if (!input.dryRun && settings.queues.length > 0) await serveQueues(engine, pace.signal, settings.queues);
  const [item] = await findAll(pace.pool, [sku]);
  return item ? { ok: true, item, ...done } : unknownItem(sku);
}

/** The item's queues that will have nothing left to sell. */
async function queuesEndingWith(pool: ConnectionPool, { sku, queues: names }: ItemSettings): Promise<string[]> {
  const queues = names.length > 0 ? await pool.one(findQueues(names)) : [];
  const states = await pool.one(
    findItems([...new Set(queues.flatMap((queue) => queue.items.map((item) => item.sku)))]),
  );
  const ended = new Set([sku, ...states.flatMap(({ settings }) => (settings.ended ? settings.sku : []))]);
  return queues
    .filter(({ skus, items: watched }) =>
      watched.every((item) => !skus.includes(item.sku) || [item.sku, ...item.pools].some((each) => ended.has(each))),
    )
    .map(({ name }) => name);
}
