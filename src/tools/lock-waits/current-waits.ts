import { setTimeout as sleep } from "node:timers/promises";
import { isFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { findOpenTransactions, OPEN_OVER_MS, type OpenTransaction } from "./connections.js";
import { findLockWaits, type LockWaits } from "./lock-waits.js";
import { whyUnreadable } from "./unreadable.js";

/** With `unreadable`, which says what to grant or turn on, the lists are empty and prove nothing. */
export type CurrentWaits = LockWaits & { transactions: OpenTransaction[]; unreadable: string | null };

/** InnoDB refreshes its list of transactions only once nobody has read it for 100 ms. */
const REST_MS = 110;

/** Callers who ask at the same time share one read, so any number of them cost the server the same. */
export function watchLockWaits(pool: ConnectionPool, database: string | null): () => Promise<CurrentWaits> {
  let underWay: Promise<CurrentWaits> | undefined;
  let restedAt = 0;
  const read = async (): Promise<CurrentWaits> => {
    await sleep(Math.max(0, restedAt - performance.now()));
    try {
      const waits = await findLockWaits(pool, { database });
      return { ...waits, transactions: await findOpenTransactions(pool, OPEN_OVER_MS, { database }), unreadable: null };
    } catch (error) {
      if (isFailure(error, "connection", "deadline", "overload")) throw error;
      return { waits: [], truncated: false, transactions: [], unreadable: whyUnreadable(error) };
    } finally {
      restedAt = performance.now() + REST_MS;
      underWay = undefined;
    }
  };
  return () => {
    underWay ??= read();
    return underWay;
  };
}
