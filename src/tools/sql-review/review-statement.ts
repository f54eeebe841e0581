import type { Session } from "../../platform/mysql/session.js";
import type { Token } from "../common/sql-tokens.js";
import { ownerOf, type Table, testsOn } from "../common/statement/column-tests.js";
import type { ResolvedSearch, ResolvedStatement, StatementContext } from "../common/statement/resolve-statement.js";
import { assignmentsTo, resolveStatement } from "../common/statement/resolve-statement.js";
import type { LockMode } from "../common/statement/sql-blocks.js";
import { insertedValues } from "../common/statement/sql-inserts.js";
import { isConstant, type Operand } from "../common/statement/sql-operands.js";
import { type Isolation, locksGaps } from "../common/statement/sql-searches.js";
import type { Match } from "../common/statement/table-access.js";
import { type ExplainedAccess, explainSearch } from "./explain-access.js";
import type { ExplainRow } from "./explain-queries.js";
import { readTableLinks } from "./link-queries.js";
import { checkAccess, checkEngine, checkOrder, type SqlFinding } from "./review-rules.js";
import { keyOf, keyOfAccess, type RowLock } from "./row-locks.js";
import { parentLocks, unseenLocks, type Write } from "./write-effects.js";

/** How a statement finds the rows that it locks in one table. */
export type TableReview = {
  schema: string;
  table: string;
  lock: LockMode;
  match: Match | "insert";
  index: string | null;
  /** What EXPLAIN said, and how many rows the table has. `decides` is false where the indexes were judged instead. */
  explain: (ExplainRow & { tableRows: number; decides: boolean }) | null;
  /** The constraint, for a parent row that a write to its child locks. */
  foreignKey?: string;
};

/** `notes` say what the review could not tell, and do not fail it. */
export type Verdict = { tables: TableReview[]; findings: SqlFinding[]; notes: string[] };

type Judgement = Verdict & { locks: RowLock[] };

/** Judges one statement by itself. `locks` are for judging its transaction. */
export async function reviewStatement(
  session: Session,
  tokens: readonly Token[],
  context: StatementContext,
): Promise<Judgement> {
  const { insertion, searches } = await resolveStatement(session, tokens, context);
  const parts = insertion ? [judgeInsertion(insertion)] : [];
  for (const resolved of searches) {
    const accesses = await explainSearch(session, resolved);
    parts.push(judgeSearch(resolved, accesses, context.isolation), checkOrder(resolved.search, resolved.accesses));
  }
  for (const write of writesOf({ insertion, searches })) parts.push(await judgeWrite(session, write));
  return {
    tables: parts.flatMap(({ tables = [] }) => tables),
    findings: parts.flatMap(({ findings = [] }) => findings),
    notes: parts.flatMap(({ notes = [] }) => notes),
    locks: parts.flatMap(({ locks = [] }) => locks),
  };
}

function judgeInsertion(insertion: NonNullable<ResolvedStatement["insertion"]>): Partial<Judgement> {
  const { shape, onDuplicate } = insertion;
  const keyColumns = shape.indexes.flatMap(({ unique, parts }) => (unique ? parts : []));
  const key = keyOf([...insertedValues(insertion, shape)].filter(([column]) => keyColumns.includes(column)));
  const newRow: RowLock = { table: shape, mode: "exclusive", origin: "insert", key, isUnique: false, waits: true };
  const duplicate: RowLock = { ...newRow, mode: onDuplicate === "ignore" ? "share" : "exclusive", origin: "duplicate" };
  return {
    tables: [
      { schema: shape.schema, table: shape.name, lock: "exclusive", match: "insert", index: null, explain: null },
    ],
    findings: checkEngine(shape),
    locks: shape.engine === "InnoDB" ? [onDuplicate === "fail" || key.size === 0 ? newRow : duplicate] : [],
  };
}

function judgeSearch(resolved: ResolvedSearch, accesses: ExplainedAccess[], isolation: Isolation): Partial<Judgement> {
  const { search, scope } = resolved;
  const lookedUp = findLookedUpTables(resolved);
  const wanted = scope.tables.filter((table) => table.lock && !lookedUp.includes(table)).map(({ alias }) => alias);
  const judged: Omit<Judgement, "notes"> = { tables: [], findings: [], locks: [] };
  for (const access of accesses) {
    const { table, lookup, plan, tableRows, planDecides: decides } = access;
    const { shape, lock } = table;
    if (!shape || !lock) continue;
    judged.findings.push(...checkEngine(shape));
    if (shape.engine !== "InnoDB") continue;
    const found = { match: lookup.match, index: lookup.index?.name ?? null, explain: { ...plan, tableRows, decides } };
    judged.tables.push({ schema: shape.schema, table: shape.name, lock, ...found });
    judged.findings.push(...checkAccess(access, shape, isolation));
    const isUnique = lookup.match === "unique";
    const gap = access.findsNothing ? "certain" : "possible";
    judged.locks.push({
      table: shape,
      mode: lock,
      origin: search.kind !== "select" && lock === "exclusive" ? "change" : "read",
      key: keyOfAccess(access),
      index: found.index,
      isUnique,
      waits: search.waits,
      gap: isUnique && locksGaps(isolation) ? gap : undefined,
      sparedBy: lookedUp.includes(table) && wanted.length > 0 ? wanted : undefined,
    });
  }
  return judged;
}

function* writesOf({ insertion, searches }: ResolvedStatement): Generator<Write> {
  if (insertion) yield { shape: insertion.shape, event: "insert", values: insertedValues(insertion, insertion.shape) };
  for (const { search, scope } of searches) {
    for (const table of scope.tables) {
      if (search.kind === "select" || table.lock !== "exclusive" || !table.shape) continue;
      const values = new Map(assignmentsTo(table, search).map(({ name, value }) => [name, [value]]));
      yield { shape: table.shape, event: search.kind, values };
    }
  }
}

async function judgeWrite(session: Session, write: Write): Promise<Partial<Judgement>> {
  const links = await readTableLinks(session, write.shape);
  const locks = parentLocks(write, links);
  const tables = Array.from(locks, ([foreignKey, { table }]): TableReview => {
    return {
      schema: table.schema,
      table: table.name,
      lock: "share",
      match: "unique",
      index: null,
      explain: null,
      foreignKey,
    };
  });
  return { tables, notes: unseenLocks(write, links), locks: [...locks.values()] };
}

/**
 * The tables of a FOR UPDATE that are only looked up from another, many rows to one. Locking such a row makes
 * transactions queue that have nothing else in common.
 */
function findLookedUpTables({ search, scope }: ResolvedSearch): Table[] {
  const isRepeated = ({ isColumn, columns: [column] }: Operand): boolean => {
    const indexes = isColumn && column && ownerOf(column, scope)?.shape?.indexes;
    return Boolean(indexes && !indexes.some(({ unique, parts }) => unique && parts.join() === column.name));
  };
  const isLookedUp = (table: Table): boolean => {
    const others = scope.tables.filter((other) => other !== table);
    const equalities = search.condition
      .flatMap((branch) =>
        testsOn(
          table,
          branch.filter(({ isImplied }) => !isImplied),
          others,
          scope,
        ),
      )
      .filter(({ operator, obstacle }) => !obstacle && (operator === "=" || operator === "in"));
    const hasUniqueKeyOf = (isWanted: (value: Operand) => boolean): boolean =>
      (table.shape?.indexes ?? []).some(
        ({ unique, parts }) =>
          unique &&
          parts.every((part) => equalities.some(({ column, values }) => column === part && values.every(isWanted))),
      );
    return hasUniqueKeyOf(isRepeated) && !hasUniqueKeyOf(isConstant);
  };
  return search.locksEveryTable ? scope.tables.filter(isLookedUp) : [];
}
