import { sql } from "drizzle-orm";
import type { TypedEvent } from "../../ledger/events.js";
import type { AnyRow } from "../../ledger/tables.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { type Query, query, select, valuesTable, write } from "../../platform/mysql/query.js";
import { EVENT_BATCHES, eventBatches, installation } from "./tables.js";

// A batch's `position` is that of its first event. Positions start at 1, and have no gaps.

export const lockFeed = write(sql`select 1 from ${installation} where singleton = 1 for update`);

export const FEED_END = sql`select position + count - 1 as last from ${eventBatches} where position is not null
  order by position desc limit 1`;

/** The position of the last event that has one, or 0. */
export const readFeedEnd: Query<number> = query(FEED_END, (rows) => (rows as { last: number }[])[0]?.last ?? 0);

export type Unnumbered = { id: number; count: number };

/** In order of id: a change that follows from another was written after that one's COMMIT, and so has a higher id. */
export function findUnnumbered(limit: number): Query<Unnumbered[]> {
  return select(
    sql`select id, count from ${eventBatches} force index (sg_event_batches_position_unique)
      where position is null and count > 0 order by id limit ${limit}`,
    (row: Unnumbered) => row,
  );
}

export function setPositions(rows: readonly [id: number, position: number][]): Query<void> {
  if (rows.length === 0) return write(null);
  return write(sql`update ${valuesTable(rows)} as given (id, position)
    straight_join ${eventBatches} as batch force index (primary) on batch.id = given.id
    set batch.position = given.position`);
}

/** The numbered events from just past `after`. */
export function findEvents(after: number, limit: number): Query<TypedEvent[]> {
  const batches = select(
    sql`select position, at, events from ${eventBatches} force index (sg_event_batches_position_unique)
      where position between (select max(position) from ${eventBatches} where position <= ${after + 1}) and ${after + limit}
      order by position`,
    (row: AnyRow & { position: number }): TypedEvent[] => {
      const { at, events } = layoutOf(EVENT_BATCHES).read(row);
      return events
        .map((event, index) => ({ id: String(row.position + index), at, ...event }) as TypedEvent)
        .slice(Math.max(0, after + 1 - row.position), after + limit + 1 - row.position);
    },
  );
  return { sql: batches.sql, read: (rows) => batches.read(rows).flat() };
}
