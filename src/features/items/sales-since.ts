import { sql } from "drizzle-orm";
import { invalidRequest } from "../../ledger/errors.js";
import type { NewEvent } from "../../ledger/events.js";
import type { ItemState, Units } from "../../ledger/item.js";
import type { AnyRow } from "../../ledger/tables.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import type { Query } from "../../platform/mysql/query.js";
import { list, readClock, select, toSqlTime } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import { transact } from "../../platform/mysql/transaction.js";
import { EVENT_BATCHES, eventBatches } from "../feed/tables.js";
import { findItems } from "./item-queries.js";
import type { CountMoment } from "./stock-count.js";
import { items, shards } from "./tables.js";

const TIMEOUT_MS = 10 * 60_000;
const SKUS_AT_ONCE = 1000;
const BATCHES_AT_ONCE = 100;
/** A batch gets its id after its time was read, so ids are in order of time only to within this. */
const DISORDER_MS = 60_000;
/** A caller who means "now" may have a clock that is a little fast. */
const MOST_AHEAD_MS = 60_000;

/** `sold` includes withdrawals, and is less what refunds have restocked. `asOf` is for the command, which adds what is sold after this reading. */
export type SalesSince = { sold: number; asOf: CountMoment; state: ItemState };

type Batch = { id: number; at: string; count: number; events: readonly NewEvent[] };

/** By sku, for those of the items that exist. It reads the feed once for them all, in one snapshot with their figures. */
export function salesSince(
  pool: ConnectionPool,
  time: string,
  skus: readonly string[],
): Promise<Map<string, SalesSince>> {
  const at = new Date(time).toISOString();
  return transact(pool, { timeoutMs: TIMEOUT_MS, isolation: "repeatable read" }, async (session) => {
    if (Date.parse(at) > Date.parse(await session.one(readClock)) + MOST_AHEAD_MS) {
      throw invalidRequest("asOf", "is in the future. Give the time at which the count was taken, with its offset");
    }
    const soldBySku = await tallySales(session, at);
    const found = new Map<string, SalesSince>();
    for (let start = 0; start < skus.length; start += SKUS_AT_ONCE) {
      const page = skus.slice(start, start + SKUS_AT_ONCE);
      const [figures, states] = await session.all([findGone(page), findItems(page)]);
      const byId = new Map(states.map((state) => [state.settings.id, state]));
      for (const { id, sku, gone } of figures) {
        const sold = soldBySku.get(sku) ?? 0;
        found.set(sku, { sold, asOf: { at, itemId: id, gone: gone - sold }, state: byId.get(id) as ItemState });
      }
    }
    return found;
  });
}

function findGone(skus: readonly string[]): Query<{ id: number; sku: string; gone: number }[]> {
  return select(
    sql`select id, sku, cast(written_off as signed) + (select sum(sold) from ${shards} where item_id = id) as gone
      from ${items} where live_sku in (${list(skus)})`,
    (row: { id: number; sku: string; gone: number }) => row,
  );
}

async function tallySales(session: Session, at: string): Promise<Map<string, number>> {
  const sold = new Map<string, number>();
  // Going backwards, what comes after a sku's creation is of an item that has been archived.
  const created = new Set<string>();
  for await (const { type, sku, data } of eventsBackTo(session, at)) {
    if (type === "item.created") created.add(sku as string);
    // Counts and paid-off shortfalls have `short`.
    if (type === "item.adjusted" && !("short" in data) && Number(data.delta) < 0 && !created.has(sku as string))
      sold.set(sku as string, (sold.get(sku as string) ?? 0) - Number(data.delta));
    const sign = type === "reservation.confirmed" ? 1 : type === "reservation.refunded" && data.restock ? -1 : 0;
    if (sign === 0) continue;
    for (const line of [data.lines, data.pools ?? []].flat() as (Units & { archived?: true })[]) {
      if (!line.archived && !created.has(line.sku))
        sold.set(line.sku, (sold.get(line.sku) ?? 0) + sign * line.quantity);
    }
  }
  return sold;
}

async function* eventsBackTo(session: Session, at: string): AsyncGenerator<NewEvent> {
  for (let belowId = Number.MAX_SAFE_INTEGER; ; ) {
    // Only the batches that count are unpacked.
    const batches = await session.one(
      select(
        sql`select id, at, count, if(at >= ${toSqlTime(at)} and count > 0, events, null) as events from ${eventBatches}
          where id < ${belowId} order by id desc limit ${BATCHES_AT_ONCE}`,
        (row: AnyRow) => layoutOf(EVENT_BATCHES).read(row) as Batch,
      ),
    );
    for (const { events } of batches) {
      // A prune leaves the last of its batches, emptied.
      if (events?.length === 0) throw invalidRequest("asOf", "is before the oldest event that has not been pruned");
      yield* events?.toReversed() ?? [];
    }
    const last = batches.at(-1);
    if (!last || Date.parse(last.at) < Date.parse(at) - DISORDER_MS) return;
    belowId = last.id;
  }
}
