import { sql } from "drizzle-orm";
import { list, type Query, query, select, write } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import type { Batch } from "./batches.js";
import { eventBatches, eventTimes, feedMarks } from "./tables.js";

type Row = [atMs: number, first: number, last: number];

/** The batches must follow all that have been noted. One that has committed late corrects the rows of later times. */
export async function noteTimes(session: Session, batches: readonly Batch[]): Promise<void> {
  const added = batches.map(({ at, position }): Row => [Date.parse(at), position, position]);
  const later = await session.one(
    select(
      sql`select at_ms, first_position, last_position from ${eventTimes} where at_ms >= ${Math.min(...added.map(([atMs]) => atMs))}`,
      (row: object) => Object.values(row) as Row,
    ),
  );
  const rows = [...later, ...added].sort(([a], [b]) => a - b);
  let [first, last] = [Number.POSITIVE_INFINITY, 0];
  for (const row of rows.toReversed()) row[1] = first = Math.min(first, row[1]);
  for (const row of rows) row[2] = last = Math.max(last, row[2]);
  await session.one(
    write(sql`insert into ${eventTimes} (at_ms, first_position, last_position) values ${list(rows)} as given
      on duplicate key update first_position = least(${eventTimes.first}, given.first_position),
        last_position = greatest(${eventTimes.last}, given.last_position)`),
  );
}

const positionIn = (rows: unknown): number | null => (rows as { position: number }[])[0]?.position ?? null;

/** The position of the first batch that is not older than this time, if there is one. */
export function findFirstFrom(time: string): Query<number | null> {
  const statement = sql`select first_position as position from ${eventTimes} where at_ms >= ${Date.parse(time)} order by at_ms limit 1`;
  return query(statement, positionIn);
}

/** The position of the last batch that is older than this time, if there is one. */
export function findLastBefore(time: string): Query<number | null> {
  const statement = sql`select last_position as position from ${eventTimes} where at_ms < ${Date.parse(time)} order by at_ms desc limit 1`;
  return query(statement, positionIn);
}

/** The time of the last batch that has been pruned, whose row stays. Null if none has. */
export const findPrunedUntil: Query<string | null> = query(
  sql`select timestampdiff(microsecond, '1970-01-01', at) div 1000 as atMs from ${eventBatches}
    where position <= (select value from ${feedMarks} where name = 'pruned') order by position limit 1`,
  (rows) => (rows as { atMs: number }[]).map(({ atMs }) => new Date(atMs).toISOString())[0] ?? null,
);
