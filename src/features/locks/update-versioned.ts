import { and, eq, sql } from "drizzle-orm";
import type { MySqlTable, MySqlUpdateSetSource } from "drizzle-orm/mysql-core";
import { invalidRequest, StockgateError } from "../../ledger/errors.js";
import type { LockTransaction } from "../../platform/mysql/user/user-drizzle.js";
import { type Row, UserTable } from "../../platform/mysql/user/user-table.js";

/**
 * Changes the row and adds one to its version, if that is still `row`'s version, and returns the row as it then is.
 * Otherwise it changes nothing and throws `version_conflict`. `tx` may be any Drizzle transaction on mysql2.
 */
export async function updateVersioned<Table extends MySqlTable>(
  tx: Pick<LockTransaction, "select" | "update">,
  table: Table,
  row: Partial<Row<Table>>,
  changes: MySqlUpdateSetSource<Table>,
  options?: {
    /** The version's property. Default "version". */ column?: (keyof Row<Table> & string) | undefined;
  } | null,
): Promise<Row<Table>> {
  if (typeof tx?.update !== "function") throw invalidRequest("tx", "must be a Drizzle transaction");
  const described = UserTable.of(table);
  const property = options?.column ?? "version";
  const column = described.columns[property];
  if (column?.dataType !== "number" && column?.dataType !== "bigint") {
    throw invalidRequest("table", `must have an integer column "${property}", or options.column must name one`);
  }
  const isRow = described.hasKey(described.keyOfRow(row, "row"));
  const version: unknown = Object(row)[property];
  if (typeof version !== "bigint" && !Number.isSafeInteger(version)) {
    throw invalidRequest(`row.${property}`, "must be the version that was read");
  }
  checkChanges(described, changes, row, property);

  const [{ affectedRows }] = await tx
    .update(table)
    .set({ ...changes, [property]: sql`${column} + 1` })
    .where(and(isRow, eq(column, version)));
  if (affectedRows === 0) {
    const message = `A row of "${described.name}" was changed or deleted after version ${version} was read. Read it again.`;
    throw new StockgateError("version_conflict", message);
  }
  const [updated] = await tx
    .select()
    .from(table as MySqlTable)
    .where(isRow);
  return updated as Row<Table>;
}

/** Drizzle would drop a misspelt field without a word. */
function checkChanges(table: UserTable, changes: unknown, row: object, versionProperty: string): void {
  if (typeof changes !== "object" || changes === null) throw invalidRequest("changes", "must be an object");
  const fixed = [versionProperty, ...table.key.map(({ property }) => property)];
  for (const [property, value] of Object.entries(changes)) {
    const field = `changes.${JSON.stringify(property).slice(1, -1)}`;
    if (!Object.hasOwn(table.columns, property)) throw invalidRequest(field, `is not a column of "${table.name}"`);
    if (fixed.includes(property) && value !== undefined && value !== Object(row)[property]) {
      throw invalidRequest(field, "cannot be changed: it is the version, or part of the primary key");
    }
  }
}
