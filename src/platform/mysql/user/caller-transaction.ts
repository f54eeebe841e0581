import { is } from "drizzle-orm";
// Not by name: Drizzle 1 lacks one of them, and Node would fail on that before the version could be refused.
import * as mysqlCore from "drizzle-orm/mysql-core";
import mysql, { type Connection, type ResultSetHeader } from "mysql2";
import { codeOf, invalidRequest, StockgateError } from "../../../ledger/errors.js";
import { isFailure, StoreFailure } from "../../../ledger/failure.js";
import { currentCall } from "../../tracing/call-span.js";
import { failureOf } from "../failure.js";
import { PLACE, type Query } from "../query.js";
import { CallbackClient } from "./callback-client.js";
import { holdConnection, type Send } from "./hold-connection.js";

/** Flags of the status that MySQL sends with each reply. */
const IN_TRANSACTION = 1;
const AUTOCOMMIT = 2;

// These are described by shape, so that any copy of Drizzle or mysql2 fits.
type DrizzleTransaction = { execute(query: string): Promise<unknown>; rollback(): never };
type DriverConnection = { threadId: number | null; beginTransaction(...args: never[]): unknown };

/** The `tx` of Drizzle's mysql2 driver, or a connection of mysql2 or mysql2/promise that is in a transaction. */
export type Transaction = DrizzleTransaction | DriverConnection;

/** Null for anything else, such as a pool, whose statements would each go to any of its connections. */
function connectionOf(tx: unknown): CallbackClient | Connection | null {
  const client: unknown = is(tx, mysqlCore.MySqlTransaction) ? Object(tx).session.client : tx;
  if (client instanceof CallbackClient) return client;
  const connection = Object(Object(client).connection ?? client);
  const methods = [connection.query, connection.execute, connection.beginTransaction];
  return methods.every((method) => typeof method === "function") && "threadId" in connection ? connection : null;
}

export function isTransaction(value: unknown): value is Transaction {
  return connectionOf(value) !== null;
}

/** Row locks do not keep two calls in one transaction apart, nor a call and the COMMIT, so they take turns. */
export function inTurn<Result>(tx: Transaction, work: (caller: CallerTransaction) => Promise<Result>): Promise<Result> {
  const client = connectionOf(tx);
  const run = (send: Send): Promise<Result> => work(new CallerTransaction(send));
  return client instanceof CallbackClient ? client.hold(run) : holdConnection(client as Connection, run);
}

/** Runs statements in a transaction that the caller began, on a connection that is set up in the caller's way. */
export class CallerTransaction {
  constructor(private readonly sendText: Send) {}

  /** Refuses a transaction that has ended, is somewhere else than `place`, or would store other text than we send. */
  async check(place: string): Promise<void> {
    const [row] = (await this.send(`select case
      when ${PLACE} <> ${mysql.escape(place)} then 'place'
      when @@character_set_client <> 'utf8mb4' or @@character_set_connection <> 'utf8mb4' then 'charset'
      when find_in_set('NO_BACKSLASH_ESCAPES', @@sql_mode) then 'escapes' else 'none' end as fault`)) as [object];
    const rule = RULES.get(String(Object.values(row)[0]));
    if (rule) throw invalidRequest("tx", rule);
    const { serverStatus } = (await this.send("savepoint stockgate")) as ResultSetHeader;
    if (serverStatus & AUTOCOMMIT && !(serverStatus & IN_TRANSACTION))
      throw invalidRequest("tx", "must be a transaction that is still open");
  }

  /** Undoes what was written since `check`. MySQL frees the locks too, but only if they are all that the transaction has. */
  async undo(): Promise<void> {
    await this.send("rollback to savepoint stockgate");
  }

  /** For a locking read. Returns the number of rows, since their form depends on the caller's driver options. */
  async run({ sql: statement }: Query<unknown>): Promise<number> {
    if (!statement) return 0;
    const rows = await (currentCall()?.waitFor(() => this.send(statement)) ?? this.send(statement));
    return Array.isArray(rows) ? rows.length : 0;
  }

  /** Follows `check`. All or nothing, even if the caller catches the error and commits. */
  async write(queries: readonly Query<unknown>[]): Promise<void> {
    try {
      for (const { sql: statement } of queries) if (statement) await this.send(statement);
    } catch (error) {
      if (error instanceof StoreFailure) await this.undo();
      throw error;
    }
  }

  private async send(text: string): Promise<unknown> {
    try {
      return await this.sendText(text);
    } catch (error) {
      throw explain(error as Error);
    }
  }
}

const RULES = new Map([
  ["place", "must be on the same MySQL server and database as the gateway"],
  ["charset", "must be on a connection whose character set is utf8mb4"],
  ["escapes", "must be on a connection whose sql_mode leaves out NO_BACKSLASH_ESCAPES"],
]);

/** The driver's error quotes the statement and its values, so it goes no further. */
function explain(driverError: Error): Error {
  if (driverError instanceof StockgateError || driverError instanceof StoreFailure) return driverError;
  if (codeOf(driverError) === "ER_SP_DOES_NOT_EXIST")
    return invalidRequest("tx", "must be a transaction that is still open");
  const failure = failureOf(driverError);
  if (!isFailure(failure, "deadlock")) return failure;
  return new StockgateError("deadlock", "MySQL rolled your whole transaction back to end a deadlock. Run it again.");
}
