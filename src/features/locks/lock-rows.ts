import type { MySqlTable } from "drizzle-orm/mysql-core";
import type { CallbackContext } from "../../platform/mysql/user/run-callback.js";
import type { LockTransaction } from "../../platform/mysql/user/user-drizzle.js";
import { UserTable } from "../../platform/mysql/user/user-table.js";
import { oneOrMany, parseOptions, requireCallback } from "./arguments.js";
import type { Locker } from "./locker.js";
import type { AnyRow, RowLocks } from "./row-locks.js";

const MAX_IDS = 1000;

export type RowsCallback<Result> = (
  tx: LockTransaction,
  rows: AnyRow[],
  context: CallbackContext,
) => Result | PromiseLike<Result>;

export function lockRows<Result>(
  locker: Locker,
  rowLocks: RowLocks,
  given: MySqlTable,
  { ids, callback, options }: { ids: unknown; callback: RowsCallback<Result>; options: unknown },
): Promise<Result> {
  const table = UserTable.of(given);
  const wanted = oneOrMany(ids, { field: "ids", most: MAX_IDS }, (id, field) => ({
    id,
    values: table.keyOfId(id, field),
  }));
  requireCallback(callback);
  const request = { ...rowLocks.plan(table, wanted, "ids"), call: "lockRows", work: callback } as const;
  return locker.run(request, parseOptions(options));
}
