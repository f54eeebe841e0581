import { type Column, getTableColumns, getTableName } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import mysql from "mysql2";
import type { AnyRow, Table } from "../../ledger/tables.js";
import { UUID_TYPE, uuidLiteral } from "./columns.js";

/** How a table of the ledger lies in MySQL, as its Drizzle definition has it. Fields are the ledger's names. */
export class Layout<Row = AnyRow> {
  readonly name: string;
  private readonly columns: Record<string, Column>;
  private readonly stored: [field: string, column: Column][];

  constructor(table: MySqlTable) {
    this.name = mysql.escapeId(getTableName(table));
    this.columns = getTableColumns(table);
    this.stored = Object.entries(this.columns).filter(([, column]) => !column.generated);
  }

  /** Those of the row's fields that are columns. */
  fieldsOf(row: AnyRow): string[] {
    return this.stored.map(([field]) => field).filter((field) => field in row);
  }

  columnOf(field: string): string {
    return mysql.escapeId(this.column(field).name);
  }

  /** Gives the function that writes a value of the field as SQL. */
  literalOf(field: string): (value: unknown) => string {
    const column = this.column(field);
    const toSql: (value: unknown) => string =
      column.getSQLType() === UUID_TYPE
        ? (id) => uuidLiteral(id as string)
        : (value) => mysql.escape(column.mapToDriverValue(value) as string);
    return (value) => (value === null ? "NULL" : toSql(value));
  }

  /** From a row as the driver returns it. Columns that it lacks are left out. */
  readonly read = (raw: AnyRow): Row => {
    const row: Record<string, unknown> = {};
    for (const [field, column] of this.stored) {
      const value = raw[column.name];
      if (value !== undefined) row[field] = value === null ? null : column.mapFromDriverValue(value);
    }
    return row as Row;
  };

  private column(field: string): Column {
    const column = this.columns[field];
    if (!column) throw new Error(`${this.name} has no column for ${field}.`);
    return column;
  }
}

const layouts = new Map<Table, Layout>();

export function layoutOf<Row extends AnyRow>(table: Table<Row>): Layout<Row> {
  const layout = layouts.get(table) ?? new Layout(table.storedIn as MySqlTable);
  layouts.set(table, layout);
  return layout as Layout<Row>;
}
