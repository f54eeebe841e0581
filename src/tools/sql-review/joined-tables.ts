import { ownerOf, type Table, testsOn } from "../common/statement/column-tests.js";
import type { ResolvedSearch } from "../common/statement/resolve-statement.js";
import { isConstant, type Operand } from "../common/statement/sql-operands.js";

/**
 * The tables of a FOR UPDATE that are only looked up from another, many rows to one. Locking such a row makes
 * transactions queue that have nothing else in common.
 */
export function findLookedUpTables({ search, scope }: ResolvedSearch): Table[] {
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
