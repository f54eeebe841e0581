import type { MySqlTable } from "drizzle-orm/mysql-core";
import type { LockOptions, OnceOptions } from "../features/locks/lock-options.js";
import type { OnceResult } from "../features/locks/once.js";
import type { StateMachine } from "../features/locks/state-machine.js";
import type { TransitionResult } from "../features/locks/transition.js";
import type { Given } from "../ledger/parse.js";
import type { CallbackContext } from "../platform/mysql/user/run-callback.js";
import type { AnySchema, LockTransaction } from "../platform/mysql/user/user-drizzle.js";
import type { Row, RowId } from "../platform/mysql/user/user-table.js";

/**
 * Locks on your own data. A callback's `tx` commits when it returns and rolls back when it throws, and the lock lasts
 * exactly as long. Its own error passes through unchanged. It runs at most once, unless `deadlockRetries` is set.
 * After every `StockgateError` but `outcome_unknown`, nothing was written.
 */
export interface LockCalls<Schema extends AnySchema> {
  /** Locks one or more keys of your choice. None need exist beforehand, and their order does not matter. */
  withLock<Result>(
    keyOrKeys: string | readonly string[],
    callback: (tx: LockTransaction<Schema>, context: CallbackContext) => Result | PromiseLike<Result>,
    options?: Given<LockOptions> | null,
  ): Promise<Result>;

  /** Locks rows by primary key. `rows` is in key order, not that of `ids`. Throws `missing_rows` if any is not there. */
  lockRows<Table extends MySqlTable, Result>(
    table: Table,
    ids: RowId<Table> | readonly RowId<Table>[],
    callback: (
      tx: LockTransaction<Schema>,
      rows: Row<Table>[],
      context: CallbackContext,
    ) => Result | PromiseLike<Result>,
    options?: Given<LockOptions> | null,
  ): Promise<Result>;

  /** Commits the callback's writes together with its JSON result, which later calls with the key get in its place. */
  once<Value>(
    key: string,
    callback: (tx: LockTransaction<Schema>, context: CallbackContext) => Value | PromiseLike<Value>,
    options?: Given<OnceOptions> | null,
  ): Promise<OnceResult<Value>>;

  /** Applies an event to a row, under its lock. An event that the row's state does not allow is a value, `ok: false`. */
  transition<Table extends MySqlTable, State, Event extends string, Context>(
    machine: StateMachine<Table, State, Event, Context>,
    id: RowId<Table>,
    event: NoInfer<Event>,
    ...rest: undefined extends Context
      ? [context?: NoInfer<Context>, options?: Given<LockOptions> | null]
      : [context: NoInfer<Context>, options?: Given<LockOptions> | null]
  ): Promise<TransitionResult<Row<Table>, State, Event>>;
}
