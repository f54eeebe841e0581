import { sql } from "drizzle-orm";
import { invalidRequest } from "../../ledger/errors.js";
import type { NewEvent } from "../../ledger/events.js";
import { groupBy } from "../../ledger/group-by.js";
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
      const families = groupBy(figures, ({ familyId }) => familyId);
      for (const state of states) {
        const family = families.get(state.settings.id) ?? [];
        const sold = family.reduce((sum, { sku }) => sum + (soldBySku.get(sku) ?? 0), 0);
        const gone = family.reduce((sum, each) => sum + each.gone, -sold);
        found.set(state.settings.sku, { sold, asOf: { at, itemId: state.settings.id, gone }, state });
      }
    }
    return found;
  });
}

/** An item's family is itself and its allocations. */
type Gone = { familyId: number; sku: string; gone: number };

function findGone(skus: readonly string[]): Query<Gone[]> {
  const figures = sql`item.sku, cast(item.written_off as signed) + (select sum(sold) from ${shards} where item_id = item.id) as gone`;
  return select(
    sql`select item.id as familyId, ${figures} from ${items} as item where live_sku in (${list(skus)})
      union all select source.id, ${figures} from ${items} as source straight_join ${items} as item on item.source_id = source.id
        where source.live_sku in (${list(skus)}) and item.live_sku is not null`,
    (row: Gone) => row,
  );
}

async function tallySales(session: Session, at: string): Promise<Map<string, number>> {
  const sold = new Map<string, number>();
  // Going backwards, what comes after a sku's creation is of an item that has been archived.
  const created = new Set<string>();
  /** What an allocation has sold before it was archived is gone from its source's shelf. */
  const sources = new Map<string, string>();
  function add(lines: unknown, sign: number): void {
    for (const { sku, quantity, archived } of (lines ?? []) as (Units & { archived?: true })[]) {
      const owner = sources.get(sku) ?? sku;
      if (!archived && !created.has(owner)) sold.set(owner, (sold.get(owner) ?? 0) + sign * quantity);
    }
  }
  for await (const { type, sku = "", data } of eventsBackTo(session, at)) {
    if (type === "item.created") {
      created.add(sku);
      sources.delete(sku);
    } else if (type === "item.archived" && data.allocatedFrom) sources.set(sku, data.allocatedFrom as string);
    // Counts and paid-off shortfalls have `short`, and a move within a family takes nothing off the shelf.
    else if (type === "item.adjusted" && !("short" in data || data.allocation))
      add([{ sku, quantity: Math.min(0, Number(data.delta)) }], -1);
    else if (type === "reservation.confirmed" || type === "reservation.exchanged") {
      for (const lines of [data.lines, data.pools]) add(lines, 1);
      for (const lines of [data.previousLines, data.previousPools]) add(lines, -1);
    } else if (type === "reservation.refunded" && data.restock)
      for (const lines of [data.lines, data.pools]) add(lines, -1);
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
