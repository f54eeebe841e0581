import type { EventPage, TypedEvent } from "../../ledger/events.js";
import { DEFAULT_PAGE_SIZE } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { query as statement } from "../../platform/mysql/query.js";
import { eventsOf, findBatches, findBatchStart, findHeads, firstFew, subjectOf } from "./batches.js";
import { findFirstFrom, findLastBefore } from "./event-times.js";
import type { FeedIndex } from "./feed-index.js";
import { catchUp } from "./feed-index.js";
import type { ListEventsQuery } from "./inputs.js";
import { readMarks } from "./marks.js";
import { checkCursor } from "./read-events.js";

type Search = { first: number; last: number; subjects?: readonly Buffer[] | undefined; limit?: number };

/** The events that pass the test, in the indexed batches that the search names. */
async function search(
  pool: ConnectionPool,
  { first, last, subjects, limit = Number.POSITIVE_INFINITY }: Search,
  isWanted: (event: TypedEvent) => boolean,
): Promise<TypedEvent[]> {
  const found: TypedEvent[] = [];
  for (let from = first; found.length < limit; ) {
    let heads = await pool.one(findHeads(from, last, subjects));
    if (heads.length === 0) break;
    while (heads.length > 0 && found.length < limit) {
      const some = firstFew(heads);
      for (const batch of await pool.one(findBatches(some))) {
        for (const event of eventsOf(batch)) if (isWanted(event)) found.push(event);
        from = batch.position + 1;
      }
      heads = heads.slice(some.length);
    }
  }
  return found.slice(0, limit);
}

/** Oldest first, up to the position `indexed`. */
export function eventsOfReservations(
  pool: ConnectionPool,
  ids: readonly string[],
  indexed: number,
): Promise<TypedEvent[]> {
  if (ids.length === 0) return Promise.resolve([]);
  const subjects = ids.flatMap(subjectOf.reservation);
  return search(pool, { first: 1, last: indexed, subjects }, ({ reservationId }) => ids.includes(reservationId ?? ""));
}

export async function pageOfFilteredEvents(index: FeedIndex, query: ListEventsQuery): Promise<EventPage<TypedEvent>> {
  const { pool } = index.pace;
  const { from, to, types } = query;
  const { indexed, pruned } = await catchUp(index);
  const [after, limit] = [Number(query.after ?? pruned), query.limit ?? DEFAULT_PAGE_SIZE];
  const [start, earliest, latest] = await pool.read((session) =>
    session.all([
      findBatchStart(after + 1),
      from ? findFirstFrom(from) : statement(null, () => 1),
      to ? findLastBefore(to) : statement(null, () => indexed),
    ]),
  );
  const [fromMs, toMs] = [
    from ? Date.parse(from) : Number.NEGATIVE_INFINITY,
    to ? Date.parse(to) : Number.POSITIVE_INFINITY,
  ];
  const isWanted = ({ id, at, type }: TypedEvent): boolean =>
    Number(id) > after && (types?.includes(type) ?? true) && Date.parse(at) >= fromMs && Date.parse(at) < toMs;
  const bounds = { first: Math.max(start, earliest ?? indexed + 1), last: Math.min(indexed, latest ?? 0) };
  const events = await search(pool, { ...bounds, subjects: types?.map(subjectOf.type), limit }, isWanted);
  if (query.after) checkCursor(after, (await pool.one(readMarks)).pruned, indexed);
  return { events, next: events[limit - 1]?.id ?? String(indexed) };
}
