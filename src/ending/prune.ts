import { sql } from "drizzle-orm";
import { byOf } from "../domain/attribution.js";
import type { PruneInput, PruneResult } from "../domain/ending.js";
import { invalidRequest } from "../domain/errors.js";
import type { StoredQueue } from "../domain/queues/types.js";
import { announce } from "../feed/announce.js";
import { findBatchStart } from "../feed/batches.js";
import { findFirstFrom } from "../feed/event-times.js";
import { catchUp } from "../feed/feed-index.js";
import { readMarks } from "../feed/marks.js";
import type { Pace } from "../feed/pace.js";
import { deleteKeyRow } from "../locks/lock-queries.js";
import { type Query, readClock, select, toSqlTime } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { layoutOf } from "../store/layout.js";
import { readRows, writeRows } from "../store/row-queries.js";
import { entries, locks, queues } from "../store/schema.js";
import { type Cut, pruneArchive } from "./prune-archive.js";
import { findReadersBefore, pruneEvents } from "./prune-events.js";
import { deleting } from "./reservation-rows.js";
import { LOCK_WAIT_MS, pagesOf, ROWS_AT_ONCE } from "./walk.js";

/** A caller who means "now" may have a clock that is a little fast. */
const MOST_AHEAD_MS = 60_000;

export async function prune(pace: Pace, input: PruneInput): Promise<PruneResult> {
  const [before, force, dryRun] = [new Date(input.before).toISOString(), input.force ?? false, input.dryRun ?? false];
  if (Date.parse(before) > Date.parse(await pace.pool.one(readClock)) + MOST_AHEAD_MS) {
    throw invalidRequest("before", "is in the future, so the prune would delete what retries still need");
  }
  // What the index learns from an event, such as a payment to pay back, must outlast it.
  const { indexed, pruned } = await catchUp(pace);
  const wanted = Math.min(indexed, ((await pace.read(findFirstFrom(before))) ?? indexed + 1) - 1);
  const readers = await pace.read(findReadersBefore(wanted));
  const slowest = force ? undefined : readers[0];
  const planned = Math.max(pruned, slowest ? (await pace.read(findBatchStart(slowest.position + 1))) - 1 : wanted);

  const events = dryRun ? planned - pruned : await pruneEvents(pace, wanted, force);
  const cut: Cut = { before, dryRun, upTo: dryRun ? planned : (await pace.pool.one(readMarks)).pruned };
  const counts = {
    events,
    ...(await pruneArchive(pace, cut)),
    queues: await pruneQueues(pace, cut),
    onceResults: await pruneOnceResults(pace, cut),
  };
  if (!dryRun && Object.values(counts).some(Boolean)) {
    const data = { before, upTo: String(cut.upTo), ...byOf(input) };
    await pace.transact((session) => announce(session, { type: "feed.pruned", data }));
  }
  const behind = readers
    .map(({ kind, givenName, position }) => ({ kind, name: givenName, cursor: String(position) }))
    .filter(
      ({ kind, name }, index, all) => all.findIndex((each) => each.kind === kind && each.name === name) === index,
    );
  return { ok: true, ...counts, behind };
}

async function pruneQueues(pace: Pace, { before, dryRun }: Cut): Promise<number> {
  const statement = sql`select name from ${queues} where is_finished and not rehearsal and ends_at < ${toSqlTime(before)}`;
  const names = await pace.read(select(statement, (row: { name: string }) => row.name));
  for (const name of dryRun ? [] : names) {
    for (let isGone = false; !isGone; ) isGone = await pace.transact((session) => shrinkQueue(session, name));
  }
  return names.length;
}

/** Keeps the queue's counts in step with its entries, and deletes it with the last of them. */
async function shrinkQueue(session: Session, name: string): Promise<boolean> {
  const [{ rows }, some] = await session.all([
    readRows({ index: "queues", keys: [{ name }] }, LOCK_WAIT_MS),
    select(sql`select * from ${entries} where queue = ${name} limit ${ROWS_AT_ONCE}`, layoutOf("entries").read),
  ]);
  const [queue] = rows as StoredQueue[];
  if (!queue?.isFinished) return true;
  for (const { state } of some) queue.tally.counts[state] -= 1;
  const isLast = some.length < ROWS_AT_ONCE;
  const update = writeRows({ table: "queues", op: "update", rows: [queue], columns: ["tally"] });
  await session.all([deleting("entries", some), isLast ? deleting("queues", [queue]) : update]);
  return isLast;
}

/** None goes before its `keepMs` is up. A result of an earlier release has no time of its own, but is older than that. */
async function pruneOnceResults(pace: Pace, { before, dryRun }: Cut): Promise<number> {
  type Row = { digest: Buffer; isOld: number };
  const isOld = sql`result is not null and kept_until < utc_timestamp(3)
    and coalesce(stored_at, kept_until) < ${toSqlTime(before)}`;
  const pageAfter = (last: Row | undefined): Query<Row[]> =>
    select(
      sql`select digest, ${isOld} as isOld from ${locks} ${last && sql`where digest > ${last.digest}`} order by digest limit ${ROWS_AT_ONCE}`,
      (row: Row) => row,
    );
  const lockIfOld = ({ digest }: Row): Query<Row[]> =>
    select(
      sql`select digest, ${isOld} as isOld from ${locks} where digest = ${digest} for update skip locked`,
      (row: Row) => row,
    );
  let count = 0;
  for await (const page of pagesOf(pace, pageAfter)) {
    const old = page.filter((row) => row.isOld);
    if (dryRun || old.length === 0) count += old.length;
    else {
      count += await pace.transact(async (session) => {
        const free = (await session.all(old.map(lockIfOld))).flat().filter((row) => row.isOld);
        return (await session.all(free.map(({ digest }) => deleteKeyRow(digest)))).length;
      });
    }
  }
  return count;
}
