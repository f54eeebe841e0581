import { groupBy } from "../domain/group-by.js";
import type { Pool } from "../mysql/pool.js";
import type { InnodbTransaction, MetadataLock } from "../mysql/wait-queries.js";
import {
  findConnections,
  findContestedMetadataLocks,
  findInnodbTransactions,
  findWaitPairs,
  findWantedLocks,
} from "../mysql/wait-queries.js";
import { type Connection, isInView, type LockView, toConnection } from "./connections.js";
import { findRowBlockers, MAX_PAIRS, type RowBlocker } from "./row-blockers.js";
import { requirePerformanceSchema } from "./unreadable.js";

/** The table is null for a waiter that holds so many locks itself that listing them would slow the server. */
type Wanted = { kind: "row" | "metadata" } & Record<"schema" | "table" | "index" | "mode", string | null>;

export type LockWait = Wanted & {
  waiter: Connection;
  /** Null where the lock belongs to no connection, as with a prepared XA transaction. */
  blocker: Connection | null;
  waitedMs: number;
  /** Connection ids, from the blocker to the one at the head of the chain, which waits for nobody. */
  chain: number[];
};

/** Longest wait first. `truncated` says that the server has more waits than were read. */
export type LockWaits = { waits: LockWait[]; truncated: boolean };

type Edge = Wanted & { waitingThread: number; blockingThread: number | undefined; atMostMs?: number | null };

const MAX_LOCKS_LISTED = 20_000;
/** What statements and transactions take on the tables they use. These never block each other. */
const EVERYDAY_METADATA_LOCK = /^SHARED(_HIGH_PRIO|_READ|_WRITE|_WRITE_LOW_PRIO|_UPGRADABLE)?$/;

/** Who waits for whom now. It takes no lock. `whyUnreadable` puts what it throws into words. */
export function findLockWaits(pool: Pool, view: LockView): Promise<LockWaits> {
  return pool.read(async (session) => {
    await requirePerformanceSchema(session);
    const [firstPairs, metadataLocks, transactions, connections] = await session.all([
      findWaitPairs(MAX_PAIRS),
      findContestedMetadataLocks,
      findInnodbTransactions,
      findConnections,
    ]);
    const { blockers: pairs, truncated } = await findRowBlockers(session, firstPairs, transactions);
    const byTrx = new Map(transactions.map((trx) => [trx.trxId, trx]));
    const wantedLocks = await session.one(findWantedLocks(cheapToList(pairs, byTrx)));
    const byLock = new Map(wantedLocks.map(({ lockId, ...wanted }) => [lockId, wanted]));
    const byThread = new Map(connections.map((row) => [row.thread, row]));
    const threadOf = new Map(connections.map((row) => [row.connectionId, row.thread]));

    const rowEdges = pairs.map(({ waitingLock, waitingTrx, waitingThread, blockingTrx, blockingThread }): Edge => {
      // The lock on a newly inserted row is recorded by its first waiter, under that waiter's thread.
      const holder = byTrx.get(blockingTrx);
      const recorded = blockingThread === waitingThread ? undefined : blockingThread;
      return {
        kind: "row",
        ...(byLock.get(waitingLock) ?? { schema: null, table: null, index: null, mode: null }),
        waitingThread: waitingThread ?? threadOf.get(byTrx.get(waitingTrx)?.connectionId ?? -1) ?? -1,
        blockingThread: holder ? threadOf.get(holder.connectionId) : recorded,
        atMostMs: byTrx.get(waitingTrx)?.waitedMs,
      };
    });
    const edges = [...rowEdges, ...metadataEdges(metadataLocks)];
    const blockerOf = new Map(edges.map((edge) => [edge.waitingThread, edge.blockingThread]));

    const waits = edges.flatMap(({ waitingThread, blockingThread, atMostMs, ...wanted }): LockWait[] => {
      const [waiter, blocker] = [byThread.get(waitingThread), byThread.get(blockingThread ?? -1)];
      // An idle waiter got its lock between two of the reads above.
      if (!waiter || waiter.idle || !isInView(wanted.schema ?? waiter.database, view)) return [];
      const chain = new Set<number>();
      for (let next = blockingThread; next !== undefined && !chain.has(next); next = blockerOf.get(next))
        chain.add(next);
      return [
        {
          ...wanted,
          waiter: toConnection(waiter, view),
          blocker: blocker ? toConnection(blocker, view) : null,
          waitedMs: Math.min(waiter.statementMs, atMostMs ?? Number.POSITIVE_INFINITY),
          chain: [...chain].flatMap((thread) => byThread.get(thread)?.connectionId ?? []),
        },
      ];
    });
    return { waits: waits.sort((left, right) => right.waitedMs - left.waitedMs), truncated };
  });
}

function cheapToList(pairs: readonly RowBlocker[], byTrx: ReadonlyMap<string, InnodbTransaction>): string[] {
  const locksOf = (trxId: string): number => byTrx.get(trxId)?.rowsLocked ?? 1;
  const trxIds = [...new Set(pairs.map((pair) => pair.waitingTrx))].sort(
    (left, right) => locksOf(left) - locksOf(right),
  );
  let total = 0;
  return trxIds.filter((trxId) => {
    total += locksOf(trxId);
    return total <= MAX_LOCKS_LISTED;
  });
}

/** A schema change waits for every transaction that has used the table, and everybody else then waits for it. */
function metadataEdges(locks: readonly MetadataLock[]): Edge[] {
  const isEveryday = ({ mode }: MetadataLock): boolean => EVERYDAY_METADATA_LOCK.test(mode);
  return [...groupBy(locks, ({ schema, table }) => JSON.stringify([schema, table])).values()].flatMap((onTable) =>
    onTable
      .filter(({ status }) => status === "PENDING")
      .flatMap((wanted) => {
        const isInTheWay = (other: MetadataLock): boolean =>
          other.thread !== wanted.thread && (isEveryday(wanted) ? !isEveryday(other) : other.status === "GRANTED");
        const { thread: waitingThread, schema, table, mode } = wanted;
        const blockers = new Set(onTable.filter(isInTheWay).map(({ thread }) => thread));
        const what: Wanted = { kind: "metadata", schema, table, index: null, mode };
        return [...(blockers.size > 0 ? blockers : [undefined])].map((blockingThread) => ({
          ...what,
          waitingThread,
          blockingThread,
        }));
      }),
  );
}
