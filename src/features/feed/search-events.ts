import type { EventPage, NewEvent, TypedEvent } from "../../ledger/events.js";
import { DEFAULT_PAGE_SIZE } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { type Query, query as statement } from "../../platform/mysql/query.js";
import {
  type Batch,
  type BatchHead,
  eventsOf,
  findBatches,
  findBatchStart,
  findHeads,
  firstFew,
  skusIn,
  subjectOf,
} from "./batches.js";
import { findFirstFrom, findLastBefore } from "./event-times.js";
import type { FeedIndex } from "./feed-index.js";
import { catchUp } from "./feed-index.js";
import type { ListEventsQuery } from "./inputs.js";
import { readMarks } from "./marks.js";
import { checkCursor } from "./read-events.js";

type Search = {
  first: number;
  last: number;
  subjects?: readonly Buffer[] | undefined;
  /** These take the place of the subjects, from where the index has items. */
  items?: { skus: readonly string[]; after: number } | null | undefined;
};

/** The indexed batches that the search names, in order. It holds only a few at a time. */
export async function* batchesIn(
  read: <Result>(statement: Query<Result>) => Promise<Result>,
  { first, last, subjects, items }: Search,
): AsyncGenerator<Batch> {
  if (items) {
    yield* batchesIn(read, { first, last: Math.min(last, items.after), subjects });
    yield* batchesIn(read, { first: Math.max(first, items.after + 1), last, subjects: items.skus.map(subjectOf.item) });
    return;
  }
  for (let from = first; from <= last; ) {
    let heads = await read(findHeads(from, last, subjects));
    if (heads.length === 0) return;
    from = (heads.at(-1) as BatchHead).position + 1;
    while (heads.length > 0) {
      const some = firstFew(heads);
      yield* await read(findBatches(some));
      heads = heads.slice(some.length);
    }
  }
}

/** The events in those batches that pass the test. */
async function search(
  pool: ConnectionPool,
  { limit = Number.POSITIVE_INFINITY, ...where }: Search & { limit?: number },
  isWanted: (event: TypedEvent) => boolean,
): Promise<TypedEvent[]> {
  const found: TypedEvent[] = [];
  for await (const batch of batchesIn((read) => pool.one(read), where)) {
    for (const event of eventsOf(batch)) if (isWanted(event)) found.push(event);
    if (found.length >= limit) break;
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
  const { from, to, types, sku } = query;
  const { indexed, pruned, withoutItems } = await catchUp(index);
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
  const isOfItem = (event: TypedEvent): boolean => !sku || skusIn(event as NewEvent).includes(sku);
  const [subjects, items] = [types?.map(subjectOf.type), sku ? { skus: [sku], after: withoutItems } : null];
  const bounds = { first: Math.max(start, earliest ?? indexed + 1), last: Math.min(indexed, latest ?? 0) };
  const events = await search(
    pool,
    { ...bounds, subjects, items, limit },
    (event) => isWanted(event) && isOfItem(event),
  );
  if (query.after) checkCursor(after, (await pool.one(readMarks)).pruned, indexed);
  return { events, next: events[limit - 1]?.id ?? String(indexed) };
}
