import { allOf, type Condition, compareBothWays, conditionOf } from "./sql-conditions.js";
import { columnOperand } from "./sql-operands.js";
import { type From, type IndexHint, type JoinRule, partsOf, type Relation, Unreviewable } from "./sql-tree.js";

/** Something that a statement reads rows from. */
export type Source = {
  alias: string;
  /** The table's name, after its database's if that is given. Null for a derived table or a WITH query. */
  path: string[] | null;
  hints: IndexHint[];
  /** MySQL must read it after the sources that are written before it. */
  readInOrder: boolean;
};

/** The sources of a FROM clause, and what their joins demand of a row. */
export function readSources(from: readonly From[], withNames: ReadonlySet<string>): [Source[], Condition] {
  const sources: Source[] = [];
  const conditions: Condition[] = [];
  for (const { relation, joins } of from) {
    sources.push(sourceOf(relation, withNames, false));
    for (const join of joins) {
      const [[kind = "", rule = "None"] = []] = Object.entries(join.join_operator);
      if (kind.startsWith("Right") || rule === "Natural") {
        throw new Unreviewable("It has a RIGHT or NATURAL join. Write that as a JOIN or LEFT JOIN with ON.");
      }
      const source = sourceOf(join.relation, withNames, kind === "StraightJoin");
      const onlyFor = kind.startsWith("Left") ? source.alias : undefined;
      conditions.push(joinCondition(rule, source).map((branch) => branch.map((each) => ({ ...each, onlyFor }))));
      sources.push(source);
    }
  }
  return [sources, allOf(conditions)];
}

function joinCondition(rule: Exclude<JoinRule, "Natural">, { alias }: Source): Condition {
  if (rule === "None") return conditionOf(undefined);
  if (!rule.Using) return conditionOf(rule.On);
  const names = rule.Using.flatMap(partsOf);
  return [names.flatMap((name) => compareBothWays(columnOperand(null, name), "Eq", columnOperand(alias, name)))];
}

function sourceOf(
  { Table, Derived, JsonTable }: Relation,
  withNames: ReadonlySet<string>,
  readInOrder: boolean,
): Source {
  if (!Table) {
    const alias = (Derived ?? JsonTable)?.alias?.name.value;
    if (alias === undefined) throw new Unreviewable("It has a join in brackets, or a subquery with no alias.");
    return { alias, path: null, hints: [], readInOrder };
  }
  const path = partsOf(Table.name);
  const isTable = !withNames.has(path.join(".")) && path.join().toLowerCase() !== "dual";
  return {
    alias: Table.alias?.name.value ?? path.at(-1) ?? "",
    path: isTable ? path : null,
    hints: Table.index_directives.map((directive) => directive.MySql),
    readInOrder,
  };
}
