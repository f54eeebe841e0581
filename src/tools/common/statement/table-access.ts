import type { Index } from "../catalog-queries.js";
import { type ColumnTest, type Scope, type Table, testsOn } from "./column-tests.js";
import type { Search } from "./sql-searches.js";
import { Unreviewable } from "./sql-tree.js";

/** From the fewest locks to the most. */
const MATCHES = ["unique", "non-unique", "range", "scan"] as const;
export type Match = (typeof MATCHES)[number];

/** A way to find the rows of one branch of the condition. `used` are the index's parts that narrow the search. */
export type Lookup = { index: Index | null; match: Match; used: string[]; tests: ColumnTest[] };

/** `lookup` is that of the branch that locks the most. */
export type Access = { table: Table; branches: ColumnTest[][]; lookup: Lookup };

export function isEquality({ operator }: ColumnTest): boolean {
  return operator === "=" || operator === "in" || operator === "is null";
}

export function scanOf(tests: ColumnTest[]): Lookup {
  return { index: null, match: "scan", used: [], tests };
}

export function primaryKeyOf({ shape }: Table): string[] {
  return shape?.indexes.find(({ name }) => name === "PRIMARY")?.parts ?? [];
}

export function lookUp(table: Table, index: Index, tests: ColumnTest[]): Lookup {
  // In a unique index, <> leaves next to nothing out.
  const usable = tests.filter(({ obstacle, operator }) => !obstacle && !(index.unique && operator === "<>"));
  const passes = (part: string, check: (test: ColumnTest) => boolean): boolean =>
    usable.some((test) => test.column === part && check(test));
  // A unique index admits any number of NULLs.
  const isPinned = (part: string): boolean => passes(part, ({ operator }) => operator === "=" || operator === "in");
  if (index.unique && index.parts.every(isPinned)) return { index, match: "unique", used: index.parts, tests };
  const used: string[] = [];
  // InnoDB ends every secondary index with the primary key.
  for (const part of new Set([...index.parts, ...primaryKeyOf(table)])) {
    if (!passes(part, () => true)) break;
    used.push(part);
    if (!passes(part, isEquality)) return { index, match: "range", used, tests };
  }
  return used.length === 0 ? scanOf(tests) : { index, match: "non-unique", used, tests };
}

function byLocksTaken(left: Lookup, right: Lookup): number {
  const rank = ({ match, used }: Lookup): number =>
    match === "unique" ? Number.MIN_SAFE_INTEGER : MATCHES.indexOf(match) - 2 * used.length;
  return rank(left) - rank(right);
}

function allowedIndexes({ shape, hints }: Table): Index[] {
  return hints
    .filter(({ for_clause }) => !for_clause || for_clause === "Join")
    .reduce((allowed, { hint_type, index_names }) => {
      const named = index_names.map(({ value }) => {
        const index = shape?.indexes.find(({ name }) => name.toLowerCase() === value.toLowerCase());
        if (!index) throw new Unreviewable(`The table ${shape?.name} has no index ${value}.`);
        return index;
      });
      return allowed.filter((index) => named.includes(index) !== (hint_type === "Ignore"));
    }, shape?.indexes ?? []);
}

/** The best way into a table, once the tables in `read` have been read. */
export function accessTo(table: Table, search: Search, read: readonly Table[], scope: Scope): Access {
  const indexes = allowedIndexes(table);
  const branches = search.condition.map((branch) => testsOn(table, branch, read, scope));
  const lookups = branches.map((tests) => {
    const [best = scanOf(tests)] = indexes.map((index) => lookUp(table, index, tests)).sort(byLocksTaken);
    if (tests.length > 0 || search.limit === null || search.hasWhere) return best;
    // With no condition, LIMIT stops a walk along the index that gives the order.
    const first = search.order[0]?.by.columns[0]?.name;
    const index = indexes.find(({ parts }) => first === undefined || parts[0] === first);
    return index ? { index, match: "range" as const, used: [], tests } : best;
  });
  return { table, branches, lookup: lookups.sort(byLocksTaken).at(-1) ?? scanOf([]) };
}

/** The best that the indexes allow, whatever the tables hold today, in the order that the tables would be read. */
export function chooseAccesses(search: Search, scope: Scope): Access[] {
  const read = scope.tables.filter(({ shape }) => !shape);
  const accesses: Access[] = [];
  for (;;) {
    const unread = scope.tables.filter((table) => !read.includes(table));
    const [next] = unread
      .filter(({ readInOrder }, position) => position === 0 || !readInOrder)
      .map((table) => accessTo(table, search, read, scope))
      .sort((left, right) => byLocksTaken(left.lookup, right.lookup));
    if (!next) return accesses;
    accesses.push(next);
    read.push(next.table);
  }
}
