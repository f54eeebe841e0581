import { sql } from "drizzle-orm";
import { query } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import {
  type Batch,
  findBatches,
  findHeads,
  firstFew,
  insertSubjects,
  isFirstEvent,
  lastPositionOf,
  subjectRowsOf,
} from "./batches.js";
import { noteTimes } from "./event-times.js";
import { findUnnumbered, readFeedEnd } from "./feed-queries.js";
import { lockMark, type Marks, raiseMark, readMarks } from "./marks.js";
import type { Pace } from "./pace.js";
import { numberCommitted } from "./read-events.js";
import { eventBatches } from "./tables.js";

const readLastBatchId = query(
  sql`select coalesce(max(id), 0) as id from ${eventBatches}`,
  (rows) => (rows as [{ id: number }])[0].id,
);

/** Adds what it learns from these batches to its own tables. Each batch comes once, in order. */
export type IndexBuilder = (session: Session, batches: readonly Batch[]) => Promise<void>;

/** The index, and the pace at which this user of it brings it up to date. */
export type FeedIndex = { pace: Pace; builders: readonly IndexBuilder[] };

/**
 * What only support needs is built from the feed, so that no sale waits for it. This brings it up to every event that
 * had committed when it was called. Each step commits, so a run that is stopped loses little.
 */
export async function catchUp({ pace, builders }: FeedIndex): Promise<Marks> {
  const look = [findUnnumbered(1), readFeedEnd, readMarks] as const;
  let [lastId, [unnumbered], end, marks] = await pace.pool.read((session) => session.all([readLastBatchId, ...look]));
  while (unnumbered && unnumbered.id <= lastId) {
    await pace.step(() => numberCommitted(pace.pool));
    [[unnumbered], end, marks] = await pace.pool.read((session) => session.all(look));
  }
  while (marks.indexed < end) marks = await pace.transact((session) => indexSome(session, builders, end));
  return marks;
}

/** One step, in a transaction. */
export async function indexSome(session: Session, builders: readonly IndexBuilder[], end: number): Promise<Marks> {
  const [, { indexed, withoutItems }] = await session.all([lockMark("indexed"), readMarks]);
  const batches = await session.one(findBatches(firstFew(await session.one(findHeads(indexed + 1, end)))));
  const last = batches.at(-1);
  if (last) {
    await session.one(insertSubjects(batches.flatMap(subjectRowsOf)));
    for (const build of [noteTimes, ...builders]) await build(session, batches);
  }
  const { aheadMs, behindMs } = clockGapsIn(batches);
  const [, , , , marks] = await session.all([
    raiseMark("indexed", last ? lastPositionOf(last) : end),
    raiseMark("withoutItems", withoutItems),
    raiseMark("idsAheadMs", aheadMs),
    raiseMark("idsBehindMs", behindMs),
    readMarks,
  ]);
  return marks;
}

function clockGapsIn(batches: readonly Batch[]): { aheadMs: number; behindMs: number } {
  let [aheadMs, behindMs] = [0, 0];
  for (const { at, events } of batches) {
    const atMs = Date.parse(at);
    for (const event of events) {
      const id = event.reservationId;
      if (!id || !isFirstEvent(event)) continue;
      const gapMs = Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16) - atMs;
      [aheadMs, behindMs] = [Math.max(aheadMs, gapMs), Math.max(behindMs, -gapMs)];
    }
  }
  return { aheadMs, behindMs };
}
