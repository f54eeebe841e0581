import { operandOf } from "./sql-operands.js";
import type { Assignment, Delete, From, Query, QueryBody, Update } from "./sql-tree.js";
import { descend, type Expression, nodesOf, type Ordering, partsOf, type Select } from "./sql-tree.js";

export type LockMode = "share" | "exclusive";

/** One SELECT, UPDATE or DELETE of a statement, which has more than one if it has subqueries or a UNION. */
export type Block = {
  kind: "select" | "update" | "delete";
  from: From[];
  where?: Expression;
  order?: Ordering[];
  limit?: Expression;
  isAggregate?: boolean;
  assignments?: Assignment[];
  select?: Select;
  /** The query that it is, or of which it is one SELECT in a UNION. */
  query?: Query;
  locks: Query["locks"];
  /** The lock that its own words ask for on a source. */
  lockOf(alias: string): LockMode | null;
};

/** Outermost first. */
export function findBlocks(tree: object): Block[] {
  const queries = [...descend(tree)]
    .map(([, node]) => node as Query)
    .filter((node) => Object(node).locks !== undefined);
  // A query in brackets is read with the one around it, which can hold its locking clause.
  const bracketed = new Set(queries.flatMap(({ body }) => bracketedIn(body)));
  return [
    ...nodesOf<Update>(tree, "Update", "table").map(ofUpdate),
    ...nodesOf<Delete>(tree, "Delete", "from").map(ofDelete),
    ...queries
      .filter((query) => !bracketed.has(query))
      .flatMap((query) => ofQuery(query).map((block) => ({ ...block, query }))),
  ];
}

function bracketedIn({ Query, SetOperation }: QueryBody): Query[] {
  if (SetOperation) return [SetOperation.left, SetOperation.right].flatMap(bracketedIn);
  return Query ? [Query] : [];
}

function ofUpdate({ table, assignments, selection: where, order_by: order, limit }: Update): Block {
  const targets = assignments.map(({ target }) => partsOf(target.ColumnName).at(-2));
  const lockOf = (alias: string): LockMode =>
    targets.some((each) => (each ?? alias) === alias) ? "exclusive" : "share";
  return { kind: "update", from: [table], where, order, limit, assignments, locks: [], lockOf };
}

function ofDelete({ tables, from, using, selection: where, order_by: order, limit }: Delete): Block {
  const named = from.WithFromKeyword ?? [];
  const targets = (using ? named.map(({ relation }) => relation.Table?.name ?? []) : tables).flatMap(partsOf);
  const lockOf = (alias: string): LockMode => (targets.length === 0 || targets.includes(alias) ? "exclusive" : "share");
  return { kind: "delete", from: using ?? named, where, order, limit, locks: [], lockOf };
}

function ofQuery({ body: { Select, SetOperation, Query }, locks, order_by, limit_clause }: Query): Block[] {
  if (Query) {
    const outer = Query.order_by || Query.limit_clause ? {} : { order_by, limit_clause };
    return ofQuery({ ...Query, ...outer, locks: [...Query.locks, ...locks] });
  }
  // A locking clause after a UNION belongs to its last SELECT, and ORDER BY and LIMIT to none.
  if (SetOperation) {
    return [...ofQuery({ body: SetOperation.left, locks: [] }), ...ofQuery({ body: SetOperation.right, locks })];
  }
  if (!Select) return [];
  const lockOf = (alias: string): LockMode | null => {
    const clause = locks.find(({ of }) => !of || partsOf(of).at(-1) === alias);
    if (!clause) return null;
    return clause.lock_type === "Update" ? "exclusive" : "share";
  };
  const limit = (limit_clause?.LimitOffset ?? limit_clause?.OffsetCommaLimit)?.limit;
  const clauses = { from: Select.from, where: Select.selection, order: order_by?.kind.Expressions, limit };
  return [{ kind: "select", ...clauses, ...aggregateOf(Select), select: Select, locks, lockOf }];
}

const AGGREGATES = /^(min|max|count|sum|avg|group_concat)$/i;

type Call = NonNullable<Expression["Function"]>;

/** What summing rows up changes in a search. A lone MIN or MAX of a column reads as ORDER BY with LIMIT 1 does. */
function aggregateOf({ projection, group_by, selection }: Select): {
  isAggregate?: boolean;
  order?: Ordering[];
  limit?: Expression;
} {
  const calls = [...descend(projection, (key) => key === "Subquery")]
    .flatMap(([key, node]) => (key === "Function" ? [node as Call] : []))
    .filter(({ name, over }) => !over && AGGREGATES.test(partsOf(name).join()));
  const [first] = calls;
  if (!first || group_by.Expressions?.[0].length) return {};
  const name = partsOf(first.name).join().toLowerCase();
  const expr = first.args.List?.args[0]?.Unnamed?.Expr;
  const readsOneEnd = calls.length === 1 && (name === "min" || name === "max");
  if (!readsOneEnd || !expr || !operandOf(expr).isColumn) return { isAggregate: true };
  // With a condition, MySQL keeps to the condition's index, which it may not do for an ORDER BY.
  const order = selection ? [] : [{ expr, options: { sort: name === "max" ? "Desc" : "Asc" } }];
  return { isAggregate: true, order, limit: { Value: { value: { Number: ["1"] } } } };
}
