import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { MySqlDialect } from "drizzle-orm/mysql-core";
import mysql from "mysql2";

/** A statement and the way to read its result. With `sql` null there is nothing to ask, and no rows. */
export type Query<Result> = { sql: string | null; read(result: unknown): Result };

/** Plain text is sent as it is, so it must hold no value that has not been escaped. */
type Statement = SQLWrapper | string | null;

/** Has the driver escape each value in its place, so that a question mark elsewhere in the text stays one. */
class InlineDialect extends MySqlDialect {
  override escapeParam(_position: number, value?: unknown): string {
    return mysql.escape(value as string);
  }
}

const dialect = new InlineDialect();

function textOf(statement: Statement): string | null {
  return statement === null || typeof statement === "string" ? statement : dialect.sqlToQuery(statement.getSQL()).sql;
}

export function query<Result>(statement: Statement, read: (result: unknown) => Result): Query<Result> {
  return { sql: textOf(statement), read };
}

export function select<Row, Value>(statement: Statement, map: (row: Row) => Value): Query<Value[]> {
  return query(statement, (rows) => (rows as Row[]).map(map));
}

export function write(statement: Statement): Query<void> {
  return query(statement, () => undefined);
}

export type Value = string | number | boolean | Buffer | null | { toSqlString(): string };

/**
 * One parameter that the driver escapes into `a, b`, or `(a, b), (c, d)` for rows.
 * Far cheaper than a Drizzle parameter for each value.
 */
export function list(values: readonly Value[] | readonly (readonly Value[])[]): SQLWrapper {
  return sql.param(values);
}

/** The same, as the rows of a VALUES table. A join with it finds many keys faster than IN does. */
export function valuesTable(rows: readonly (readonly Value[])[]): SQL {
  const tuples = rows.map((row) => `row(${mysql.escape([...row])})`);
  return sql`(values ${sql.param(mysql.raw(tuples.join(",")))})`;
}

/** The time limit below counts a statement's own work too, which this allows for several times over. */
const WORK_PER_ROW_MS = 0.03;

/** Bounds a SELECT's wait to the millisecond, where `innodb_lock_wait_timeout` counts whole seconds. */
export function waitAtMost(waitMs: number, rowCount: number): string {
  return `/*+ MAX_EXECUTION_TIME(${Math.ceil(waitMs + rowCount * WORK_PER_ROW_MS)}) */`;
}

export function uuidBytes(id: string): Buffer {
  return Buffer.from(id.replaceAll("-", ""), "hex");
}

export function toSqlTime<Time extends string | null>(iso: Time): Time {
  return (iso?.slice(0, -1) ?? null) as Time;
}

export function toIsoTime<Time extends string | null>(time: Time): Time {
  return (time === null ? null : `${time.replace(" ", "T")}Z`) as Time;
}

/** Ask after the locks are held: within a statement, the clock stands where it was before any wait. */
export const readClock: Query<string> = {
  sql: "select utc_timestamp(3) as now",
  read: (rows) => toIsoTime((rows as [{ now: string }])[0].now),
};

/** Tells one database from every other. A copy of the data folder has the same `server_uuid`, but runs somewhere else. */
export const PLACE = "sha2(concat_ws(' ', @@server_uuid, database(), hex(@@hostname), @@port, hex(@@datadir)), 256)";
export const readPlace: Query<string> = {
  sql: `select ${PLACE} as place`,
  read: (rows) => (rows as [{ place: string }])[0].place,
};
