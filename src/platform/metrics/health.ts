import type { LockMode } from "./lock-record.js";

export const SLOW_WAIT_MS = 50;
/** With fewer attempts than this in its mode, a lock is not judged. */
export const MIN_SAMPLE = 1000;

/** Each figure must stay under its limit. ops/alerts.yml has the same ones. */
export const HEALTH_LIMITS = { timeouts: 0.0005, versionConflicts: 0.0001, meanHoldMs: 50, slowWaits: 0.001 };

export type HealthLine = keyof typeof HEALTH_LIMITS;

/** `value` is a share of 1, or milliseconds for `meanHoldMs`. Both it and `ok` are null with nothing to measure. */
export type Health = Record<HealthLine, { value: number | null; limit: number; ok: boolean | null }>;

export type Totals = Record<
  "calls" | "timeouts" | "versionConflicts" | "waits" | "slowWaits" | "holds" | "holdMs",
  number
>;

export type NextStage = {
  mode: LockMode;
  verdict: "ready" | "not_ready" | "too_few_attempts";
  attempts: number;
  minAttempts: number;
  /** The lines that count for this stage and are crossed. */
  crossed: HealthLine[];
};

/** Without a lock nobody waits for one, and version conflicts are what it is there to cure. */
const STAGES: Partial<Record<LockMode, { next: LockMode; lines: HealthLine[] }>> = {
  observe: { next: "probe", lines: ["timeouts", "meanHoldMs"] },
  probe: { next: "enforce", lines: ["timeouts", "versionConflicts", "meanHoldMs", "slowWaits"] },
};

export function healthOf(totals: Totals): Health {
  const judge = (line: HealthLine, part: number, whole: number): Health[HealthLine] => {
    const [value, limit] = [whole === 0 ? null : part / whole, HEALTH_LIMITS[line]];
    return { value, limit, ok: value === null ? null : value < limit };
  };
  return {
    timeouts: judge("timeouts", totals.timeouts, totals.calls),
    versionConflicts: judge("versionConflicts", totals.versionConflicts, totals.calls),
    meanHoldMs: judge("meanHoldMs", totals.holdMs, totals.holds),
    slowWaits: judge("slowWaits", totals.slowWaits, totals.waits),
  };
}

/** Null for a lock that is enforced already. */
export function nextStageOf(mode: LockMode, totals: Totals): NextStage | null {
  const stage = STAGES[mode];
  if (!stage) return null;
  const health = healthOf(totals);
  // A lock that nobody ever got has no hold time, and is no more ready for that.
  const crossed = stage.lines.filter((line) => health[line].ok !== true);
  const judged = crossed.length === 0 ? "ready" : "not_ready";
  const verdict = totals.calls < MIN_SAMPLE ? "too_few_attempts" : judged;
  return { mode: stage.next, verdict, attempts: totals.calls, minAttempts: MIN_SAMPLE, crossed };
}
