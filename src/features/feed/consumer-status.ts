import { sql } from "drizzle-orm";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { type Query, query, readClock, select, toIsoTime } from "../../platform/mysql/query.js";
import { CURRENT_FIRST, GIVEN_NAME } from "./consumer-queries.js";
import type { ConsumerId, ConsumerStatus } from "./consumers.js";
import { FEED_END } from "./feed-queries.js";
import { consumers, eventBatches, setAsideEvents } from "./tables.js";

/** With no reader running, nothing is numbered, and a count of it all would grow without end. */
const MOST_BATCHES_COUNTED = 100_000;

type Row = ConsumerId & {
  position: number;
  failures: number;
  failure: string | null;
  failedAt: string | null;
  movedAt: string;
  setAside: number;
};

const findConsumers = select(
  sql`select * from (
      select kind, ${GIVEN_NAME} as name, position, failures, failure, failed_at as failedAt, moved_at as movedAt,
        cast(sum(copies) over same_name as unsigned) as setAside,
        row_number() over (same_name order by ${CURRENT_FIRST}) as nth
      from ${consumers} as consumer, lateral (
        select count(*) as copies from ${setAsideEvents} where consumer.kind = 'webhook' and webhook = consumer.name
      ) as set_aside
      window same_name as (partition by kind, ${GIVEN_NAME})
    ) as ranked where nth = 1 order by kind, name`,
  (row: Row) => row,
);

/** The time of the event that follows `position`, if that has been numbered. */
function findNextTime(position: number): Query<string[]> {
  return select(
    sql`select at from ${eventBatches} where position + count > ${position + 1}
      and position = (select max(position) from ${eventBatches} where position <= ${position + 1})`,
    (row: { at: string }) => row.at,
  );
}

/** One statement, since events that were numbered between two would be counted by neither, or by both. */
const countEvents = query(
  sql`select coalesce((${FEED_END}), 0) + coalesce(sum(count), 0) as total, min(at) as firstUnnumberedAt
    from (select count, at from ${eventBatches}
      where position is null and count > 0 order by id limit ${MOST_BATCHES_COUNTED}) as batch`,
  (rows) => (rows as [{ total: string; firstUnnumberedAt: string | null }])[0],
);

/** Every consumer and webhook of the database, whichever process runs it, or none. It writes nothing. */
export function listConsumers(pool: ConnectionPool, timeoutMs?: number): Promise<ConsumerStatus[]> {
  return pool.read(async (session) => {
    const rows = await session.one(findConsumers);
    if (rows.length === 0) return [];
    const [{ total, firstUnnumberedAt }, now] = await session.all([countEvents, readClock]);
    // After the count, so that an event which it found numbered is found here too.
    const nextTimes = await session.all(rows.map(({ position }) => findNextTime(position)));
    const ageOf = (time: string | null | undefined): number =>
      time ? Math.max(0, Date.parse(now) - Date.parse(toIsoTime(time))) : 0;
    return rows.map(({ kind, name, position, failures, failure, failedAt, movedAt, setAside }, index) => {
      const behind = Math.max(0, Number(total) - position);
      const lagMs = behind === 0 ? 0 : ageOf(nextTimes[index]?.[0] ?? firstUnnumberedAt ?? movedAt);
      const stalledMs = Math.min(lagMs, ageOf(movedAt));
      const lastFailure = failure === null || failedAt === null ? null : { at: toIsoTime(failedAt), message: failure };
      return { kind, name, cursor: String(position), behind, lagMs, stalledMs, failures, lastFailure, setAside };
    });
  }, timeoutMs);
}
