import { allOf, type Condition, compareBothWays, conditionOf } from "./sql-conditions.js";
import { columnOperand } from "./sql-operands.js";
import type { Expression, From, IndexHint, JoinRule, Query, Relation } from "./sql-tree.js";
import { partsOf, Unreviewable } from "./sql-tree.js";

/** Something that a statement reads rows from. */
export type Source = {
  alias: string;
  /** The table's name, after its database's if that is given. Null for a derived table or a WITH query. */
  path: string[] | null;
  hints: IndexHint[];
  /** MySQL must read it after the sources that are written before it. */
  readInOrder: boolean;
};

export type WithQueries = ReadonlyMap<string, Query>;

/** The sources of a FROM clause, and what their joins and the WHERE demand of a row. */
export function readSources(
  from: readonly From[],
  where: Expression | undefined,
  withQueries: WithQueries,
): [Source[], Condition] {
  const filter = conditionOf(where);
  const sources: Source[] = [];
  const conditions: Condition[] = [];
  for (const { relation, joins } of from) {
    sources.push(sourceOf(relation, withQueries));
    for (const join of joins) {
      const [[kind = "", rule = "None"] = []] = Object.entries(join.join_operator);
      if (kind.startsWith("Right") || rule === "Natural") {
        throw new Unreviewable("It has a RIGHT or NATURAL join. Write that as a JOIN or LEFT JOIN with ON.");
      }
      const source = sourceOf(join.relation, withQueries);
      const isOuter = kind.startsWith("Left") && !demandsRowOf(source, filter);
      const onlyFor = isOuter ? source.alias : undefined;
      conditions.push(joinCondition(rule, source).map((branch) => branch.map((each) => ({ ...each, onlyFor }))));
      sources.push({ ...source, readInOrder: isOuter || kind === "StraightJoin" });
    }
  }
  return [sources, allOf([...conditions, filter])];
}

/** MySQL makes an inner join of a LEFT JOIN whose unmatched rows the WHERE would drop. */
function demandsRowOf({ alias }: Source, filter: Condition): boolean {
  return filter.every((branch) =>
    branch.some(
      ({ subject, operator }) => operator !== "is null" && subject.isColumn && subject.columns[0]?.table === alias,
    ),
  );
}

function joinCondition(rule: Exclude<JoinRule, "Natural">, { alias }: Source): Condition {
  if (rule === "None") return conditionOf(undefined);
  if (!rule.Using) return conditionOf(rule.On);
  const names = rule.Using.flatMap(partsOf);
  return [names.flatMap((name) => compareBothWays(columnOperand(null, name), "Eq", columnOperand(alias, name)))];
}

/** The query behind a derived table or the name of a WITH query. */
export function queryBehind({ Table, Derived }: Relation, withQueries: WithQueries): Query | undefined {
  return Table ? withQueries.get(partsOf(Table.name).join(".")) : Derived?.subquery;
}

export function aliasOf({ Table, Derived, JsonTable }: Relation): string {
  const alias = (Table ?? Derived ?? JsonTable)?.alias?.name.value ?? partsOf(Table?.name ?? []).at(-1);
  if (alias === undefined) throw new Unreviewable("It has a join in brackets, or a subquery with no alias.");
  return alias;
}

function sourceOf(relation: Relation, withQueries: WithQueries): Source {
  const path = partsOf(relation.Table?.name ?? []);
  const isTable = relation.Table && !queryBehind(relation, withQueries) && path.join().toLowerCase() !== "dual";
  return {
    alias: aliasOf(relation),
    path: isTable ? path : null,
    hints: relation.Table?.index_directives.map((directive) => directive.MySql) ?? [],
    readInOrder: false,
  };
}
