import { operandOf } from "./sql-operands.js";
import { descend, type Expression, type Ordering, partsOf, type Select } from "./sql-tree.js";

const AGGREGATES = /^(min|max|count|sum|avg|group_concat)$/i;

type Call = NonNullable<Expression["Function"]>;

/** What summing rows up changes in a search. A lone MIN or MAX of a column reads as ORDER BY with LIMIT 1 does. */
export function aggregateOf({ projection, group_by, selection }: Select): {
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
