import { and, eq, getTableColumns, type InferSelectModel, is, type SQL } from "drizzle-orm";
import { getTableConfig, type MySqlColumn, MySqlTable } from "drizzle-orm/mysql-core";
import { invalidRequest } from "../../../ledger/errors.js";
import { requireSupportedColumns } from "./user-drizzle-version.js";

export type Row<Table extends MySqlTable> = InferSelectModel<Table>;

type ColumnsOf<Table extends MySqlTable> = Table["_"]["columns"];
type KeyColumn<Table extends MySqlTable> = {
  [Name in keyof ColumnsOf<Table>]: ColumnsOf<Table>[Name]["_"]["isPrimaryKey"] extends true
    ? ColumnsOf<Table>[Name]
    : never;
}[keyof ColumnsOf<Table>];

/** The primary key's value or, for a key of several columns, an object that has them. */
export type RowId<Table extends MySqlTable> = [KeyColumn<Table>] extends [never]
  ? Partial<Row<Table>> | string | number | bigint
  : KeyColumn<Table>["_"]["data"];

/** A value for each column of the primary key. */
export type KeyValues = readonly unknown[];

/**
 * By Drizzle's name for a column's type. MySQL would convert anything else: a number matches many texts, and locks the
 * whole table looking for them, and the text "7up" matches the number 7.
 */
const ID_RULES: Record<string, [rule: string, test: (value: unknown) => boolean]> = {
  number: ["a safe integer", Number.isSafeInteger],
  bigint: ["a bigint", (value) => typeof value === "bigint" || Number.isSafeInteger(value)],
  string: ["text", (value) => typeof value === "string" && !/\p{Cs}/u.test(value)],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  date: ["a Date", (value) => value instanceof Date && !Number.isNaN(value.getTime())],
};
const isScalar = (value: unknown): boolean =>
  typeof value === "object" ? value instanceof Uint8Array || value instanceof Date : value !== undefined;

const described = new WeakMap<MySqlTable, UserTable>();

/** One of the user's Drizzle tables, and its primary key as declared there. */
export class UserTable {
  readonly name: string;
  readonly database: string | undefined;
  /** By property name. */
  readonly columns: Record<string, MySqlColumn>;
  readonly key: { property: string; column: MySqlColumn }[];

  static of(table: MySqlTable): UserTable {
    const known = described.get(table) ?? new UserTable(table);
    described.set(table, known);
    return known;
  }

  private constructor(readonly table: MySqlTable) {
    if (!is(table, MySqlTable)) throw invalidRequest("table", "must be a table made by Drizzle's mysqlTable");
    this.columns = getTableColumns(table);
    requireSupportedColumns(this.columns, "table");
    const { name, schema, primaryKeys } = getTableConfig(table);
    this.name = name;
    this.database = schema;
    const entries = Object.entries(this.columns).map(([property, column]) => ({ property, column }));
    this.key =
      primaryKeys[0]?.columns.flatMap((part) => entries.filter(({ column }) => column.name === part.name)) ??
      entries.filter(({ column }) => column.primary);
    if (this.key.length === 0) throw invalidRequest("table", `must declare a primary key, and "${name}" has none`);
  }

  keyOfId(id: unknown, field: string): KeyValues {
    const [only, second] = this.key;
    return only && !second ? [checked(only.column, id, field)] : this.keyOfRow(id, field);
  }

  keyOfRow(row: unknown, field: string): KeyValues {
    return this.key.map(({ property, column }) => checked(column, Object(row)[property], `${field}.${property}`));
  }

  /** The same for the same key in every process. */
  textOf(values: KeyValues): string {
    const parts = this.key.map(({ column }, index) => column.mapToDriverValue(values[index]));
    const texts = parts.map((part) => (part instanceof Uint8Array ? Buffer.from(part).toString("hex") : String(part)));
    return JSON.stringify([this.database, this.name, ...texts]);
  }

  /** A condition for Drizzle's query builders. */
  hasKey(values: KeyValues): SQL | undefined {
    return and(...this.key.map(({ column }, index) => eq(column, values[index])));
  }
}

function checked(column: MySqlColumn, value: unknown, field: string): unknown {
  const fitsCustomType = (): boolean => value != null && isScalar(column.mapToDriverValue(value));
  const [rule, test] = ID_RULES[column.dataType] ?? ["a single value", fitsCustomType];
  if (!test(value)) throw invalidRequest(field, `must be ${rule}, as the column "${column.name}" is`);
  return value;
}
