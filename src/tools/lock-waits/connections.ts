import { groupBy } from "../../ledger/group-by.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import type { Session } from "../../platform/mysql/session.js";
import { hideValues } from "../common/sql-tokens.js";
import { requirePerformanceSchema } from "./unreadable.js";
import { type ConnectionRow, findConnections, findInnodbTransactions, findLastPrepared } from "./wait-queries.js";

export type LockView = {
  /** Null for every database on the server. */
  database: string | null;
  /** Whether statements keep their strings and numbers, which can be secrets. */
  showValues?: boolean;
};

/** `statement` is the one that is running or, if `idle`, the last one. It is other people's text: escape it. */
export type Connection = Pick<ConnectionRow, "connectionId" | "user" | "host" | "statement"> & {
  idle: boolean;
  /** Where it ran one of several prepared statements and MySQL does not tell which, `statement` is null. */
  candidates?: string[];
};

export type OpenTransaction = Connection & { openMs: number; rowsLocked: number; rowsChanged: number };

export const OPEN_OVER_MS = 1000;

export function shownStatement(statement: string, { showValues }: LockView): string {
  return showValues ? statement : hideValues(statement);
}

/** Returns the way to describe these connections, having looked up the prepared statements that they ran. */
export async function describerOf(
  session: Session,
  rows: readonly ConnectionRow[],
  view: LockView,
): Promise<(row: ConnectionRow) => Connection> {
  const threads = rows.filter(({ idle, ranPrepared }) => idle && ranPrepared).map(({ thread }) => thread);
  const prepared = groupBy(await session.one(findLastPrepared(threads)), ({ thread }) => thread);
  return ({ thread, connectionId, user, host, idle, statement }) => {
    const possible = prepared.get(thread) ?? [];
    const exact = possible.filter(({ isTimedExactly }) => isTimedExactly);
    const texts = (exact.length > 0 ? exact : possible).map((each) => shownStatement(each.statement, view));
    const candidates = [...new Set(texts)];
    const connection = { connectionId, user, host, idle: idle === 1 };
    if (candidates.length > 1) return { ...connection, statement: null, candidates };
    return { ...connection, statement: candidates[0] ?? (statement && shownStatement(statement, view)) };
  };
}

/** A connection that has chosen no database can be working in any. */
export function isInView(schema: string | null, { database }: LockView): boolean {
  return database === null || schema === null || schema === database;
}

/** Oldest first. */
export function findOpenTransactions(pool: ConnectionPool, overMs: number, view: LockView): Promise<OpenTransaction[]> {
  return pool.read(async (session) => {
    await requirePerformanceSchema(session);
    const [transactions, connections] = await session.all([findInnodbTransactions, findConnections]);
    const byId = new Map(connections.map((row) => [row.connectionId, row]));
    const open = transactions.flatMap(({ connectionId, rowsLocked, rowsChanged, openMs: atMostMs }) => {
      const row = byId.get(connectionId);
      const openMs = row?.transactionMs ?? atMostMs - 1000;
      return row && openMs > overMs && isInView(row.database, view) ? [{ row, openMs, rowsLocked, rowsChanged }] : [];
    });
    const describe = await describerOf(
      session,
      open.map(({ row }) => row),
      view,
    );
    return open
      .map(({ row, ...figures }) => ({ ...describe(row), ...figures }))
      .sort((left, right) => right.openMs - left.openMs);
  });
}
