import { LRUCache } from "lru-cache";
import type { Answer, Command } from "../domain/commands.js";
import { StockgateError } from "../domain/errors.js";
import type { LockMode, LockRecord } from "../domain/lock-options.js";
import type { InventoryObserver, RoundReport } from "../domain/observer.js";
import type { ItemSettings } from "../domain/records.js";
import { type Subject, Tally } from "./tally.js";

/** Of categories, and of lock names in each mode. Those that come later share one name. */
export const MAX_NAMES = 50;
export const OTHER = "(other)";
const NO_CATEGORY = "(none)";
const MAX_ACTIVE_SKUS = 8;
const ACTIVE_MS = 60_000;

/** What the gateway can read off its parts at any moment. */
export type Levels = {
  /** Calls that have no answer yet. */
  queues: Record<"purchases" | "changes" | "expiries" | "locks", number>;
  /** Null without Redis. */
  breaker: { open: boolean; trips: number } | null;
};

/** The tallies of one kind and mode, by name. */
class Tallies {
  readonly byName = new Map<string, Tally>();

  constructor(private readonly subject: Omit<Subject, "name">) {}

  of(name: string): Tally {
    const known = this.byName.get(name);
    if (known) return known;
    if (this.byName.size >= MAX_NAMES && name !== OTHER) return this.of(OTHER);
    const tally = new Tally({ ...this.subject, name });
    this.byName.set(name, tally);
    return tally;
  }
}

/** Counts what one gateway does. */
export class Meter implements InventoryObserver {
  readonly startedAt = new Date().toISOString();
  /** A sample: the item of one purchase in each round. Never for the metrics, which are open. */
  readonly activeSkus = new LRUCache<string, true>({ max: MAX_ACTIVE_SKUS, ttl: ACTIVE_MS, ttlResolution: 0 });
  /** Those on the user's own data that are under way. */
  lockCalls = 0;
  private readonly categories = new Tallies({ kind: "item", mode: "enforce" });
  /** A rate cannot be taken from a series' first value, so this one is there from the start. */
  private readonly uncategorised = this.categories.of(NO_CATEGORY);
  private readonly locks: Record<LockMode, Tallies> = {
    observe: new Tallies({ kind: "lock", mode: "observe" }),
    probe: new Tallies({ kind: "lock", mode: "probe" }),
    enforce: new Tallies({ kind: "lock", mode: "enforce" }),
  };
  private readonly countedErrors = new WeakSet<object>();

  constructor(readonly levels: () => Levels) {}

  get tallies(): Tally[] {
    return [this.categories, ...Object.values(this.locks)].flatMap(({ byName }) => [...byName.values()]);
  }

  onAnswer(...[{ command, draws, borrowsFrom }, outcome, elapsedMs]: Parameters<InventoryObserver["onAnswer"]>): void {
    const tally = this.countCall(command.kind, draws[0]?.item, outcome, elapsedMs);
    if (outcome instanceof StockgateError) return void this.countedErrors.add(outcome);
    if (!outcome.ok) return;
    if (borrowsFrom.length > 0) tally.borrows += 1;
    if ("moved" in outcome) tally.rebalances += Math.sign(outcome.moved);
    else if (command.kind === "expire" && "reservation" in outcome && !outcome.replayed) {
      const { updatedAt, expiresAt } = outcome.reservation;
      tally.expiryLagMs.add(Date.parse(updatedAt) - Date.parse(expiresAt ?? updatedAt));
    }
  }

  /** Whether `onAnswer` has seen this error. */
  hasCounted(error: unknown): boolean {
    return error instanceof StockgateError && this.countedErrors.has(error);
  }

  countCall(
    call: Command["kind"],
    item: ItemSettings | undefined,
    outcome: Answer | StockgateError,
    elapsedMs: number,
  ): Tally {
    const tally = this.tallyOf(item);
    tally.countOutcome(call, codeOf(outcome));
    if (call === "reserve") tally.reserveMs.add(elapsedMs);
    return tally;
  }

  onRound({ calls, end, waitMs, holdMs }: RoundReport): void {
    const tallies = new Set<Tally>();
    for (const { draws } of calls) for (const { item } of draws) tallies.add(this.tallyOf(item));
    for (const tally of tallies) {
      tally.countLocking(waitMs, holdMs);
      if (end === "committed") tally.roundSize.add(calls.length);
      else if (end === "gate_refused") tally.gateRefusals += 1;
      else if (end === "gate_lost") tally.gateLosses += 1;
      else if (end === "deadlock") tally.deadlocks += 1;
    }
    const drawn = calls[Math.floor(Math.random() * calls.length)];
    if (drawn?.command.kind === "reserve" && drawn.draws[0]) this.activeSkus.set(drawn.draws[0].item.sku, true);
  }

  /** With Redis away there is no counter to repair. */
  onCounterWrong(item: ItemSettings): void {
    if (this.levels().breaker?.open === false) this.tallyOf(item).counterRepairs += 1;
  }

  onLock({ name, mode, call, outcome, waitMs, holdMs, gate }: LockRecord): void {
    const tally = this.locks[mode].of(name);
    tally.countOutcome(call, outcome);
    tally.countLocking(waitMs, holdMs);
    if (gate === "refused") tally.gateRefusals += 1;
    else if (gate === "lost") tally.gateLosses += 1;
  }

  private tallyOf(item: ItemSettings | undefined): Tally {
    return item?.category ? this.categories.of(item.category) : this.uncategorised;
  }
}

function codeOf(outcome: Answer | StockgateError): string {
  if (outcome instanceof StockgateError || !outcome.ok) return outcome.code;
  return "replayed" in outcome && outcome.replayed ? "replayed" : "ok";
}
