import { sql } from "drizzle-orm";
import { invalidRequest } from "../../ledger/errors.js";
import { byOf } from "../../ledger/events.js";
import { type Query, readClock, select, toSqlTime } from "../../platform/mysql/query.js";
import { announce } from "../feed/announce.js";
import { findBatchStart } from "../feed/batches.js";
import { findFirstFrom } from "../feed/event-times.js";
import { catchUp } from "../feed/feed-index.js";
import { readMarks } from "../feed/marks.js";
import type { Pace } from "../feed/pace.js";
import { deleteKeyRow } from "../locks/lock-queries.js";
import { locks } from "../locks/tables.js";
import { queues } from "../queues/tables.js";
import { type Cut, pruneArchive } from "./prune-archive.js";
import { findReadersBefore, pruneEvents } from "./prune-events.js";
import type { PruneInput, PruneResult } from "./types.js";
import type { LongWork } from "./walk.js";
import { pagesOf, ROWS_AT_ONCE, runSteps } from "./walk.js";

/** A caller who means "now" may have a clock that is a little fast. */
const MOST_AHEAD_MS = 60_000;
/** Retries and payment notices can come days late. */
const RECENT_MS = 7 * 24 * 3_600_000;

export async function prune(work: LongWork, input: PruneInput): Promise<PruneResult> {
  const { pace } = work;
  const [before, force, dryRun] = [new Date(input.before).toISOString(), input.force ?? false, input.dryRun ?? false];
  const agoMs = Date.parse(await pace.pool.one(readClock)) - Date.parse(before);
  if (agoMs < -MOST_AHEAD_MS) {
    throw invalidRequest("before", "is in the future, so the prune would delete what retries still need");
  }
  if (agoMs < RECENT_MS && !input.allowRecent) {
    const risk = "so a retry could become a new sale, and a late payment find no reservation";
    throw invalidRequest(
      "before",
      `is less than seven days ago, ${risk}. Give an earlier time, or allowRecent (--allow-recent)`,
    );
  }
  // What the index learns from an event, such as a payment to pay back, must outlast it.
  const { indexed, pruned } = await catchUp(work);
  const wanted = Math.min(indexed, ((await pace.read(findFirstFrom(before))) ?? indexed + 1) - 1);
  const readers = await pace.read(findReadersBefore(wanted));
  const slowest = force ? undefined : readers[0];
  const planned = Math.max(pruned, slowest ? (await pace.read(findBatchStart(slowest.position + 1))) - 1 : wanted);

  const events = dryRun ? planned - pruned : await pruneEvents(pace, wanted, force);
  const cut: Cut = { before, dryRun, upTo: dryRun ? planned : (await pace.pool.one(readMarks)).pruned };
  const counts = {
    events,
    ...(await pruneArchive(work, cut)),
    queues: await pruneQueues(work, cut),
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

async function pruneQueues(work: LongWork, { before, dryRun }: Cut): Promise<number> {
  const statement = sql`select name from ${queues} where is_finished and not rehearsal and ends_at < ${toSqlTime(before)}`;
  const names = await work.pace.read(select(statement, (row: { name: string }) => row.name));
  for (const name of dryRun ? [] : names) {
    for (let isGone = false; !isGone; ) {
      const [shrunk] = await runSteps(work, [{ kind: "shrinkQueue", skus: [], queue: name }]);
      isGone = shrunk?.isGone ?? true;
    }
  }
  return names.length;
}

/** None goes before its `keepMs` is up. */
async function pruneOnceResults(pace: Pace, { before, dryRun }: Cut): Promise<number> {
  type Row = { digest: Buffer; isOld: number };
  const isOld = sql`result is not null and kept_until < utc_timestamp(3)
    and stored_at < ${toSqlTime(before)}`;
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
