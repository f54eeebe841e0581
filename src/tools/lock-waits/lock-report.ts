import { isFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { toStartupError } from "../../platform/mysql/failure.js";
import {
  findOpenTransactions,
  type LockView,
  OPEN_OVER_MS,
  type OpenTransaction,
  shownStatement,
} from "./connections.js";
import { type Deadlock, findLastDeadlock } from "./deadlock.js";
import { findLockWaits, type LockWait } from "./lock-waits.js";
import { requirePerformanceSchema, whyUnreadable } from "./unreadable.js";
import { findSlowestLockingReads, type SlowStatement } from "./wait-queries.js";

export type LockPart = "waits" | "transactions" | "slowest" | "deadlock";

/** A part that is named in `unreadable` is null. */
export type LockReport = {
  at: string;
  database: string | null;
  waits: LockWait[] | null;
  truncated: boolean;
  transactions: OpenTransaction[] | null;
  slowest: SlowStatement[] | null;
  deadlock: Deadlock | null;
  unreadable: Partial<Record<LockPart, string>>;
};

const SLOWEST_COUNT = 10;

export async function reportLocks(pool: ConnectionPool, view: LockView): Promise<LockReport> {
  const at = new Date().toISOString();
  const unreadable: LockReport["unreadable"] = {};
  async function read<Result>(part: LockPart, reading: Promise<Result>): Promise<Result | null> {
    try {
      return await reading;
    } catch (error) {
      if (isFailure(error, "connection", "deadline")) throw toStartupError(error);
      unreadable[part] = whyUnreadable(error);
      return null;
    }
  }
  const { waits = null, truncated = false } = (await read("waits", findLockWaits(pool, view))) ?? {};
  const transactions = await read("transactions", findOpenTransactions(pool, OPEN_OVER_MS, view));
  const slowest = await read("slowest", findSlowest(pool, view));
  const deadlock = await read("deadlock", findLastDeadlock(pool, view));
  return { at, database: view.database, waits, truncated, transactions, slowest, deadlock, unreadable };
}

function findSlowest(pool: ConnectionPool, view: LockView): Promise<SlowStatement[]> {
  return pool.read(async (session) => {
    await requirePerformanceSchema(session);
    const slowest = await session.one(findSlowestLockingReads(view.database, SLOWEST_COUNT));
    return slowest.map((row) => ({ ...row, statement: shownStatement(row.statement, view) }));
  });
}
