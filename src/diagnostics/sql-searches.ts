import { aggregateOf } from "./sql-aggregates.js";
import { allOf, type Condition, conditionOf } from "./sql-conditions.js";
import { type Operand, operandOf } from "./sql-operands.js";
import { readSources, type Source } from "./sql-sources.js";
import type { Delete, Expression, From, Identifier, Insert, Ordering, Query, QueryBody, Update } from "./sql-tree.js";
import { descend, partsOf, Unreviewable } from "./sql-tree.js";

export type Isolation = "read uncommitted" | "read committed" | "repeatable read" | "serializable";
export type LockMode = "share" | "exclusive";

/** A SELECT, UPDATE or DELETE that locks the rows it finds. A statement with subqueries can hold several. */
export type Search = {
  sources: (Source & { lock: LockMode | null; selectsAll: boolean })[];
  condition: Condition;
  hasWhere: boolean;
  order: { by: Operand; descending: boolean }[];
  /** Null with no LIMIT; "unknown" for a placeholder. */
  limit: number | "unknown" | null;
  /** It sums its rows up in one, so no ORDER BY applies. */
  isAggregate: boolean;
  /** A subquery may name the columns of the queries around it. */
  isNested: boolean;
};

type Clauses = { from: From[]; where?: Expression; order?: Ordering[]; limit?: Expression; isAggregate?: boolean };
type Locking = { lockOf(alias: string): LockMode | null; selectsAll?(alias: string): boolean; inOrder?: boolean };

export function locksGaps(isolation: Isolation): boolean {
  return isolation === "repeatable read" || isolation === "serializable";
}

/** The statement's locking searches, and the tables that it inserts into. */
export function findSearches(tree: object, isolation: Isolation): { searches: Search[]; insertsInto: string[][] } {
  const nodes = [...descend(tree)];
  const withKey = <Node>(wanted: string, field: string): Node[] =>
    nodes.filter(([key, node]) => key === wanted && field in Object(node)).map(([, node]) => node as Node);
  const withQueries = withKey<{ alias: { name: Identifier } }[]>("cte_tables", "length").flat();
  const withNames = new Set(withQueries.map(({ alias }) => alias.name.value));
  const inserts = withKey<Insert>("Insert", "table");
  const changes = [
    ...withKey<Update>("Update", "table").map(ofUpdate),
    ...withKey<Delete>("Delete", "from").map(ofDelete),
  ];

  // Where gaps are locked, whatever a write reads is share-locked too.
  const readsLock = isolation === "serializable" || (locksGaps(isolation) && inserts.length + changes.length > 0);
  const queries = nodes.map(([, node]) => node as Query).filter((node) => Object(node).locks !== undefined);
  const reads = queries.flatMap((query) => ofQuery(query, query.body, readsLock));

  const searches = [...changes, ...reads].flatMap(([clauses, locking], index, all): Search[] => {
    const [sources, joined] = readSources(clauses.from, withNames);
    const locked = sources.map((source) => ({
      ...source,
      lock: source.path && locking.lockOf(source.alias),
      selectsAll: locking.selectsAll?.(source.alias) ?? false,
      readInOrder: source.readInOrder || Boolean(locking.inOrder),
    }));
    if (!locked.some(({ lock }) => lock)) return [];
    const order = (clauses.order ?? []).map(({ expr, options }) => ({
      by: operandOf(expr),
      descending: options.sort === "Desc",
    }));
    const limit = clauses.limit ? Number(operandOf(clauses.limit).literal) || "unknown" : null;
    const isNested = index > 0 || all.length < changes.length + queries.length;
    const { where, isAggregate = false } = clauses;
    const condition = allOf([joined, conditionOf(where)]);
    return [{ sources: locked, condition, hasWhere: Boolean(where), order, limit, isAggregate, isNested }];
  });
  if (searches.length === 0 && queries.some(({ locks }) => locks.length > 0)) {
    throw new Unreviewable("Its locking clause reaches no table. It does not pass into a subquery or a WITH query.");
  }
  return { searches, insertsInto: inserts.map(({ table }) => partsOf(table.TableName)) };
}

function ofUpdate({ table, assignments, selection, order_by, limit }: Update): [Clauses, Locking] {
  const targets = assignments.map(({ target }) => partsOf(target.ColumnName).at(-2));
  const lockOf = (alias: string): LockMode =>
    targets.some((each) => (each ?? alias) === alias) ? "exclusive" : "share";
  return [{ from: [table], where: selection, order: order_by, limit }, { lockOf }];
}

function ofDelete({ tables, from, using, selection, order_by, limit }: Delete): [Clauses, Locking] {
  const named = from.WithFromKeyword ?? [];
  const targets = (using ? named.map(({ relation }) => relation.Table?.name ?? []) : tables).flatMap(partsOf);
  const lockOf = (alias: string): LockMode => (targets.length === 0 || targets.includes(alias) ? "exclusive" : "share");
  return [{ from: using ?? named, where: selection, order: order_by, limit }, { lockOf }];
}

function ofQuery(query: Query, { Select, SetOperation, Query }: QueryBody, readsLock: boolean): [Clauses, Locking][] {
  const { locks, order_by, limit_clause } = query;
  if (locks.length === 0 && !readsLock) return [];
  if (Query && locks.length > 0) return ofQuery({ ...Query, locks }, Query.body, readsLock);
  if (SetOperation) {
    // A locking clause after a UNION belongs to its last SELECT, and ORDER BY and LIMIT to none.
    const { left, right } = SetOperation;
    return [
      ...ofQuery({ body: left, locks: [] }, left, readsLock),
      ...ofQuery({ body: right, locks }, right, readsLock),
    ];
  }
  if (!Select) return [];
  const lockOf = (alias: string): LockMode | null => {
    const clause = locks.find(({ of }) => !of || partsOf(of).at(-1) === alias);
    if (clause?.lock_type === "Update") return "exclusive";
    return clause || readsLock ? "share" : null;
  };
  const selectsAll = (alias: string): boolean =>
    locks.length > 0 &&
    Select.projection.some(
      ({ Wildcard, QualifiedWildcard }) =>
        Wildcard || partsOf(QualifiedWildcard?.[0].ObjectName ?? []).at(-1) === alias,
    );
  const limit = (limit_clause?.LimitOffset ?? limit_clause?.OffsetCommaLimit)?.limit;
  const clauses = { from: Select.from, where: Select.selection, order: order_by?.kind.Expressions, limit };
  return [
    [
      { ...clauses, ...aggregateOf(Select) },
      { lockOf, selectsAll, inOrder: Select.select_modifiers?.straight_join },
    ],
  ];
}
