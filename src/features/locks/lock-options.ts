import { fields, flag, name, oneOf, wholeNumber } from "../../ledger/values.js";
import type { LockMode } from "../../platform/metrics/lock-record.js";
import type { Isolation } from "../../platform/mysql/user/callback-pool.js";

export const PROBE_WAIT_MS = 100;
const DAY_MS = 24 * 60 * 60 * 1000;
export const DEFAULT_KEEP_MS = 30 * DAY_MS;

export type LockOptions = {
  /** Groups calls in records, and picks their mode from the gateway's `locks.modes`. Use few names. */
  name?: string | null;
  /** How long the call may wait for the gate, a connection and the rows together. Default 3,000. */
  waitMs?: number | null;
  /** How long the callback may run once it has the lock. Default 10,000. */
  timeoutMs?: number | null;
  /** Whether processes queue in Redis before they ask MySQL. Default true. */
  gate?: boolean | null;
  /** Default "repeatable read". */
  isolation?: Isolation | null;
  /** "observe" takes no lock, and "probe" waits 100 ms at most. Default "enforce". */
  mode?: LockMode | null;
  /** How often the callback may run again after a deadlock. Default 0. */
  deadlockRetries?: number | null;
};

export type OnceOptions = LockOptions & {
  /** For how long the key and its result are kept. Default 30 days. */
  keepMs?: number | null;
};

export const lockMode = oneOf("observe", "probe", "enforce");

export const lockOptions = fields({
  name: name.nullish(),
  waitMs: wholeNumber(0, 30_000).nullish(),
  timeoutMs: wholeNumber(1, 3_600_000).nullish(),
  gate: flag.nullish(),
  isolation: oneOf("read committed", "repeatable read", "serializable").nullish(),
  mode: lockMode.nullish(),
  deadlockRetries: wholeNumber(0, 10).nullish(),
});

export const onceOptions = fields({ ...lockOptions.shape, keepMs: wholeNumber(1000, 3650 * DAY_MS).nullish() });
