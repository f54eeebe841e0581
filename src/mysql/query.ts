import { type InferSelectModel, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import mysql from "mysql2";

/** A statement and the way to read its result. With `sql` null there is nothing to ask, and no rows. */
export type Query<Result> = { sql: SQL | null; read(result: unknown): Result };

type Columns<Table extends MySqlTable> = InferSelectModel<Table, { dbColumnNames: true }>;

/** A table's row as the driver returns it: by column name, and with numbers for booleans. */
export type RowOf<Table extends MySqlTable> = {
  [Name in keyof Columns<Table>]: Columns<Table>[Name] extends boolean ? number : Columns<Table>[Name];
};

export function select<Row, Value>(statement: SQLWrapper | null, map: (row: Row) => Value): Query<Value[]> {
  return { sql: statement?.getSQL() ?? null, read: (rows) => (rows as Row[]).map(map) };
}

export function write(statement: SQL | null): Query<void> {
  return { sql: statement, read: () => undefined };
}

/** Reads the id that MySQL gave to the new row. */
export function insertOne(statement: SQL): Query<number> {
  return { sql: statement, read: (result) => (result as { insertId: number }).insertId };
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

/**
 * A SELECT that yields these rows, which must differ. A column that is the same in all of them is sent once, and in
 * a rush most are, which spares both the driver and MySQL's parser.
 */
export function selectRows(rows: readonly (readonly Value[])[]): SQL {
  const [first = []] = rows;
  const varying = [...first.keys()].filter((column) => rows.some((row) => row[column] !== first[column]));
  const columns = first.map((value, column) =>
    varying.includes(column) ? `column_${varying.indexOf(column)}` : mysql.escape(value),
  );
  const selection = sql`select ${sql.param(mysql.raw(columns.join(",")))}`;
  if (rows.length === 1) return selection;
  return sql`${selection} from ${valuesTable(rows.map((row) => varying.map((column) => row[column] ?? null)))} as given`;
}

/** The time limit below counts a statement's own work too, which this allows for several times over. */
const WORK_PER_ROW_MS = 0.03;

/** Bounds a SELECT's wait to the millisecond, where `innodb_lock_wait_timeout` counts whole seconds. */
export function waitAtMost(waitMs: number, rowCount: number): SQL {
  return sql.raw(`/*+ MAX_EXECUTION_TIME(${Math.ceil(waitMs + rowCount * WORK_PER_ROW_MS)}) */`);
}

export function uuidBytes(id: string): Buffer {
  return Buffer.from(id.replaceAll("-", ""), "hex");
}

export function toSqlTime(iso: string | null): string | null {
  return iso?.slice(0, -1) ?? null;
}

export function toIsoTime<Time extends string | null>(time: Time): Time {
  return (time === null ? null : `${time.replace(" ", "T")}Z`) as Time;
}

/** Ask after the locks are held: within a statement, the clock stands where it was before any wait. */
export const readClock: Query<string> = {
  sql: sql`select utc_timestamp(3) as now`,
  read: (rows) => toIsoTime((rows as [{ now: string }])[0].now),
};
