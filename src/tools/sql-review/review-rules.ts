import type { TableShape } from "../common/catalog-queries.js";
import { quoteName } from "../common/quote-name.js";
import { columnOf } from "../common/statement/column-tests.js";
import { findObstructions, withoutObstacles } from "../common/statement/obstacles.js";
import { SUBQUERY_ROWS } from "../common/statement/sql-operands.js";
import { type Isolation, locksGaps, type Search } from "../common/statement/sql-searches.js";
import { type Access, isEquality, lookUp, primaryKeyOf } from "../common/statement/table-access.js";
import type { ExplainedAccess } from "./explain-access.js";

export type Rule =
  | "full_scan"
  | "partial_index"
  | "gap_lock"
  | "function_on_column"
  | "type_conversion"
  | "not_innodb"
  | "no_order_by"
  | "share_then_write"
  | "crossed_order"
  | "join_locks"
  | "select_star";

export type SqlFinding = { rule: Rule; table: string; message: string; remedy: string };

const WIDE_ROW_CHARACTERS = 2000;

export function checkEngine({ name, engine }: TableShape): SqlFinding[] {
  if (engine === "InnoDB") return [];
  const message = `${name} is a ${engine} table, which has no row locks and no rollback, so FOR UPDATE on it does nothing.`;
  return [{ rule: "not_innodb", table: name, message, remedy: `ALTER TABLE ${quoteName(name)} ENGINE = InnoDB;` }];
}

/** Equalities first, then one range: an index serves nothing after a range. */
function idealIndex({ table, lookup }: Access): string[] {
  const usable = lookup.tests.filter((test) => !test.obstacle && columnOf(table, test.column));
  const equal = usable.filter(isEquality).map(({ column }) => column);
  const range = usable.find(({ column }) => !equal.includes(column));
  // Starting as the index in use does, it can replace that one.
  return [
    ...new Set([...lookup.used.filter((column) => equal.includes(column)), ...equal, ...(range ? [range.column] : [])]),
  ];
}

function addIndex({ table }: Access, columns: readonly string[]): string {
  const parts = columns.map((name) => {
    const { type = "", length } = columnOf(table, name) ?? {};
    return quoteName(name) + (/text|blob/.test(type) || Number(length) > 768 ? "(100)" : "");
  });
  return `ALTER TABLE ${quoteName(table.shape?.name ?? "")} ADD INDEX (${parts.join(", ")});`;
}

function remedyForScan(access: ExplainedAccess): string {
  const { table, lookup, plan } = access;
  const fitting = table.shape?.indexes.find((index) => lookUp(table, index, lookup.tests).match !== "scan");
  const ideal = idealIndex(access);
  if (fitting && table.hints.length > 0 && !access.isBroad)
    return `Change the index hint, so that it allows ${fitting.name}.`;
  if (fitting && lookUp(table, fitting, lookup.tests).used.length >= ideal.length) {
    if (access.isBroad) return "Narrow the condition, or work through the rows in batches with LIMIT.";
    return `EXPLAIN passes over ${fitting.name} (type ${plan.type}). Narrow the condition, or add FORCE INDEX (${quoteName(fitting.name)}).`;
  }
  const cleared = withoutObstacles(lookup.tests);
  const regained = table.shape?.indexes.find((index) => lookUp(table, index, cleared).match !== "scan");
  if (regained && !fitting) return `Rewrite the comparison as above, and the index ${regained.name} serves it.`;
  if (ideal.length > 0) return addIndex(access, ideal);
  if (lookup.tests.length > 0) return "Rewrite the comparison as above, and index what it compares.";
  return "Give it a WHERE that compares an indexed column by =, IN or a range, on each side of every OR.";
}

export function* checkAccess(access: ExplainedAccess, shape: TableShape, isolation: Isolation): Generator<SqlFinding> {
  const table = shape.name;
  const { match, index, used } = access.lookup;
  if (access.table.selectsAll) yield* checkWidth(shape);
  if (match === "unique") return;
  for (const { rule, cause, remedy } of findObstructions(access)) {
    yield { rule, table, message: `${cause}, so an index on it cannot be used.`, remedy };
  }
  if (match === "scan") {
    const extent = access.isBroad ? `about half of ${table} or more` : `all of ${table}`;
    const effect = locksGaps(isolation)
      ? "locks every row and every gap on its way"
      : "can wait for any row that is locked";
    const message = `It ${access.mayStopEarly ? "can scan" : "scans"} ${extent}, and so ${effect}.`;
    yield { rule: "full_scan", table, message, remedy: remedyForScan(access) };
    return;
  }
  const ideal = idealIndex(access);
  if (ideal.length > used.length) {
    const missed = ideal.filter((column) => !used.includes(column)).join(", ");
    const effect = locksGaps(isolation)
      ? "rows that do not match are locked too"
      : "it can wait for rows that do not match";
    const message = `The index ${index?.name} covers ${used.join(", ")} but not ${missed}, so ${effect}.`;
    yield { rule: "partial_index", table, message, remedy: addIndex(access, ideal) };
  }
  if (locksGaps(isolation)) {
    const message = `A ${match} match on ${index?.name} also locks the gaps around its rows, which blocks inserts and invites deadlocks.`;
    const remedy = "Find the ids with a plain SELECT and lock those, or run the transaction in READ COMMITTED.";
    yield { rule: "gap_lock", table, message, remedy };
  }
}

function* checkWidth({ name, columns }: TableShape): Generator<SqlFinding> {
  const widthOf = ({ type, length }: TableShape["columns"][number]): number =>
    type === "json" ? 65_535 : (length ?? 8);
  if (columns.reduce((sum, column) => sum + widthOf(column), 0) <= WIDE_ROW_CHARACTERS) return;
  const [widest] = columns.toSorted((left, right) => widthOf(right) - widthOf(left));
  const message = `SELECT * reads wide rows (${widest?.name} is a ${widest?.type}) while it holds their locks.`;
  yield { rule: "select_star", table: name, message, remedy: "Name only the columns that the transaction needs." };
}

/** That of the index in use. Asking for the primary key's can make MySQL walk, and lock, the table instead. */
function orderOf({ table, branches, lookup: { index, match, tests } }: Access): string[] {
  if (!index || branches.length > 1) return primaryKeyOf(table);
  const parts = [...new Set([...index.parts, ...(match === "unique" ? [] : primaryKeyOf(table))])];
  const varying = parts.filter((part) => !tests.some(({ column, operator }) => column === part && operator === "="));
  return varying.length > 0 ? varying : parts;
}

/** How many rows one lookup of the table finds. */
function countOf({ lookup, branches }: Access): "one" | "several" | "unknown" {
  if (lookup.match !== "unique" || branches.length > 1) return "several";
  const lists = lookup.used
    .map((part) => lookup.tests.filter(({ column }) => column === part))
    .filter((tests) => !tests.some(({ operator }) => operator === "="));
  if (lists.length === 0) return "one";
  return lists.every((tests) => tests.some(({ values }) => values.includes(SUBQUERY_ROWS))) ? "unknown" : "several";
}

/** Where the number of rows is up to a subquery, the lack of an order is a note. */
export function checkOrder(search: Search, accesses: readonly Access[]): { findings?: SqlFinding[]; notes?: string[] } {
  const counts = accesses.map(countOf);
  // Every table that is read after one with several rows is read several times.
  const lockedFrom = (position: number): Access | undefined =>
    position === -1 ? undefined : accesses.slice(position).find(({ table }) => table.lock);
  const certain = lockedFrom(counts.indexOf("several"));
  const locked = certain ?? lockedFrom(search.sources.some(({ path }) => !path) ? 0 : counts.indexOf("unknown"));
  const isOrdered = search.order.some(({ by }) => !by.calls.includes("rand"));
  if (!locked?.table.shape || isOrdered || search.isAggregate || search.limit === 1) return {};
  const { shape, alias } = locked.table;
  const key = orderOf(locked).map((part) => (search.sources.length > 1 ? `${alias}.${part}` : part));
  const orderBy = `ORDER BY ${key.join(", ") || "a unique key"}`;
  const remedy = search.sources.length > 1 ? `Lock the rows by a SELECT with ${orderBy}.` : `Add ${orderBy}.`;
  const risk = `several rows of ${shape.name} in no stated order, so two transactions can cross and deadlock.`;
  if (!certain) return { notes: [`If its subquery gives more than one row, it locks ${risk} ${remedy}`] };
  return { findings: [{ rule: "no_order_by", table: shape.name, message: `It can lock ${risk}`, remedy }] };
}
