import { SLOW_WAIT_MS, type Totals } from "./health.js";
import { Histogram } from "./histogram.js";
import type { LockMode } from "./lock-record.js";

export const RECENT_MS = 300_000;
const MARK_EVERY_MS = 10_000;
const ROUND_SIZES = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000];

/** `name` is an item category or a lock name. Items are always `enforce`. */
export type Subject = { kind: "item" | "lock"; name: string; mode: LockMode };

/** All that is counted for one item category, or for one lock in one mode. */
export class Tally {
  /** By call, and then by code. */
  readonly outcomes = new Map<string, Map<string, { count: number }>>();
  readonly waitMs = new Histogram();
  readonly holdMs = new Histogram();
  readonly reserveMs = new Histogram();
  readonly expiryLagMs = new Histogram();
  readonly roundSize = new Histogram(ROUND_SIZES);
  calls = 0;
  timeouts = 0;
  versionConflicts = 0;
  deadlocks = 0;
  gateRefusals = 0;
  gateLosses = 0;
  counterRepairs = 0;
  borrows = 0;
  rebalances = 0;
  private marks: { at: number; totals: Totals }[] = [];
  private nextMarkAt = 0;

  constructor(readonly subject: Subject) {}

  get totals(): Totals {
    const { calls, timeouts, versionConflicts, waitMs, holdMs } = this;
    const waits = { waits: waitMs.count, slowWaits: waitMs.countOver(SLOW_WAIT_MS) };
    return { calls, timeouts, versionConflicts, ...waits, holds: holdMs.count, holdMs: holdMs.sum };
  }

  /** What the last `RECENT_MS` have added. */
  get recentTotals(): Totals {
    const { totals } = this;
    const before = this.recentMarks(performance.now())[0]?.totals ?? totals;
    const fields = Object.keys(totals) as (keyof Totals)[];
    return Object.fromEntries(fields.map((field) => [field, totals[field] - before[field]])) as Totals;
  }

  countOutcome(call: string, code: string): void {
    this.mark();
    let byCode = this.outcomes.get(call);
    if (!byCode) {
      byCode = new Map();
      this.outcomes.set(call, byCode);
    }
    const counted = byCode.get(code);
    if (counted) counted.count += 1;
    else byCode.set(code, { count: 1 });
    this.calls += 1;
    if (code === "busy" || code === "timeout") this.timeouts += 1;
    else if (code === "version_conflict") this.versionConflicts += 1;
    else if (code === "deadlock") this.deadlocks += 1;
  }

  countAnswer(call: string, code: string, elapsedMs: number): void {
    this.countOutcome(call, code);
    if (call === "reserve") this.reserveMs.add(elapsedMs);
  }

  countLocking(waitMs: number, holdMs: number | null): void {
    this.mark();
    this.waitMs.add(waitMs);
    if (holdMs !== null) this.holdMs.add(holdMs);
  }

  /** Notes the totals now and then, before they grow, so that an idle gateway needs no timer. */
  private mark(): void {
    const now = performance.now();
    if (now < this.nextMarkAt) return;
    this.nextMarkAt = now + MARK_EVERY_MS;
    this.marks = [...this.recentMarks(now), { at: now, totals: this.totals }];
  }

  private recentMarks(now: number): { at: number; totals: Totals }[] {
    return this.marks.filter(({ at }) => at >= now - RECENT_MS);
  }
}
