import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../ledger/errors.js";
import type { Logger } from "../../platform/logger.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { transact } from "../../platform/mysql/transaction.js";
import { addConsumer, countCommittedEvents, readCursor } from "./consumer-queries.js";
import type { ConsumerId } from "./consumers.js";
import { findUnnumbered, readFeedEnd } from "./feed-queries.js";
import { lockMark, readMarks } from "./marks.js";
import { numberCommitted } from "./read-events.js";
import { findResending } from "./set-aside-queries.js";

const SHORTEST_POLL_MS = 25;
const LONGEST_POLL_MS = 500;
/** The first count can cover years of events that nobody has read. */
const COUNT_TIMEOUT_MS = 120_000;

export type Follower = {
  id: ConsumerId;
  /** Its cursor's row, where that has another name. */
  row?: ConsumerId;
  /** The most events that `work` reads at once. */
  batchSize: number;
  /** Deals with events past the cursor, unless another process does. Says whether it did, and whether more wait. */
  work(): Promise<"none" | "some" | "more">;
};

export type Surroundings = { pool: ConnectionPool; logger: Logger; signal: AbortSignal };

export const titleOf = ({ kind, name }: ConsumerId): string => `The ${kind} ${JSON.stringify(name)}`;

export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** Doubles with each failure, up to 240 times the first. Up to a quarter is added, so that retries spread out. */
export function pauseAfter(failures: number, firstMs: number): number {
  return Math.round(firstMs * Math.min(2 ** (failures - 1), 240) * (1 + Math.random() / 4));
}

/** Gives a name its cursor, unless it has one. */
export async function register(pool: ConnectionPool, id: ConsumerId, from: "start" | "now"): Promise<void> {
  const [position = 0] =
    from === "now" ? await pool.read((session) => session.one(countCommittedEvents(id)), COUNT_TIMEOUT_MS) : [];
  // The insert would wait for a batch that another process is running.
  if ((await pool.one(readCursor(id))).length > 0) return;
  await transact(pool, { timeoutMs: COUNT_TIMEOUT_MS }, async (session) => {
    // So a prune either sees the new name, or is seen by it.
    const [, { pruned }] = await session.all([lockMark("pruned"), readMarks]);
    await session.one(addConsumer(id, Math.max(position, pruned)));
  });
}

/** Runs `work` whenever there is some, until the signal fires or the name is removed. An idle turn is one read. */
export async function follow(
  { id, row = id, batchSize, work }: Follower,
  { pool, logger, signal }: Surroundings,
  prepare?: () => Promise<void>,
): Promise<void> {
  let pollMs = SHORTEST_POLL_MS;
  let isPrepared = false;
  let lastFailure: string | undefined;

  async function takeTurn(): Promise<"none" | "some" | "more" | "removed"> {
    if (!isPrepared) await prepare?.();
    isPrepared = true;
    const resends = id.kind === "webhook" ? [findResending(row.name, 1)] : [];
    const [[cursor], unnumbered, end, resending] = await pool.read((session) =>
      session.all([readCursor(row), findUnnumbered(1), readFeedEnd, ...resends]),
    );
    if (!cursor) return "removed";
    if (!cursor.isDue || signal.aborted) return "none";
    if (unnumbered.length > 0 && end < cursor.position + batchSize) await numberCommitted(pool);
    // A name that began "now" can be ahead of the numbering.
    if (end < cursor.position && unnumbered.length > 0) return "more";
    return end > cursor.position || unnumbered.length > 0 || resending?.length ? work() : "none";
  }

  while (!signal.aborted) {
    try {
      const outcome = await takeTurn();
      lastFailure = undefined;
      // Beginning again would repeat or skip events.
      if (outcome === "removed") return logger.warn({}, `${titleOf(id)} has been removed, and stops.`);
      if (outcome === "more") continue;
      pollMs = outcome === "some" ? SHORTEST_POLL_MS : Math.min(2 * pollMs, LONGEST_POLL_MS);
    } catch (error) {
      const failure = messageOf(error);
      if (failure !== lastFailure && !signal.aborted) logger.warn({}, `${titleOf(id)} waits for MySQL: ${failure}`);
      lastFailure = failure;
      pollMs = LONGEST_POLL_MS;
    }
    await pause(pollMs, signal);
  }
}
