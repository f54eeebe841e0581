import type { Column, TableShape } from "../catalog-queries.js";
import type { Comparison, Operator } from "./sql-conditions.js";
import { type ColumnName, type Operand, plainExpression } from "./sql-operands.js";
import type { Search } from "./sql-searches.js";
import { Unreviewable } from "./sql-tree.js";

/** A search's source, with its table's shape unless it is derived. */
export type Table = Search["sources"][number] & { shape: TableShape | null };

export type Scope = { tables: readonly Table[]; isNested: boolean; changingFunctions: ReadonlySet<string> };

/** What keeps an index on the column from serving the comparison. `cause` starts a sentence. */
export type Obstacle = { kind: "wrapped" | "changing" | "number" | "collation"; cause: string };

/** A comparison of one table's column with values that are known by the time that the table is read. */
export type ColumnTest = { column: string; operator: Operator; values: Operand[]; obstacle: Obstacle | null };

const TEXT = /char|text|binary|blob/;
const NUMBER = /^(\w*int|decimal|float|double)$/;

/** Null for a column of a query around this one. */
export function ownerOf({ table, name }: ColumnName, { tables, isNested }: Scope): Table | null {
  const named = tables.filter(({ alias }) => table === null || alias === table);
  const owner = named.find((each) => columnOf(each, name)) ?? named.find(({ shape }) => !shape);
  if (owner || isNested) return owner ?? null;
  throw new Unreviewable(`There is no column ${table === null ? "" : `${table}.`}${name}.`);
}

export function columnOf(table: Table | null, name: string): Column | undefined {
  return table?.shape?.columns.find((column) => column.name === name);
}

export function testsOn(
  table: Table,
  branch: readonly Comparison[],
  read: readonly Table[],
  scope: Scope,
): ColumnTest[] {
  const isKnown = (column: ColumnName): boolean => [null, ...read].includes(ownerOf(column, scope));
  return branch.flatMap(({ subject, operator, values, onlyFor = table.alias }): ColumnTest[] => {
    const isOurs = onlyFor === table.alias && subject.columns.every((column) => ownerOf(column, scope) === table);
    if (!isOurs || !values.every(({ columns }) => columns.every(isKnown))) return [];
    const parts = table.shape?.indexes.flatMap((index) => index.parts) ?? [];
    const expressions = parts.filter((part) => !columnOf(table, part));
    const indexed = expressions.find((part) => plainExpression(part) === subject.call);
    if (indexed) return [{ column: indexed, operator, values, obstacle: null }];
    return subject.columns.map(({ name }) => {
      if (subject.isColumn) {
        const obstacles = values.map((value) => obstacleTo(columnOf(table, name), operator, value, scope));
        const obstacle = obstacles.find(Boolean) ?? null;
        const isWhole = operator === "like" && /^[^%_\\]+$/.test(String(values[0]?.literal ?? ""));
        return { column: name, operator: isWhole ? "=" : operator, values, obstacle };
      }
      if (!subject.call && expressions.some((part) => part.toLowerCase().includes(`\`${name}\``))) {
        throw new Unreviewable(`It may or may not match an index on an expression of ${name}. Check it with EXPLAIN.`);
      }
      const cause = `${name} is inside ${subject.calls[0] ? `${subject.calls[0]}()` : "an expression"}`;
      return { column: name, operator, values, obstacle: { kind: "wrapped", cause } };
    });
  });
}

function obstacleTo(column: Column | undefined, operator: Operator, value: Operand, scope: Scope): Obstacle | null {
  if (!column) return null;
  const { name, type } = column;
  const changing = value.calls.find((call) => scope.changingFunctions.has(call));
  if (changing)
    return { kind: "changing", cause: `${name} is compared with ${changing}(), which is called for each row` };
  const [reference] = value.isColumn ? value.columns : [];
  const other = reference && columnOf(ownerOf(reference, scope), reference.name);
  if (TEXT.test(type) && (value.isNumber || NUMBER.test(other?.type ?? ""))) {
    return { kind: "number", cause: `${name} is a ${type} and is compared with a number` };
  }
  if (operator === "like" && !TEXT.test(type)) {
    return { kind: "wrapped", cause: `${name} is of type ${type}, and LIKE turns it into text` };
  }
  // Of two character sets, MySQL converts the narrower.
  const isWider = other?.collation?.startsWith("utf8mb4") && !column.collation?.startsWith("utf8mb4");
  const collation = value.collation ?? (isWider ? other?.collation : null);
  if (!collation || !column.collation || collation === column.collation) return null;
  return { kind: "collation", cause: `${name} is in ${column.collation} and is compared in ${collation}` };
}
