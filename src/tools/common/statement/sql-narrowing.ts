import type { Block } from "./sql-blocks.js";
import { ALWAYS, allOf, type Comparison, type Condition, conditionOf } from "./sql-conditions.js";
import { columnOperand, isConstant, type Operand, operandOf, UNKNOWN_VALUE } from "./sql-operands.js";
import { aliasOf, queryBehind, readSources, type Source, type WithQueries } from "./sql-sources.js";
import { descend, type Expression, nodesOf, type Select } from "./sql-tree.js";

// MySQL carries conditions across the edge of a subquery, so a block can lock less than its own WHERE says.

export type Statement = { blocks: readonly Block[]; withQueries: WithQueries };

/** MySQL always applies `condition`. Whether it applies `possible` depends on the order that it reads the blocks in. */
export type Narrowing = { condition: Condition; possible: Comparison[] };

export function narrow(block: Block, statement: Statement): Narrowing & { sources: Source[] } {
  const [sources, own] = readSources(block.from, block.where, statement.withQueries);
  const pushed = fromReader(block, statement);
  const possible = [...pushed.possible, ...fromIn(block, statement), ...fromExists(block)];
  return { sources, condition: allOf([own, pushed.condition]), possible };
}

/** What the query that reads a derived table or a WITH query demands of its columns. */
function fromReader(block: Block, statement: Statement): Narrowing {
  const { select, query } = block;
  const readers = statement.blocks.flatMap((reader) =>
    reader.from
      .flatMap(({ relation, joins }) => [relation, ...joins.map((join) => join.relation)])
      .filter((relation) => query && queryBehind(relation, statement.withQueries) === query)
      .map((relation) => ({ reader, alias: aliasOf(relation) })),
  );
  const [only] = readers;
  if (!select || !only || readers.length > 1 || only.reader.query === query || block.limit || block.isAggregate) {
    return { condition: ALWAYS, possible: [] };
  }
  // Leaving this block out ends the walk where WITH queries read each other.
  const outer = narrow(only.reader, { ...statement, blocks: statement.blocks.filter((other) => other !== block) });
  const inward = ({ subject, operator, values, onlyFor = only.alias }: Comparison): Comparison[] => {
    const [column] = subject.isColumn ? subject.columns : [];
    const isOurs = column && onlyFor === only.alias && (column.table ?? only.alias) === only.alias;
    const inner = isOurs && outputNamed(select, column.name);
    return inner ? [{ subject: inner, operator, values }] : [];
  };
  const branches = outer.condition.map((branch) => branch.flatMap(inward));
  const isFixed = ({ values }: Comparison): boolean => values.every(isConstant);
  const hasWindow = [...descend(select.projection)].some(([key, node]) => key === "over" && node);
  const isCertain = !hasWindow && !query?.body.SetOperation;
  // Grouped rows are worked out in full before any join.
  const isGrouped = Boolean(select.distinct ?? select.group_by.Expressions?.[0].length);
  const possible = [...branches.flat(), ...outer.possible.flatMap(inward)].filter(
    (each) => !isGrouped || isFixed(each),
  );
  return {
    condition: isCertain ? branches.map((branch) => branch.filter(isFixed)) : ALWAYS,
    possible: possible.map(withUnknownValues),
  };
}

/** The column that a SELECT passes on unchanged under this name. */
function outputNamed({ projection }: Select, name: string): Operand | undefined {
  for (const { UnnamedExpr, ExprWithAlias } of projection) {
    const operand = operandOf(ExprWithAlias?.expr ?? UnnamedExpr ?? {});
    const given = ExprWithAlias?.alias.value.toLowerCase() ?? (operand.isColumn && operand.columns[0]?.name);
    if (given === name) return operand.isColumn ? operand : undefined;
  }
  const selectsAll = projection.some(({ Wildcard, QualifiedWildcard }) => Wildcard ?? QualifiedWildcard);
  return selectsAll ? columnOperand(null, name) : undefined;
}

/** The subquery of an IN can be looked up for each row that the rest of the outer condition finds. */
function fromIn({ select, query }: Block, { blocks }: Statement): Comparison[] {
  const [first] = select?.projection ?? [];
  const output = first?.ExprWithAlias?.expr ?? first?.UnnamedExpr;
  const hasOtherWayIn = ({ where }: Block): boolean =>
    nodesOf<NonNullable<Expression["In"]>>(where, "In", "target").some(
      ({ target, negated }) => target.Subquery === query && (negated || conditionOf(where).flat().length > 1),
    );
  if (!output || !blocks.some(hasOtherWayIn)) return [];
  return [{ subject: operandOf(output), operator: "=", values: [UNKNOWN_VALUE] }];
}

/** An EXISTS that has a way in of its own can be read first, and lead to the outer rows. */
function fromExists({ where }: Block): Comparison[] {
  return nodesOf<NonNullable<Expression["Exists"]>>(where, "Exists", "subquery").flatMap(({ subquery, negated }) => {
    const comparisons = negated ? [] : conditionOf(subquery.body.Select?.selection).flat();
    const joins = comparisons.filter(({ subject, values }) => ![subject, ...values].some(isConstant));
    return joins.length < comparisons.length ? joins.map(withUnknownValues) : [];
  });
}

function withUnknownValues(comparison: Comparison): Comparison {
  return { ...comparison, values: comparison.values.map(() => UNKNOWN_VALUE) };
}
