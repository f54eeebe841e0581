import type { TableShape } from "../mysql/catalog-queries.js";
import { estimateRows, explain, type Plan, type Probe, type ProbeTerm } from "../mysql/explain-queries.js";
import type { Session } from "../mysql/session.js";
import { type ColumnTest, columnOf, type Table } from "./column-tests.js";
import type { Search } from "./sql-searches.js";
import { type Access, lookUp, scanOf } from "./table-access.js";

/** Below this, MySQL scans because that is cheap, and its plan says nothing about the table once it has grown. */
export const TELLING_ROW_COUNT = 1000;

/** `planDecides` is false where the plan rests on a small table or on made-up values, and the indexes decide. */
export type ExplainedAccess = Access & { plan: Plan; tableRows: number; planDecides: boolean };

/** Asks MySQL how it would find the rows. On a table of some size, it may pass over an index that fits. */
export async function explainAccess(
  session: Session,
  access: Access,
  shape: TableShape,
  search: Search,
): Promise<ExplainedAccess> {
  const { table, branches, lookup } = access;
  const isProbed = ({ column, obstacle }: ColumnTest): boolean => !obstacle && Boolean(columnOf(table, column));
  const order = search.order.flatMap(({ by, descending }) =>
    by.isColumn ? by.columns.map(({ name }) => ({ column: name, descending })) : [],
  );
  const isOrdered = search.sources.length === 1 && order.every(({ column }) => columnOf(table, column));
  const probe: Probe = {
    table: shape,
    hints: table.hints
      .filter(({ for_clause }) => !for_clause || for_clause === "Join")
      .map((hint) => ({ type: hint.hint_type, indexes: hint.index_names.map(({ value }) => value) })),
    branches: branches.map((tests) => tests.filter(isProbed).map((test) => termOf(table, test))),
    order: isOrdered ? order : [],
    limit: isOrdered && typeof search.limit === "number" ? search.limit : null,
  };
  const [tableRows, plan] = await session.all([estimateRows(shape), explain(probe)]);

  const tests = branches.flat().filter(({ obstacle }) => !obstacle);
  const isExact = tests.every((test) => isProbed(test) && test.values.every(({ literal }) => literal !== undefined));
  const planDecides = tableRows >= TELLING_ROW_COUNT && isExact && search.limit !== "unknown" && plan.type !== null;
  const explained = { ...access, plan, tableRows, planDecides };
  if (!planDecides || tests.length === 0) return explained;
  if (plan.type === "ALL" || plan.type === "index") return { ...explained, lookup: scanOf(lookup.tests) };
  const chosen = shape.indexes.find(({ name }) => name === plan.key);
  return chosen && branches.length === 1 ? { ...explained, lookup: lookUp(table, chosen, lookup.tests) } : explained;
}

function termOf(table: Table, { column, operator, values }: ColumnTest): ProbeTerm {
  const type = columnOf(table, column)?.type ?? "";
  const standIn = /date|timestamp/.test(type) ? "2000-01-01" : "1";
  return {
    column,
    operator,
    values: values.map(({ literal = standIn, isNumber }) =>
      isNumber && typeof literal === "string" ? { number: literal } : literal,
    ),
  };
}
