import type { TableName } from "../common/catalog-queries.js";
import type { LockMode } from "../common/statement/sql-blocks.js";
import type { Operand } from "../common/statement/sql-operands.js";
import type { Access } from "../common/statement/table-access.js";

/** The columns that pick the rows, each with its values, or with null where the statement does not spell them out. */
export type RowKey = ReadonlyMap<string, ReadonlySet<string> | null>;

/** What one statement locks in one table, as far as the rest of its transaction is concerned. */
export type RowLock = {
  table: TableName;
  mode: LockMode;
  /** An "insert" makes a new row. A "duplicate" is the lock on a row that an insert finds in its place. */
  origin: "read" | "change" | "insert" | "duplicate" | "foreign key";
  key: RowKey;
  /** The index through which it finds the rows. */
  index?: string | null;
  /** It goes by a whole unique key. */
  isUnique: boolean;
  /** False with NOWAIT or SKIP LOCKED. */
  waits: boolean;
  /** Whether a lookup by unique key locks the gap where its row would be: if the row is missing, or because it is. */
  gap?: "possible" | "certain";
  /** For a table that is locked only because it is joined: the OF list that would spare it. */
  sparedBy?: string[];
};

export function keyOf(values: Iterable<[string, readonly Operand[]]>): RowKey {
  // Most collations ignore case.
  const spell = ({ literal }: Operand): string | undefined =>
    Buffer.isBuffer(literal) ? literal.toString("hex") : literal?.toLowerCase();
  return new Map(
    Array.from(values, ([column, operands]) => {
      const spelled = operands.map(spell);
      return [column, spelled.every((each) => each !== undefined) ? new Set(spelled) : null];
    }),
  );
}

/** The columns of the index in use that every branch of the condition pins. */
export function keyOfAccess({ lookup, branches }: Access): RowKey {
  return keyOf(
    lookup.used.flatMap((part): [string, Operand[]][] => {
      const pins = branches.map((tests) =>
        tests.find(({ column, operator }) => column === part && (operator === "=" || operator === "in")),
      );
      return pins.every((pin) => pin !== undefined) ? [[part, pins.flatMap(({ values }) => values)]] : [];
    }),
  );
}

export function isSameTable({ table: left }: RowLock, { table: right }: RowLock): boolean {
  return left.name === right.name && left.schema === right.schema;
}

/** True unless the values that both spell out tell their rows apart. */
export function mayShareRow(left: RowLock, right: RowLock): boolean {
  if (!isSameTable(left, right)) return false;
  for (const [column, values] of left.key) {
    const others = right.key.get(column);
    if (values && others && ![...values].some((value) => others.has(value))) return false;
  }
  return true;
}

/** An exclusive lock on one named row, which lets one transaction at a time past it. */
export function isGate({ mode, isUnique, key, gap, waits }: RowLock): boolean {
  const isOneRow = isUnique && key.size > 0 && [...key.values()].every((values) => values?.size === 1);
  return mode === "exclusive" && isOneRow && waits && gap !== "certain";
}
