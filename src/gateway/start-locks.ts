import type { MySqlTable } from "drizzle-orm/mysql-core";
import type { PoolOptions } from "mysql2";
import type { Meter } from "../diagnostics/meter.js";
import type { CleanUp } from "../domain/clean-up.js";
import { messageOf } from "../domain/errors.js";
import type { LockRecord } from "../domain/lock-options.js";
import type { Logger } from "../domain/logger.js";
import { KeyLines, Line } from "../locks/line.js";
import { lockRows, type RowsCallback } from "../locks/lock-rows.js";
import { Locker } from "../locks/locker.js";
import { once } from "../locks/once.js";
import { RowLocks } from "../locks/row-locks.js";
import type { Callback } from "../locks/run-callback.js";
import { Shortcut } from "../locks/shortcut.js";
import { type AnyMachine, transition } from "../locks/transition.js";
import { withLock } from "../locks/with-lock.js";
import { CallbackPool } from "../mysql/callback-pool.js";
import type { Pool } from "../mysql/pool.js";
import { type AnySchema, UserDrizzle } from "../mysql/user-drizzle.js";
import type { Gates } from "../redis/gates.js";
import type { InFlight } from "./in-flight.js";
import type { LockCalls } from "./lock-calls.js";
import { DEFAULT_LOCK_POOL_SIZE, type LockSettings } from "./options.js";

type Surroundings = {
  driverOptions: PoolOptions;
  control: Pool;
  gates: Gates;
  maxWaiting: number;
  logger: Logger;
  calls: InFlight;
  cleanUp: CleanUp;
  meter: Meter;
};

/** Wires the locks on the user's own data. Their pool opens no connection before its first use. */
export function startLocks<Schema extends AnySchema>(
  settings: LockSettings<AnySchema>,
  { driverOptions, control, gates, maxWaiting, logger, calls, cleanUp, meter }: Surroundings,
): LockCalls<Schema> {
  const pool = new CallbackPool(driverOptions, settings.poolSize ?? DEFAULT_LOCK_POOL_SIZE, control);
  cleanUp.add(() => pool.close());
  const drizzle = new UserDrizzle(settings.schema ?? undefined, settings.casing ?? undefined);
  const locker = new Locker(
    {
      keyLines: new KeyLines(maxWaiting),
      gates,
      shortcut: new Shortcut(),
      connections: new Line(pool.size, maxWaiting),
      pool,
      drizzle,
    },
    { modes: new Map(Object.entries(settings.modes ?? {})), observe: observerOf(settings, meter, logger), logger },
  );
  cleanUp.add(() => locker.close());
  const rowLocks = new RowLocks(drizzle);
  const track = <Result>(call: () => Promise<Result>): Promise<Result> =>
    calls.track(async () => {
      meter.lockCalls += 1;
      try {
        return await call();
      } finally {
        meter.lockCalls -= 1;
      }
    });

  // The types of the user's tables and schema exist only for the caller.
  return {
    withLock: (keys: unknown, callback: Callback<unknown>, options: unknown) =>
      track(() => withLock(locker, keys, callback, options)),
    lockRows: (table: MySqlTable, ids: unknown, callback: RowsCallback<unknown>, options: unknown) =>
      track(() => lockRows(locker, rowLocks, table, { ids, callback, options })),
    once: (key: unknown, callback: Callback<unknown>, options: unknown) =>
      track(() => once(locker, key, callback, options)),
    transition: (machine: AnyMachine, id: unknown, event: string, context: unknown, options: unknown) =>
      track(() => transition(locker, rowLocks, machine, { id, event, context, options })),
  } as unknown as LockCalls<Schema>;
}

/** Every record passes through here. A listener that fails must not turn a commit into an error. */
function observerOf({ onRecord }: LockSettings<AnySchema>, meter: Meter, logger: Logger): (record: LockRecord) => void {
  const tell = async (record: LockRecord): Promise<unknown> => onRecord?.(record);
  return (record) => {
    meter.onLock(record);
    if (onRecord) tell(record).catch((error) => logger.error({}, `locks.onRecord failed: ${messageOf(error)}`));
  };
}
