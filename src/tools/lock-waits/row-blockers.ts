import { groupBy } from "../../ledger/group-by.js";
import type { Session } from "../../platform/mysql/session.js";
import { findWaitPairs, type InnodbTransaction, type WaitPair } from "./wait-queries.js";

/** `waitingThread` is null for a waiter that was paired by way of another in its queue. */
export type RowBlocker = Omit<WaitPair, "waitingThread"> & { waitingThread: number | null };

export const MAX_PAIRS = 5000;
const MAX_QUEUES_ASKED_FOR = 100;

/** An id is the transaction, the tablespace, page and slot of the row, and the lock's address. */
function rowOf(lockId: string): string {
  return lockId.split(":").slice(1, 4).join(":");
}

/**
 * Pairs each waiter with those who hold its row. Where there were too many pairs to read, it asks about one waiter in
 * each queue, and puts the others behind the same holders.
 */
export async function findRowBlockers(
  session: Session,
  firstPairs: readonly WaitPair[],
  transactions: readonly InnodbTransaction[],
): Promise<{ blockers: RowBlocker[]; truncated: boolean }> {
  const blockers: RowBlocker[] = withoutQueues(firstPairs, transactions);
  if (firstPairs.length < MAX_PAIRS) return { blockers, truncated: false };

  const read = new Set(blockers.map(({ waitingTrx }) => waitingTrx));
  const unread = transactions.flatMap(({ trxId, waitingLock }) =>
    waitingLock === null || read.has(trxId) ? [] : [{ waitingTrx: trxId, waitingLock }],
  );
  const queues = [...groupBy(unread, ({ waitingLock }) => rowOf(waitingLock)).values()];
  const asked = queues.slice(0, MAX_QUEUES_ASKED_FOR).flatMap((queue) => queue.at(-1)?.waitingTrx ?? []);
  const answers = withoutQueues(await session.one(findWaitPairs(MAX_PAIRS, asked)), transactions);
  const byRow = groupBy(answers, ({ waitingLock }) => rowOf(waitingLock));
  const placed = unread.map((waiter) =>
    (byRow.get(rowOf(waiter.waitingLock)) ?? [])
      .filter(({ blockingTrx }) => blockingTrx !== waiter.waitingTrx)
      .map((pair) => ({ ...pair, ...waiter, waitingThread: null })),
  );
  const truncated = placed.length === 0 || placed.some((pairs) => pairs.length === 0);
  return { blockers: [...blockers, ...placed.flat()], truncated };
}

/** Keeps each waiter's pairs with holders or, if it has none, with one waiter that is in its way. */
function withoutQueues(pairs: readonly WaitPair[], transactions: readonly InnodbTransaction[]): WaitPair[] {
  const byWaiter = [...groupBy(pairs, (pair) => pair.waitingLock).values()];
  const waiting = new Set([...pairs, ...transactions].map(({ waitingLock }) => waitingLock));
  // At the limit, the last waiter may lack some of its pairs.
  return (pairs.length < MAX_PAIRS ? byWaiter : byWaiter.slice(0, -1)).flatMap((ahead) => {
    const holders = ahead.filter(({ blockingLock }) => !waiting.has(blockingLock));
    const blockers = holders.length > 0 ? holders : ahead.slice(0, 1);
    return [...new Map(blockers.map((pair) => [pair.blockingTrx, pair])).values()];
  });
}
