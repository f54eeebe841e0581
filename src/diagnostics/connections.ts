import type { Pool } from "../mysql/pool.js";
import { type ConnectionRow, findConnections, findInnodbTransactions } from "../mysql/wait-queries.js";
import { hideValues } from "./sql-tokens.js";
import { requirePerformanceSchema } from "./unreadable.js";

export type LockView = {
  /** Null for every database on the server. */
  database: string | null;
  /** Whether statements keep their strings and numbers, which can be secrets. */
  showValues?: boolean;
};

/** `statement` is the one that is running or, if `idle`, the last one. It is other people's text: escape it. */
export type Connection = Pick<ConnectionRow, "connectionId" | "user" | "host" | "statement"> & { idle: boolean };

export type OpenTransaction = Connection & { openMs: number; rowsLocked: number; rowsChanged: number };

export function shownStatement(statement: string, { showValues }: LockView): string {
  return showValues ? statement : hideValues(statement);
}

export function toConnection({ connectionId, user, host, idle, statement }: ConnectionRow, view: LockView): Connection {
  return { connectionId, user, host, idle: idle === 1, statement: statement && shownStatement(statement, view) };
}

/** A connection that has chosen no database can be working in any. */
export function isInView(schema: string | null, { database }: LockView): boolean {
  return database === null || schema === null || schema === database;
}

/** Oldest first. */
export async function findOpenTransactions(pool: Pool, overMs: number, view: LockView): Promise<OpenTransaction[]> {
  const [transactions, connections] = await pool.read(async (session) => {
    await requirePerformanceSchema(session);
    return session.all([findInnodbTransactions, findConnections]);
  });
  const byId = new Map(connections.map((row) => [row.connectionId, row]));
  return transactions
    .flatMap(({ connectionId, rowsLocked, rowsChanged, openMs: atMostMs }) => {
      const row = byId.get(connectionId);
      const openMs = row?.transactionMs ?? atMostMs - 1000;
      if (!row || openMs <= overMs || !isInView(row.database, view)) return [];
      return [{ ...toConnection(row, view), openMs, rowsLocked, rowsChanged }];
    })
    .sort((left, right) => right.openMs - left.openMs);
}
