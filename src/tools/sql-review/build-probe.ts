import { type ColumnTest, columnOf, ownerOf, type Table, testsOn } from "../common/statement/column-tests.js";
import type { ResolvedSearch } from "../common/statement/resolve-statement.js";
import type { Comparison } from "../common/statement/sql-conditions.js";
import type { Operand } from "../common/statement/sql-operands.js";
import type { Probe, ProbeColumn, ProbeCondition, ProbeTable, ProbeTerm, ProbeValue } from "./explain-queries.js";

/**
 * A search as far as it concerns `tables`, once the tables in `read` have been read.
 * `isExact` is false if an indexed column is compared with a value that had to be made up.
 */
export function buildProbe(
  { search, scope }: ResolvedSearch,
  tables: readonly Table[],
  read: readonly Table[],
): { probe: Probe; isExact: boolean } {
  let isExact = search.limit !== "unknown";

  function probedColumn({ isColumn, columns: [column] }: Operand): ProbeColumn | null {
    const owner = isColumn && column && ownerOf(column, { ...scope, isNested: true });
    return owner && tables.includes(owner) ? { table: tables.indexOf(owner), column: column.name } : null;
  }

  function termsOf(table: Table, { column, operator, values, obstacle }: ColumnTest): ProbeTerm[] {
    if (obstacle) return [];
    const type = columnOf(table, column)?.type;
    const given = values.map((value) => probedColumn(value) ?? literalOf(value));
    const isIndexed = table.shape?.indexes.some(({ parts }) => parts.includes(column));
    if (isIndexed && (!type || given.includes(null))) isExact = false;
    if (!type) return [];
    const standIn = /date|timestamp/.test(type) ? "2000-01-01" : "1";
    return [{ table: tables.indexOf(table), column, operator, values: given.map((value) => value ?? standIn) }];
  }

  const conditionOf = (isWanted: (comparison: Comparison) => boolean): ProbeCondition =>
    search.condition.map((branch) =>
      tables.flatMap((table) => {
        const known = [...read, ...tables].filter((other) => other !== table);
        return testsOn(table, branch.filter(isWanted), known, scope).flatMap((test) => termsOf(table, test));
      }),
    );

  const probed = tables.map(({ shape, alias, hints, readInOrder }): ProbeTable => {
    const isOuter = search.condition.flat().some(({ onlyFor }) => onlyFor === alias);
    const innerJoin = readInOrder ? "straight_join" : "join";
    return {
      schema: shape?.schema ?? "",
      name: shape?.name ?? "",
      hints: hints
        .filter(({ for_clause }) => !for_clause || for_clause === "Join")
        .map((hint) => ({ type: hint.hint_type, indexes: hint.index_names.map(({ value }) => value) })),
      join: isOuter ? "left join" : innerJoin,
      on: conditionOf(({ onlyFor }) => onlyFor === alias),
    };
  });
  const where = conditionOf(({ onlyFor, isImplied }) => tables.length === 1 || !(onlyFor || isImplied));
  const order = search.order.flatMap(({ by, descending }) => {
    const column = probedColumn(by);
    return column ? [{ ...column, descending }] : [];
  });
  const isOrdered = tables.length === scope.tables.length && order.length === search.order.length;
  const limit = isOrdered && typeof search.limit === "number" ? search.limit : null;
  return { probe: { tables: probed, where, order: isOrdered ? order : [], limit }, isExact };
}

function literalOf({ literal, isNumber }: Operand): ProbeValue | null {
  return isNumber && typeof literal === "string" ? { number: literal } : (literal ?? null);
}
