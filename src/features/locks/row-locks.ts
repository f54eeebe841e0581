import { inspect } from "node:util";
import { codeOf, invalidRequest, StockgateError } from "../../ledger/errors.js";
import type { Session } from "../../platform/mysql/session.js";
import { rollback } from "../../platform/mysql/transaction.js";
import type { UserDrizzle } from "../../platform/mysql/user/user-drizzle.js";
import type { KeyValues, UserTable } from "../../platform/mysql/user/user-table.js";
import { digestOf, type Request } from "./locker.js";
import { describeTable, findRows } from "./user-row-queries.js";

const MAX_IDS_IN_MESSAGE = 10;

/** An id as the user gave it, and its values. */
export type Wanted = { id: unknown; values: KeyValues };
export type AnyRow = Record<string, unknown>;

/** Locks rows of the user's own tables. */
export class RowLocks {
  private readonly lockable = new WeakSet<UserTable>();

  constructor(private readonly drizzle: UserDrizzle) {}

  /** `field` is the argument that the ids came in. */
  plan(table: UserTable, given: readonly Wanted[], field: string): Omit<Request<AnyRow[], never>, "call" | "work"> {
    const byDigest = new Map(given.map((wanted) => [digestOf("row", table.textOf(wanted.values)), wanted]));
    return {
      defaultName: table.name,
      field,
      digests: [...byDigest.keys()].sort(),
      take: (session, waitLeftMs) =>
        this.take(session, table, [...byDigest.values()], waitLeftMs).catch((error) => {
          throw explain(error, table, field);
        }),
    };
  }

  private async take(
    session: Session,
    table: UserTable,
    wanted: readonly Wanted[],
    waitLeftMs: (() => number) | null,
  ): Promise<AnyRow[]> {
    if (!this.lockable.has(table)) await this.requireLockable(session, table);
    const keys = wanted.map(({ values }) => values);
    const find = (withMatches: boolean) =>
      session.one(findRows(this.drizzle, { table, keys, waitMs: waitLeftMs?.() ?? null, withMatches }));

    let found = await find(false);
    if (found.length < wanted.length) {
      // Only MySQL can say which are missing: under the column's collation, "ana" may be the row "Ana".
      found = await find(true);
      const missing = wanted.filter((_, index) => !found.some(({ matches }) => matches[index] === "1"));
      if (missing.length > 0) throw missingRows(table, missing);
    }
    return found.map(({ row }) => row);
  }

  private async requireLockable(session: Session, table: UserTable): Promise<void> {
    const [stored] = await session.one(describeTable(table));
    // The callback's snapshot must not date from before the locks.
    await session.one(rollback);
    const refuse = (rule: string): StockgateError => invalidRequest("table", `"${table.name}" ${rule}`);
    if (!stored) throw refuse("does not exist in the database");
    if (stored.engine !== "InnoDB") {
      throw refuse(`must be an InnoDB table: it is ${stored.engine ?? "a view"}, where FOR UPDATE locks no row`);
    }
    const declared = table.key.map(({ column }) => this.drizzle.nameOf(column));
    const asSet = (names: string[]): string => String(names.map((name) => name.toLowerCase()).sort());
    if (asSet(declared) !== asSet(stored.keyColumns)) {
      const actual = stored.keyColumns.length === 0 ? "none" : `(${stored.keyColumns.join(", ")})`;
      throw refuse(`declares the primary key (${declared.join(", ")}), but in the database it has ${actual}`);
    }
    this.lockable.add(table);
  }
}

/** Names the caller's mistakes among MySQL's errors. */
function explain(error: unknown, table: UserTable, field: string): unknown {
  const code = codeOf(error) ?? "";
  if (code === "ER_BAD_FIELD_ERROR") {
    const advice = "If drizzle() is given a casing, give createGateway the same as locks.casing";
    return invalidRequest("table", `"${table.name}" declares a column that the database lacks. ${advice}`);
  }
  if (/^ER_(?:CANT_AGGREGATE_.COLLATIONS|IMPOSSIBLE_STRING_CONVERSION|CANNOT_CONVERT_STRING)$/.test(code)) {
    return invalidRequest(field, `has a character that the primary key of "${table.name}" cannot hold`);
  }
  return error;
}

function missingRows(table: UserTable, wanted: readonly Wanted[]): StockgateError {
  const missing = wanted.map(({ id }) => id);
  const ids = inspect(missing, {
    maxArrayLength: MAX_IDS_IN_MESSAGE,
    maxStringLength: 64,
    breakLength: Number.POSITIVE_INFINITY,
    compact: true,
  });
  const message = `"${table.name}" has no row for ${ids}, and a missing row locks nothing. To create one, use withLock.`;
  return new StockgateError("missing_rows", message, { missing });
}
