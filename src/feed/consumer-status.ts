import { sql } from "drizzle-orm";
import type { ConsumerId, ConsumerStatus } from "../domain/consumers.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { type Query, readClock, select, toIsoTime } from "../mysql/query.js";
import { consumers, eventBatches, setAsideEvents } from "../store/schema.js";
import { readFeedEnd } from "./feed-queries.js";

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
  sql`select kind, name, position, failures, failure, failed_at as failedAt, moved_at as movedAt,
      (select count(*) from ${setAsideEvents} where consumer.kind = 'webhook' and webhook = consumer.name) as setAside
    from ${consumers} as consumer order by kind, name`,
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

const countUnnumbered = select(
  sql`select coalesce(sum(count), 0) as count, min(at) as oldestAt from (select count, at from ${eventBatches}
    where position is null and count > 0 order by id limit ${MOST_BATCHES_COUNTED}) as batch`,
  (row: { count: string; oldestAt: string | null }) => ({ count: Number(row.count), oldestAt: row.oldestAt }),
);

/** Every consumer and webhook of the database, whichever process runs it, or none. It writes nothing. */
export function listConsumers(pool: ConnectionPool, timeoutMs?: number): Promise<ConsumerStatus[]> {
  return pool.read(async (session) => {
    const rows = await session.one(findConsumers);
    if (rows.length === 0) return [];
    const nextTimes = await session.all(rows.map(({ position }) => findNextTime(position)));
    const [end, [unnumbered], now] = await session.all([readFeedEnd, countUnnumbered, readClock]);
    const ageOf = (time: string | null | undefined): number =>
      time ? Math.max(0, Date.parse(now) - Date.parse(toIsoTime(time))) : 0;
    return rows.map(({ kind, name, position, failures, failure, failedAt, movedAt, setAside }, index) => {
      const behind = Math.max(0, end + (unnumbered?.count ?? 0) - position);
      const lagMs = behind === 0 ? 0 : ageOf(nextTimes[index]?.[0] ?? unnumbered?.oldestAt ?? movedAt);
      const stalledMs = Math.min(lagMs, ageOf(movedAt));
      const lastFailure = failure === null || failedAt === null ? null : { at: toIsoTime(failedAt), message: failure };
      return { kind, name, cursor: String(position), behind, lagMs, stalledMs, failures, lastFailure, setAside };
    });
  }, timeoutMs);
}
