import { type SQL, sql } from "drizzle-orm";
import { type Query, query, select, write } from "../../platform/mysql/query.js";
import type { ConsumerId } from "./consumers.js";
import { FEED_END } from "./feed-queries.js";
import { consumers, eventBatches } from "./tables.js";

const NOW = sql`utc_timestamp(3)`;
export const inMs = (ms: number): SQL => sql`${NOW} + interval ${Math.round(ms * 1000)} microsecond`;
export const rowOf = ({ kind, name }: ConsumerId): SQL => sql`kind = ${kind} and name = ${name}`;

// A webhook has a row for each of its targets: see webhooks/targets.ts.
export const GIVEN_NAME = sql`coalesce(fork_of, name)`;
export const IS_RUNNING = sql`coalesce(running_until > ${NOW}, 0)`;
/** A name stands where the slowest of its running targets does, or else the last that ran. */
export const CURRENT_FIRST = sql`least(running_until, ${NOW}) desc, position`;

export function findRowNames({ kind, name }: ConsumerId): Query<string[]> {
  return select(
    sql`select name from ${consumers} where kind = ${kind} and ${GIVEN_NAME} = ${name} order by name`,
    (row: { name: string }) => row.name,
  );
}

const IS_DUE = sql`not is_gone and coalesce(retry_at <= ${NOW}, 1) and coalesce(held_until <= ${NOW}, 1)`;

function countChanged(statement: SQL): Query<number> {
  return query(statement, (result) => (result as { affectedRows: number }).affectedRows);
}

/** An event that is written after this read gets a later position. The count is spared for a name that has a cursor. */
export function countCommittedEvents(id: ConsumerId): Query<number[]> {
  return select(
    sql`select coalesce((select position from ${consumers} where ${rowOf(id)}), coalesce((${FEED_END}), 0)
      + (select coalesce(sum(count), 0) from ${eventBatches} where position is null)) as total`,
    (row: { total: string }) => Number(row.total),
  );
}

export function addConsumer({ kind, name }: ConsumerId, position: number): Query<void> {
  return write(sql`insert ignore into ${consumers} (kind, name, position, moved_at, failures)
    values (${kind}, ${name}, ${position}, ${NOW}, 0)`);
}

export type Cursor = { position: number; failures: number; isDue: boolean };

/** It is due unless it pauses after a failure, its endpoint is gone, or a process holds it. */
function selectCursor(id: ConsumerId, locking: SQL): Query<Cursor[]> {
  return select(
    sql`select position, failures, ${IS_DUE} as due from ${consumers} where ${rowOf(id)} ${locking}`,
    ({ position, failures, due }: Omit<Cursor, "isDue"> & { due: number }) => ({
      position,
      failures,
      isDue: due === 1,
    }),
  );
}

export const readCursor = (id: ConsumerId): Query<Cursor[]> => selectCursor(id, sql``);
export const lockCursorIfFree = (id: ConsumerId): Query<Cursor[]> => selectCursor(id, sql`for update skip locked`);

export function moveCursor(id: ConsumerId, position: number): Query<void> {
  return write(sql`update ${consumers} set position = ${position}, moved_at = ${NOW}, failures = 0, retry_at = null
    where ${rowOf(id)}`);
}

/** A webhook's sender loses its lease, or it would put its own position back. */
export function skipTo(id: ConsumerId, position: number): Query<void> {
  return write(
    sql`update ${consumers} set position = greatest(position, ${position}), holder = null where ${rowOf(id)}`,
  );
}

/** Does nothing if another process has got past `position` since. */
export function noteFailure(id: ConsumerId, position: number, message: string, pauseMs: number): Query<void> {
  return write(sql`update ${consumers} set failures = failures + 1, failure = ${message}, failed_at = ${NOW},
    retry_at = ${inMs(pauseMs)} where ${rowOf(id)} and position = ${position}`);
}

export function takeLease(id: ConsumerId, holder: number, leaseMs: number): Query<number> {
  return countChanged(sql`update ${consumers} set holder = ${holder}, held_until = ${inMs(leaseMs)}
    where ${rowOf(id)} and ${IS_DUE}`);
}

/** `failure` is the latest since the last save, and `pauseMs` what is left of a pause that binds other processes too. */
export type Progress = { position: number; failures: number; failure: string | null; pauseMs: number; isGone: boolean };

/** Finds no row if the lease has gone to another. A `leaseMs` of 0 gives it up. */
export function saveProgress(id: ConsumerId, holder: number, leaseMs: number, progress: Progress): Query<number> {
  const { position, failures, failure, pauseMs, isGone } = progress;
  return countChanged(sql`update ${consumers} set moved_at = if(position = ${position}, moved_at, ${NOW}),
    position = ${position}, failures = ${failures}, held_until = ${inMs(leaseMs)}, retry_at = ${inMs(pauseMs)},
    is_gone = ${Number(isGone)} ${failure === null ? sql`` : sql`, failure = ${failure}, failed_at = ${NOW}`}
    where ${rowOf(id)} and holder = ${holder}`);
}

export function deleteConsumer(id: ConsumerId): Query<number> {
  return countChanged(sql`delete from ${consumers} where ${rowOf(id)}`);
}
