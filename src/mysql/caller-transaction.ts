import { is, sql } from "drizzle-orm";
import { MySqlDialect, MySqlTransaction } from "drizzle-orm/mysql-core";
import mysql from "mysql2";
import { codeOf, invalidRequest, StockgateError } from "../domain/errors.js";
import { isFailure, MysqlFailure } from "./failure.js";
import type { Query } from "./query.js";

/** The `tx` of Drizzle's mysql2 driver. It is described by shape, so that any copy of Drizzle fits. */
export type Transaction = { execute(query: string): Promise<unknown>; rollback(): never };

export function isTransaction(value: unknown): value is Transaction {
  return is(value, MySqlTransaction);
}

const dialect = new MySqlDialect();

/** Tells one database from every other, a replica or a copy of it included. */
const PLACE = "sha2(concat(@@server_uuid, coalesce(database(), '')), 256)";
export const readPlace: Query<string> = {
  sql: sql.raw(`select ${PLACE} as place`),
  read: (rows) => (rows as [{ place: string }])[0].place,
};

/** The last piece of work of each connection. Nested transactions share their parent's Drizzle session. */
const lastWork = new WeakMap<object, Promise<unknown>>();

/** Runs statements in a transaction that the caller began, on a connection that is set up in the caller's way. */
export class CallerTransaction {
  constructor(private readonly tx: Transaction) {}

  /** Row locks do not keep two calls in one transaction apart, so they take turns. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const { session } = this.tx as unknown as { session: object };
    const result = (lastWork.get(session) ?? Promise.resolve()).then(work, work);
    lastWork.set(session, result);
    return result;
  }

  /** Refuses a transaction that has ended, is somewhere else than `place`, or would store other text than we send. */
  async check(place: string): Promise<void> {
    const [[row]] = (await this.send(`select case
      when ${PLACE} <> ${mysql.escape(place)} then 'place'
      when @@character_set_client <> 'utf8mb4' or @@character_set_connection <> 'utf8mb4' then 'charset'
      when find_in_set('NO_BACKSLASH_ESCAPES', @@sql_mode) then 'escapes' else 'none' end as fault`)) as [[object]];
    const rule = RULES.get(String(Object.values(row)[0]));
    if (rule) throw invalidRequest("tx", rule);
    // Outside a transaction, a savepoint is gone by the next statement.
    await this.send("savepoint stockgate");
    await this.send("release savepoint stockgate");
  }

  /** For statements whose result is of no interest, such as one that only locks. */
  async run({ sql: statement }: Query<unknown>): Promise<void> {
    if (!statement) return;
    const { sql: text, params } = dialect.sqlToQuery(statement);
    await this.send(mysql.format(text, params as []));
  }

  /** All or nothing, even if the caller catches the error and commits. */
  async write(queries: readonly Query<unknown>[]): Promise<void> {
    if (!queries.some((query) => query.sql)) return;
    await this.send("savepoint stockgate");
    try {
      for (const query of queries) await this.run(query);
    } catch (error) {
      if (error instanceof MysqlFailure) await this.send("rollback to savepoint stockgate");
      throw error;
    }
  }

  private async send(text: string): Promise<unknown> {
    try {
      return await this.tx.execute(text);
    } catch (error) {
      throw explain(error);
    }
  }
}

const RULES = new Map([
  ["place", "must be on the same MySQL server and database as the gateway"],
  ["charset", "must be on a connection whose character set is utf8mb4"],
  ["escapes", "must be on a connection whose sql_mode leaves out NO_BACKSLASH_ESCAPES"],
]);

/** Drizzle's error quotes the statement and its values, so it goes no further. */
function explain(error: unknown): Error {
  if (error instanceof StockgateError) return error;
  const driverError = (error instanceof Error && error.cause instanceof Error ? error.cause : error) as Error;
  if (driverError instanceof StockgateError) return driverError;
  if (codeOf(driverError) === "ER_SP_DOES_NOT_EXIST")
    return invalidRequest("tx", "must be a transaction that is still open");
  const failure = MysqlFailure.ofStatement(driverError);
  if (!isFailure(failure, "deadlock")) return failure;
  return new StockgateError("deadlock", "MySQL rolled your whole transaction back to end a deadlock. Run it again.");
}
