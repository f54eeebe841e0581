export type LockMode = "observe" | "probe" | "enforce";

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
