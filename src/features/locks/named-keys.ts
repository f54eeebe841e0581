import { StoreFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import type { Session } from "../../platform/mysql/session.js";
import { commit, rollback, transact } from "../../platform/mysql/transaction.js";
import { REPLY_GRACE_MS } from "./attempt.js";
import { createKeyRows, deleteKeyRow, lockKeyRow, lockOldKeyRows, type NamedKey } from "./lock-queries.js";

/** An INSERT that takes longer than this is waiting for whoever made the row first. */
const INSERT_MS = 100;
const SWEEP_BATCH = 500;
const SWEEP_TIMEOUT_MS = 5000;

/**
 * Locks the row of each key, in order, and returns their stored results. A key counts as locked only once a locking
 * read has returned its row, so the sweep can take any row that nobody holds, at any time.
 */
export async function lockKeys(
  session: Session,
  keys: readonly NamedKey[],
  waitLeftMs: () => number,
  beforeWrite?: () => Promise<void>,
): Promise<(string | null)[]> {
  const results: (string | null)[] = [];
  // One by one: a missing row locks its gap, which would hold up other new keys during a wait for the next row.
  for (const [index, key] of keys.entries()) {
    const [result] = await session.one(lockKeyRow(key, waitLeftMs()));
    if (result === undefined) {
      await session.one(rollback);
      await beforeWrite?.();
      await createRows(session, keys.slice(index), waitLeftMs);
      return lockKeys(session, keys, waitLeftMs);
    }
    results.push(result);
  }
  return results;
}

/** In a transaction of their own: if a row could be rolled back, those who wait for it would deadlock. */
async function createRows(session: Session, keys: readonly NamedKey[], waitLeftMs: () => number): Promise<void> {
  // MySQL cannot limit an INSERT's wait to less than a second.
  session.setDeadline(Math.max(waitLeftMs(), INSERT_MS), () => new StoreFailure("lock_wait", "The key is locked."));
  await session.one(createKeyRows(keys));
  session.setDeadline(waitLeftMs() + REPLY_GRACE_MS);
  await session.one(commit);
}

/** Deletes the rows whose time is up, except those that are held. */
export async function sweepKeys(pool: ConnectionPool, signal: AbortSignal): Promise<void> {
  for (let swept = SWEEP_BATCH; swept === SWEEP_BATCH && !signal.aborted; ) {
    swept = await transact(pool, { timeoutMs: SWEEP_TIMEOUT_MS }, async (session) => {
      const digests = await session.one(lockOldKeyRows(SWEEP_BATCH));
      await session.all(digests.map(deleteKeyRow));
      return digests.length;
    });
  }
}
