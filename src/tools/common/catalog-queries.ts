import { sql } from "drizzle-orm";
import { groupBy } from "../../ledger/group-by.js";
import { type Query, query, select, write } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";

export type TableName = { schema: string; name: string };
/** `length` is the declared one of a string, in characters. */
export type Column = { name: string; type: string; length: number | null; collation: string | null };
/** A part is a column's name in lower case, or an expression. */
export type Index = { name: string; unique: boolean; parts: string[] };
/** `engine` is null for a view. */
export type TableShape = TableName & { engine: string | null; columns: Column[]; indexes: Index[] };

type IndexPart = { name: string; nonUnique: number; part: string };

/** Null if there is no such table, or the user may not see it. Reads no statistics, since that can write them. */
export async function readTableShape(session: Session, { schema, name }: TableName): Promise<TableShape | null> {
  const ofTable = sql`table_schema = ${schema} and table_name = ${name}`;
  const [[engine], columns, parts] = await session.all([
    select(
      sql`select engine as engine from information_schema.tables where ${ofTable}`,
      (row: TableShape) => row.engine,
    ),
    select(
      sql`select lower(column_name) as name, convert(data_type using utf8mb4) as type,
        character_maximum_length as length, collation_name as collation
        from information_schema.columns where ${ofTable} order by ordinal_position`,
      (row: Column) => row,
    ),
    select(
      sql`select index_name as name, non_unique as nonUnique,
        coalesce(convert(lower(column_name) using utf8mb4), convert(expression using utf8mb4)) as part
        from information_schema.statistics where ${ofTable} and is_visible = 'YES' and index_type in ('BTREE', 'HASH')
        order by index_name <> 'PRIMARY', index_name, seq_in_index`,
      (row: IndexPart) => row,
    ),
  ]);
  if (engine === undefined) return null;
  const indexes = Array.from(
    groupBy(parts, (part) => part.name),
    ([index, rows]) => ({ name: index, unique: rows[0]?.nonUnique === 0, parts: rows.map(({ part }) => part) }),
  );
  return { schema, name, engine, columns, indexes };
}

const CHANGING_BUILT_INS = ["rand", "uuid", "uuid_short", "sysdate", "sleep", "random_bytes"];

/** Functions that MySQL calls again for each row, and so cannot look up in an index. */
export const findChangingFunctions: Query<Set<string>> = query(
  sql`select lower(routine_name) as name from information_schema.routines
    where routine_schema = database() and routine_type = 'FUNCTION' and is_deterministic = 'NO'`,
  (rows) => new Set([...CHANGING_BUILT_INS, ...(rows as { name: string }[]).map(({ name }) => name)]),
);

export const findDatabases: Query<string[]> = select(
  sql`select schema_name as name from information_schema.schemata`,
  (row: { name: string }) => row.name,
);

export const findTablesWithoutRowLocks: Query<{ name: string; engine: string }[]> = select(
  sql`select table_name as name, engine as engine from information_schema.tables
    where table_schema = database() and engine <> 'InnoDB' order by table_name`,
  (row: { name: string; engine: string }) => row,
);

/** The size of `sg_keys`, as InnoDB last estimated it. 0 if there is no such table. */
export async function readKeyBytes(session: Session): Promise<number> {
  const [, [bytes]] = await session.all([
    // Otherwise the figure can be a day old, and reading it can write it.
    write(sql`set information_schema_stats_expiry = 0`),
    select(
      sql`select data_length as bytes from information_schema.tables
        where table_schema = database() and table_name = 'sg_keys'`,
      (row: { bytes: number }) => Number(row.bytes),
    ),
  ]);
  return bytes ?? 0;
}
