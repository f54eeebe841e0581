import { z } from "zod";
import { fields } from "./inputs.js";
import { flag, name, wholeNumber } from "./values.js";

export const DEFAULT_TIMEOUT_MS = 10_000;
export const PROBE_WAIT_MS = 100;
const DAY_MS = 24 * 60 * 60 * 1000;
export const DEFAULT_KEEP_MS = 30 * DAY_MS;

export type LockMode = "observe" | "probe" | "enforce";
export type Isolation = "read committed" | "repeatable read" | "serializable";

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

export function oneOf<const Words extends readonly string[]>(...words: Words): z.ZodType<Words[number]> {
  return z.enum(words, `must be one of ${words.map((word) => `"${word}"`).join(", ")}`);
}

export function aFunction<Fn>(): z.ZodType<Fn> {
  return z.custom<Fn>((value) => typeof value === "function", "must be a function");
}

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

export type LockOutcome =
  | "committed"
  /** The callback threw an error of its own. */
  | "rolled_back"
  | "busy"
  | "timeout"
  | "deadlock"
  | "version_conflict"
  | "missing_rows"
  | "unavailable"
  | "outcome_unknown"
  | "invalid_request"
  | "internal";

/** What one attempt at a lock came to. It holds no key, so every field but the times can label a metric. */
export type LockRecord = {
  name: string;
  call: "withLock" | "lockRows" | "once" | "transition";
  mode: LockMode;
  outcome: LockOutcome;
  /** From the call until it had the lock, or gave up. */
  waitMs: number;
  /** From then until the transaction had ended. Null if it never had the lock. */
  holdMs: number | null;
  /** "refused": another process kept the gate for the whole wait. "lost": it was no longer ours before COMMIT. */
  gate: "unused" | "held" | "refused" | "lost";
};
