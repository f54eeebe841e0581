import type { MySqlTable } from "drizzle-orm/mysql-core";
import type { Gates } from "../engine/gates.js";
import { CALLS_PER_SLOT, CallbackSlots } from "../features/locks/callback-slots.js";
import { lockRows, type RowsCallback } from "../features/locks/lock-rows.js";
import { Locker } from "../features/locks/locker.js";
import { once } from "../features/locks/once.js";
import { RowLocks } from "../features/locks/row-locks.js";
import { Shortcut } from "../features/locks/shortcut.js";
import { type AnyMachine, transition } from "../features/locks/transition.js";
import { withLock } from "../features/locks/with-lock.js";
import { messageOf } from "../ledger/errors.js";
import type { CleanUp } from "../platform/clean-up.js";
import type { Logger } from "../platform/logger.js";
import type { LockRecord } from "../platform/metrics/lock-record.js";
import type { Meter } from "../platform/metrics/meter.js";
import type { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { CallbackPool } from "../platform/mysql/user/callback-pool.js";
import type { Callback } from "../platform/mysql/user/run-callback.js";
import { readThrown } from "../platform/mysql/user/thrown.js";
import type { AnySchema, UserDrizzle } from "../platform/mysql/user/user-drizzle.js";
import { ownArguments } from "../platform/operations/wire.js";
import { KeyMutexes } from "../platform/semaphore.js";
import { currentCall, outcomeOfAnswer, traceCall } from "../platform/tracing/call-span.js";
import { isTracing } from "../platform/tracing/registry.js";
import type { InFlight } from "./in-flight.js";
import type { LockCalls } from "./lock-calls.js";
import { DEFAULT_LOCK_POOL_SIZE, type LockSettings } from "./options.js";

type Surroundings = {
  control: ConnectionPool;
  gates: Gates;
  drizzle: UserDrizzle;
  maxWaiting: number;
  logger: Logger;
  calls: InFlight;
  cleanUp: CleanUp;
  meter: Meter;
};

/** Wires the locks on the user's own data. Their pool opens no connection before its first use. */
export function startLocks<Schema extends AnySchema>(
  settings: LockSettings<AnySchema>,
  { control, gates, drizzle, maxWaiting, logger, calls, cleanUp, meter }: Surroundings,
): LockCalls<Schema> {
  const slotCount = settings.poolSize ?? DEFAULT_LOCK_POOL_SIZE;
  const pool = new CallbackPool(slotCount * CALLS_PER_SLOT, control);
  cleanUp.add(() => pool.close());
  const locker = new Locker(
    {
      keyMutexes: new KeyMutexes(maxWaiting),
      gates,
      shortcut: new Shortcut(),
      slots: new CallbackSlots(slotCount, maxWaiting),
      pool,
      drizzle,
    },
    { modes: new Map(Object.entries(settings.modes ?? {})), observe: observerOf(settings, meter, logger), logger },
  );
  cleanUp.add(() => locker.close());
  const rowLocks = new RowLocks(drizzle);
  const tracked =
    <Args extends unknown[]>(
      name: string,
      call: (...args: Args) => Promise<unknown>,
      outcomeOf?: typeof outcomeOfAnswer,
    ) =>
    (...given: unknown[]): Promise<unknown> => {
      const work = async (): Promise<unknown> => {
        meter.lockCalls += 1;
        try {
          return await call(...(ownArguments(name, call.length, given) as Args));
        } finally {
          meter.lockCalls -= 1;
        }
      };
      return isTracing() ? traceCall(name, (follow) => calls.track(() => follow(work)), outcomeOf) : calls.track(work);
    };

  // The types of the user's tables and schema exist only for the caller.
  return {
    withLock: tracked("withLock", (keys: unknown, callback: Callback<unknown>, options: unknown) =>
      withLock(locker, keys, callback, options),
    ),
    lockRows: tracked(
      "lockRows",
      (table: MySqlTable, ids: unknown, callback: RowsCallback<unknown>, options: unknown) =>
        lockRows(locker, rowLocks, table, { ids, callback, options }),
    ),
    once: tracked(
      "once",
      (key: unknown, callback: Callback<unknown>, options: unknown) => once(locker, key, callback, options),
      outcomeOfAnswer,
    ),
    transition: tracked(
      "transition",
      (machine: AnyMachine, id: unknown, event: string, context: unknown, options: unknown) =>
        transition(locker, rowLocks, machine, { id, event, context, options }),
      outcomeOfAnswer,
    ),
  } as unknown as LockCalls<Schema>;
}

/** Every record passes through here. A listener that fails must not turn a commit into an error. */
function observerOf({ onRecord }: LockSettings<AnySchema>, meter: Meter, logger: Logger): (record: LockRecord) => void {
  const tell = async (record: LockRecord): Promise<unknown> => onRecord?.(record);
  const report = (error: unknown): void => {
    const message = readThrown(error, (value) => String(messageOf(value))) ?? "it threw a value that cannot be read";
    logger.error({}, `locks.onRecord failed: ${message}`);
  };
  return (record) => {
    meter.onLock(record);
    currentCall()?.onLock(record);
    if (onRecord) tell(record).catch(report);
  };
}
