import type { ColumnTest, Obstacle } from "./column-tests.js";
import { type Access, lookUp } from "./table-access.js";

/** Why an index on a column cannot serve a statement. `cause` starts a sentence. */
export type Obstruction = { rule: "function_on_column" | "type_conversion"; cause: string; remedy: string };

const OBSTACLES: Record<Obstacle["kind"], [Obstruction["rule"], (column: string) => string]> = {
  wrapped: [
    "function_on_column",
    (column) =>
      `Compare ${column} itself and move the work to the other side (a range, for a date), or index the expression.`,
  ],
  changing: ["function_on_column", () => "Work the value out first, and pass it as a parameter."],
  number: ["type_conversion", (column) => `Pass the value as a string, as in ${column} = '42', or CAST it AS CHAR.`],
  collation: ["type_conversion", (column) => `Give both sides the character set and collation of ${column}.`],
};

export function withoutObstacles(tests: readonly ColumnTest[]): ColumnTest[] {
  return tests.map((test) => ({ ...test, obstacle: null }));
}

/** The obstacles without which an index would serve their tests. */
export function findObstructions({ table, lookup }: Access): Obstruction[] {
  const cleared = withoutObstacles(lookup.tests);
  const wouldUse = table.shape?.indexes.flatMap((index) => lookUp(table, index, cleared).used) ?? [];
  return lookup.tests.flatMap(({ column, obstacle }) => {
    const isLost = (lookup.match === "scan" || wouldUse.includes(column)) && !lookup.used.includes(column);
    if (!obstacle || !isLost) return [];
    const [rule, remedy] = OBSTACLES[obstacle.kind];
    return [{ rule, cause: obstacle.cause, remedy: remedy(column) }];
  });
}
