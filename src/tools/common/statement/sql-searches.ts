import { type Block, findBlocks, type LockMode } from "./sql-blocks.js";
import { type Narrowing, narrow, type Statement } from "./sql-narrowing.js";
import { type ColumnName, type Operand, operandOf } from "./sql-operands.js";
import type { Source } from "./sql-sources.js";
import { type Identifier, type Insert, nodesOf, partsOf, type Query, Unreviewable } from "./sql-tree.js";

export type Isolation = "read uncommitted" | "read committed" | "repeatable read" | "serializable";

/** A SELECT, UPDATE or DELETE that locks the rows it finds. A statement with subqueries can hold several. */
export type Search = Narrowing & {
  kind: Block["kind"];
  sources: (Source & { lock: LockMode | null; selectsAll: boolean })[];
  hasWhere: boolean;
  assignments: (ColumnName & { value: Operand })[];
  order: { by: Operand; descending: boolean }[];
  /** Null with no LIMIT; "unknown" for a placeholder. */
  limit: number | "unknown" | null;
  /** It sums its rows up in one, so no ORDER BY applies. */
  isAggregate: boolean;
  /** A subquery may name the columns of the queries around it. */
  isNested: boolean;
  /** It says FOR UPDATE, and no OF. */
  locksEveryTable: boolean;
  /** False with NOWAIT or SKIP LOCKED. */
  waits: boolean;
};

export function locksGaps(isolation: Isolation): boolean {
  return isolation === "repeatable read" || isolation === "serializable";
}

export function findSearches(tree: object, isolation: Isolation): Search[] {
  const blocks = findBlocks(tree);
  const named = nodesOf<{ alias: { name: Identifier }; query: Query }[]>(tree, "cte_tables", "length").flat();
  const statement = { blocks, withQueries: new Map(named.map(({ alias, query }) => [alias.name.value, query])) };
  const plainLock = locksPlainReads(tree, blocks, isolation) ? "share" : null;
  const searches = blocks
    .filter(({ kind, locks }) => kind !== "select" || locks.length > 0 || plainLock)
    .map((block) => toSearch(block, statement, plainLock))
    .filter(({ sources }) => sources.some(({ lock }) => lock));
  if (searches.length === 0 && blocks.some(({ locks }) => locks.length > 0)) {
    throw new Unreviewable("Its locking clause reaches no table. It does not pass into a subquery or a WITH query.");
  }
  return searches;
}

/** InnoDB share-locks what any statement but a SELECT reads. Without gap locks, it spares two kinds of statement. */
function locksPlainReads(tree: object, blocks: readonly Block[], isolation: Isolation): boolean {
  const [insert] = nodesOf<Insert>(tree, "Insert", "table");
  const change = blocks.find(({ kind }) => kind !== "select");
  if (!insert && !change && "Query" in tree) return isolation === "serializable";
  const insertsSelection = insert?.source && !insert.source.body.Values;
  const updatesOneTable = change?.kind === "update" && change.from.every(({ joins }) => joins.length === 0);
  return locksGaps(isolation) || !(insertsSelection || updatesOneTable);
}

function toSearch(block: Block, statement: Statement, plainLock: LockMode | null): Search {
  const { kind, select, locks, where, order = [], limit, assignments = [], isAggregate = false } = block;
  const { sources, ...narrowing } = narrow(block, statement);
  const selectsAll = (alias: string): boolean =>
    (select?.projection ?? []).some(
      ({ Wildcard, QualifiedWildcard }) =>
        Wildcard || partsOf(QualifiedWildcard?.[0].ObjectName ?? []).at(-1) === alias,
    );
  return {
    ...narrowing,
    kind,
    sources: sources.map((source) => ({
      ...source,
      lock: source.path && (block.lockOf(source.alias) ?? plainLock),
      selectsAll: locks.length > 0 && selectsAll(source.alias),
      readInOrder: source.readInOrder || Boolean(select?.select_modifiers?.straight_join),
    })),
    hasWhere: Boolean(where),
    assignments: assignments.map(({ target, value }) => {
      const [name = "", table = null] = partsOf(target.ColumnName).toReversed();
      return { table, name: name.toLowerCase(), value: operandOf(value) };
    }),
    order: order.map(({ expr, options }) => ({ by: operandOf(expr), descending: options.sort === "Desc" })),
    limit: limit ? Number(operandOf(limit).literal) || "unknown" : null,
    isAggregate,
    isNested: block !== statement.blocks[0],
    locksEveryTable: locks.some(({ lock_type, of }) => lock_type === "Update" && !of),
    waits: !locks.some(({ nonblock }) => nonblock),
  };
}
