import type { TableShape } from "../mysql/catalog-queries.js";
import { type ColumnTest, columnOf, type Obstacle } from "./column-tests.js";
import type { ExplainedAccess } from "./explain-access.js";
import { quoteName } from "./quote-name.js";
import { type Isolation, locksGaps, type Search } from "./sql-searches.js";
import { type Access, isEquality, lookUp, primaryKeyOf } from "./table-access.js";

export type Rule =
  | "full_scan"
  | "partial_index"
  | "gap_lock"
  | "function_on_column"
  | "type_conversion"
  | "not_innodb"
  | "no_order_by"
  | "share_then_write"
  | "select_star";

export type SqlFinding = { rule: Rule; table: string; message: string; remedy: string };

const WIDE_ROW_CHARACTERS = 2000;

const OBSTACLES: Record<Obstacle["kind"], [Rule, (column: string) => string]> = {
  wrapped: [
    "function_on_column",
    (column) =>
      `Compare ${column} itself and move the work to the other side (a range, for a date), or index the expression.`,
  ],
  changing: ["function_on_column", () => "Work the value out first, and pass it as a parameter."],
  number: ["type_conversion", (column) => `Pass the value as a string, as in ${column} = '42', or CAST it AS CHAR.`],
  collation: ["type_conversion", (column) => `Give both sides the character set and collation of ${column}.`],
};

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

function withoutObstacles(tests: readonly ColumnTest[]): ColumnTest[] {
  return tests.map((test) => ({ ...test, obstacle: null }));
}

/** The tests that an index would serve, were it not for their obstacles. */
function blockedTests({ table, lookup }: Access): ColumnTest[] {
  const cleared = withoutObstacles(lookup.tests);
  const wouldUse = table.shape?.indexes.flatMap((index) => lookUp(table, index, cleared).used) ?? [];
  const isLost = (column: string): boolean => lookup.match === "scan" || wouldUse.includes(column);
  return lookup.tests.filter(({ column, obstacle }) => obstacle && isLost(column) && !lookup.used.includes(column));
}

function remedyForScan(access: ExplainedAccess): string {
  const { table, lookup, plan } = access;
  const fitting = table.shape?.indexes.find((index) => lookUp(table, index, lookup.tests).match !== "scan");
  const ideal = idealIndex(access);
  if (fitting && table.hints.length > 0) return `Change the index hint, so that it allows ${fitting.name}.`;
  if (fitting && lookUp(table, fitting, lookup.tests).used.length >= ideal.length) {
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
  for (const { column, obstacle } of blockedTests(access)) {
    if (!obstacle) continue;
    const [rule, remedy] = OBSTACLES[obstacle.kind];
    yield { rule, table, message: `${obstacle.cause}, so an index on it cannot be used.`, remedy: remedy(column) };
  }
  if (match === "scan") {
    const effect = locksGaps(isolation) ? "locks every row and every gap" : "can wait for any row that is locked";
    const message = `It scans all of ${table}, and so ${effect}.`;
    yield { rule: "full_scan", table, message, remedy: remedyForScan(access) };
    return;
  }
  const ideal = idealIndex(access);
  if (ideal.length > used.length) {
    const missed = ideal.filter((column) => !used.includes(column)).join(", ");
    const message = `The index ${index?.name} covers ${used.join(", ")} but not ${missed}, so rows that do not match are locked too.`;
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

export function checkOrder(search: Search, accesses: readonly Access[]): SqlFinding[] {
  const findsSeveral = ({ lookup, branches }: Access): boolean =>
    lookup.match !== "unique" ||
    branches.length > 1 ||
    lookup.used.some((part) => !lookup.tests.some(({ column, operator }) => column === part && operator === "="));
  const firstOfMany = accesses.findIndex(findsSeveral);
  // Every table that is read after one with several rows is read several times.
  const from = search.sources.some(({ path }) => !path) ? 0 : firstOfMany;
  const locked = from === -1 ? undefined : accesses.slice(from).find(({ table }) => table.lock);
  const isOrdered = search.order.some(({ by }) => !by.calls.includes("rand"));
  if (!locked?.table.shape || isOrdered || search.isAggregate || search.limit === 1) return [];
  const { shape, alias } = locked.table;
  const key = orderOf(locked).map((part) => (search.sources.length > 1 ? `${alias}.${part}` : part));
  const orderBy = `ORDER BY ${key.join(", ") || "a unique key"}`;
  const remedy = search.sources.length > 1 ? `Lock the rows by a SELECT with ${orderBy}.` : `Add ${orderBy}.`;
  const message = `It can lock several rows of ${shape.name} in no stated order, so two transactions can cross and deadlock.`;
  return [{ rule: "no_order_by", table: shape.name, message, remedy }];
}
