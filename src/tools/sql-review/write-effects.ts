import type { TableShape } from "../common/catalog-queries.js";
import { type Operand, UNKNOWN_VALUE } from "../common/statement/sql-operands.js";
import type { ForeignKey, TableLinks } from "./link-queries.js";
import { keyOf, type RowLock } from "./row-locks.js";

/** `values` are those of the columns that it sets. */
export type Write = {
  shape: TableShape;
  event: "insert" | "update" | "delete";
  values: ReadonlyMap<string, Operand[]>;
};

/** The share locks that a write takes on its parent rows, by the name of each foreign key. */
export function parentLocks(write: Write, { foreignKeys }: TableLinks): Map<string, RowLock> {
  return new Map(
    foreignKeys
      .filter((foreignKey) => isChecked(foreignKey, write))
      .map(({ name, parent, parts }) => {
        const key = keyOf(
          parts.map(({ column, parentColumn }) => [parentColumn, write.values.get(column) ?? [UNKNOWN_VALUE]]),
        );
        return [name, { table: parent, mode: "share", origin: "foreign key", key, isUnique: true, waits: true }];
      }),
  );
}

function isChecked({ parts }: ForeignKey, { shape, event, values }: Write): boolean {
  const columns = parts.map(({ column }) => column);
  if (columns.some((column) => values.get(column)?.every(({ isNull }) => isNull))) return false;
  if (event === "insert") return columns.every((column) => values.has(column));
  // InnoDB checks the key whenever the row's entry in the key's index moves, and that entry ends with the primary key.
  const own = shape.indexes.find((index) => columns.every((column, position) => index.parts[position] === column));
  const primary = shape.indexes.find(({ name }) => name === "PRIMARY");
  return [own, primary].some((index) => index?.parts.some((part) => values.has(part)));
}

/** The locks that a write sets off, and that the review cannot follow. */
export function unseenLocks({ event }: Write, { children, triggers }: TableLinks): string[] {
  const fired = triggers.filter((trigger) => trigger.event === event);
  const notes = fired.map(({ name }) => `It fires the trigger ${name}, whose locks are not reviewed.`);
  if (event !== "delete" || children.length === 0) return notes;
  return [...notes, `Foreign keys make it lock rows or gaps in ${children.join(", ")} too, which is not reviewed.`];
}
