import { type SQL, sql } from "drizzle-orm";
import type { MySqlColumn } from "drizzle-orm/mysql-core";
import { type Query, select } from "../../platform/mysql/query.js";
import type { UserDrizzle } from "../../platform/mysql/user/user-drizzle.js";
import type { KeyValues, UserTable } from "../../platform/mysql/user/user-table.js";
import { lockingRead } from "./lock-queries.js";

/** A view has no engine. */
export type StoredTable = { engine: string | null; keyColumns: string[] };

export function describeTable({ database, name }: UserTable): Query<StoredTable[]> {
  const isIt = sql`table_schema = ${database ?? sql`database()`} and table_name = ${name}`;
  const statement = sql`select engine as engine, (select json_arrayagg(column_name) from information_schema.statistics
    where ${isIt} and index_name = 'PRIMARY') as key_columns from information_schema.tables where ${isIt}`;
  return select(statement, (row: { engine: string | null; key_columns: string[] | null }) => ({
    engine: row.engine,
    keyColumns: row.key_columns ?? [],
  }));
}

/** `matches` has a "1" for each of the keys that MySQL takes to be this row's. */
export type FoundRow = { row: Record<string, unknown>; matches: string };

export type RowSearch = {
  table: UserTable;
  keys: readonly KeyValues[];
  /** Null to take no lock. */
  waitMs: number | null;
  withMatches: boolean;
};

/** One statement that walks the primary key, so the rows are locked in MySQL's own order, whatever the collation. */
export function findRows(drizzle: UserDrizzle, { table, keys, waitMs, withMatches }: RowSearch): Query<FoundRow[]> {
  const nameOf = (column: MySqlColumn): SQL => sql`${sql.identifier(drizzle.nameOf(column))}`;
  const commas = (parts: SQL[]): SQL => sql.join(parts, sql`, `);
  const conditions = keys.map((values) => {
    const parts = table.key.map(({ column }, index) => sql`${nameOf(column)} = ${sql.param(values[index], column)}`);
    return sql`(${sql.join(parts, sql` and `)})`;
  });
  const columns = Object.entries(table.columns);
  const body = sql`${commas(columns.map(([, column]) => nameOf(column)))},
    ${withMatches ? sql`concat(${commas(conditions)})` : sql`''`} as sg_matches
    from ${table.table} force index (primary) where ${sql.join(conditions, sql` or `)}
    order by ${commas(table.key.map(({ column }) => nameOf(column)))}`;

  const [start, end] = waitMs === null ? ["select", ""] : lockingRead(waitMs, keys.length);
  return select(sql`${sql.raw(start)} ${body} ${sql.raw(end)}`, (found: Record<string, unknown>) => {
    const values = columns.map(([property, column]) => {
      const value = found[drizzle.nameOf(column)];
      return [property, value === null ? null : column.mapFromDriverValue(value)];
    });
    return { row: Object.fromEntries(values), matches: String(found.sg_matches) };
  });
}
