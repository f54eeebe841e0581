import { LRUCache } from "lru-cache";
import type { Ownership } from "../../engine/owners/owners.js";
import type { AnsweredCall, Observer, RoundReport } from "../../engine/ports.js";
import type { Answer } from "../../ledger/command.js";
import { StockgateError } from "../../ledger/errors.js";
import type { ItemSettings } from "../../ledger/item.js";
import { WriterFailure } from "../../ledger/writers.js";
import { ItemTallies } from "./item-tallies.js";
import type { LockMode, LockRecord } from "./lock-record.js";
import { type Subject, Tally } from "./tally.js";

/** Of categories, and of lock names in each mode. Those that come later share one name. */
export const MAX_NAMES = 50;
export const OTHER = "(other)";
const NO_CATEGORY = "(none)";
const MAX_ACTIVE_SKUS = 8;
const ACTIVE_MS = 60_000;

/** What the gateway can read off its parts at any moment. */
export type Levels = Ownership & {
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
export class Meter implements Observer {
  readonly startedAt = new Date().toISOString();
  /** A sample: the item of one purchase or grant in each round. Never for the metrics, which are open. */
  readonly activeSkus = new LRUCache<string, true>({ max: MAX_ACTIVE_SKUS, ttl: ACTIVE_MS, ttlResolution: 0 });
  readonly items = new ItemTallies();
  /** Those on the user's own data that are under way. */
  lockCalls = 0;
  /** Those that an HTTP service in front of the gateway has refused unread. */
  ordersShed = 0;
  private readonly categories = new Tallies({ kind: "item", mode: "enforce" });
  /** A rate cannot be taken from a series' first value, so this one is there from the start. */
  private readonly uncategorised = this.categories.of(NO_CATEGORY);
  private readonly locks: Record<LockMode, Tallies> = {
    observe: new Tallies({ kind: "lock", mode: "observe" }),
    probe: new Tallies({ kind: "lock", mode: "probe" }),
    enforce: new Tallies({ kind: "lock", mode: "enforce" }),
  };

  constructor(readonly levels: () => Levels) {}

  get tallies(): Tally[] {
    return [this.categories, ...Object.values(this.locks)].flatMap(({ byName }) => [...byName.values()]);
  }

  onAnswer({ command, claims, hasBorrowed }: AnsweredCall, outcome: Answer | StockgateError, elapsedMs: number): void {
    const tally = this.tallyOf(claims[0]?.item);
    const code = codeOf(outcome);
    tally.countAnswer(command.kind, code, elapsedMs);
    if (!this.items.isEmpty)
      for (const { item } of claims) this.items.find(item.sku)?.countAnswer(command.kind, code, elapsedMs);
    if (outcome instanceof StockgateError || !outcome.ok) return;
    if (hasBorrowed) tally.borrows += 1;
    if ("moved" in outcome) tally.rebalances += Math.sign(outcome.moved);
    else if (command.kind === "expire" && "reservation" in outcome && !outcome.replayed) {
      const { updatedAt, expiresAt } = outcome.reservation;
      tally.expiryLagMs.add(Date.parse(updatedAt) - Date.parse(expiresAt ?? updatedAt));
    }
  }

  onRound({ calls, end, waitMs, holdMs }: RoundReport): void {
    if (!this.items.isEmpty) this.items.forgetUnwatched();
    const tallies = new Set<Tally>();
    for (const { claims } of calls) for (const { item } of claims) tallies.add(this.tallyOf(item));
    for (const tally of tallies) {
      tally.countLocking(waitMs, holdMs);
      if (end === "committed") tally.roundSize.add(calls.length);
      else if (end === "gate_refused") tally.gateRefusals += 1;
      else if (end === "gate_lost") tally.gateLosses += 1;
      else if (end === "deadlock") tally.deadlocks += 1;
    }
    const sample = calls[Math.floor(Math.random() * calls.length)];
    const isDemand = sample?.command.kind === "reserve" || sample?.command.kind === "grant";
    if (isDemand && sample.claims[0]) this.activeSkus.set(sample.claims[0].item.sku, true);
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

/** By gateway, for the HTTP service, which is given nothing else. */
export const meters = new WeakMap<object, Meter>();

function codeOf(outcome: Answer | StockgateError): string {
  if (outcome instanceof WriterFailure) return "writer_failed";
  if (outcome instanceof StockgateError || !outcome.ok) return outcome.code;
  return "replayed" in outcome && outcome.replayed ? "replayed" : "ok";
}
