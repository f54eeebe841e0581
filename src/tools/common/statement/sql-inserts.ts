import type { TableShape } from "../catalog-queries.js";
import { type Operand, operandOf, UNKNOWN_VALUE } from "./sql-operands.js";
import { type Expression, type Insert, nodesOf, partsOf, UNKNOWN_COLUMNS } from "./sql-tree.js";

export type Insertion = {
  path: string[];
  /** What it does to a row that already has its key. REPLACE counts as an update. */
  onDuplicate: "fail" | "ignore" | "update";
  /** Null for all of the table's, in their order. */
  columns: string[] | null;
  rows: Operand[][];
};

export function findInsertion(tree: object): Insertion | null {
  const [insert] = nodesOf<Insert>(tree, "Insert", "table");
  if (!insert) return null;
  const { table, assignments, ignore, replace_into, on } = insert;
  const names = [...insert.columns, ...assignments.map(({ target }) => target.ColumnName)];
  const columns = names.flatMap((name) => partsOf(name).at(-1)?.toLowerCase() ?? []);
  const isUnknown = columns.includes(UNKNOWN_COLUMNS);
  const unlessUpdated = ignore ? "ignore" : "fail";
  return {
    path: partsOf(table.TableName),
    onDuplicate: on || replace_into ? "update" : unlessUpdated,
    columns: isUnknown || columns.length === 0 ? null : columns,
    rows: isUnknown ? [[]] : rowsOf(insert).map((row) => row.map(operandOf)),
  };
}

function rowsOf({ source, assignments }: Insert): Expression[][] {
  if (!source) return [assignments.map(({ value }) => value)];
  const { Values, Select } = source.body;
  if (Values) return Values.rows.map(({ content }) => content);
  const selected = Select?.projection.map(({ UnnamedExpr, ExprWithAlias }) => UnnamedExpr ?? ExprWithAlias?.expr) ?? [];
  // After a *, the positions of the values are not known.
  return [selected.every((each) => each !== undefined) ? selected : []];
}

/** The values that it gives each column, one for each row. A column that it leaves out is absent. */
export function insertedValues({ columns, rows }: Insertion, shape: TableShape): Map<string, Operand[]> {
  const names = columns ?? shape.columns.map(({ name }) => name);
  return new Map(names.map((name, position) => [name, rows.map((row) => row[position] ?? UNKNOWN_VALUE)]));
}
