import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { type Connection, describerOf, isInView, type LockView } from "./connections.js";
import { type MetadataWait, pairFlushWaits, pairMetadataLocks } from "./metadata-waits.js";
import { findRowBlockers, MAX_PAIRS, type RowBlocker } from "./row-blockers.js";
import { requirePerformanceSchema } from "./unreadable.js";
import type { InnodbTransaction } from "./wait-queries.js";
import {
  findConnections,
  findContestedMetadataLocks,
  findInnodbTransactions,
  findTableUsers,
  findWaitPairs,
  findWantedLocks,
} from "./wait-queries.js";

/** The table is null for a waiter that holds so many locks itself that listing them would slow the server. */
type Wanted = { kind: "row" | "metadata" } & Record<"schema" | "table" | "index" | "mode", string | null> & {
    /** For a metadata lock on something other than a table: "global", "commit", "table flush", "user level lock"… */
    object?: string;
  };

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

/** Who waits for whom now. It takes no lock. `whyUnreadable` puts what it throws into words. */
export function findLockWaits(pool: ConnectionPool, view: LockView): Promise<LockWaits> {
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
    const tableUsers = connections.some(({ awaitsFlush }) => awaitsFlush) ? await session.one(findTableUsers) : [];
    const metadataWaits = [...pairMetadataLocks(metadataLocks), ...pairFlushWaits(connections, tableUsers)];
    const edges = [...rowEdges, ...metadataWaits.map((wait) => toEdge(wait, view))];
    const blocking = new Set(edges.map(({ blockingThread }) => blockingThread));
    const describe = await describerOf(
      session,
      connections.filter(({ thread }) => blocking.has(thread)),
      view,
    );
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
          waiter: describe(waiter),
          blocker: blocker ? describe(blocker) : null,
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

function toEdge({ wanted, blockingThread }: MetadataWait, { showValues }: LockView): Edge {
  const { thread: waitingThread, object, schema, name, mode } = wanted;
  const edge = { kind: "metadata" as const, schema, table: null, index: null, mode, waitingThread, blockingThread };
  if (object === "table") return { ...edge, table: name };
  // The name given to GET_LOCK is a value like any other.
  const isHidden = object === "user level lock" && !showValues;
  return { ...edge, object: name === null || isHidden ? object : `${object} ${name}` };
}
