import type { Answer, Command, Rules } from "../ledger/command.js";
import { needsAllShards } from "../ledger/command.js";
import { StockgateError } from "../ledger/errors.js";
import { toStockgateError } from "../ledger/failure.js";
import { type Fence, mayDecide, ownerWentSilent } from "../ledger/fence.js";
import { type Claim, type ItemSettings, isSoldWhole, type ShardSet } from "../ledger/item.js";
import { busy, overloaded } from "../ledger/refusals.js";
import type { Items } from "../ledger/routing.js";
import { route } from "../ledger/routing.js";
import { weightOf } from "../ledger/writers.js";
import { MAX_BATCH_WEIGHT } from "./batcher.js";
import type { Deadline, Deadlines } from "./deadlines.js";
import type { Follower, Turns } from "./ports.js";
import { DOUBT_WAIT_MS } from "./timings.js";

/** `waitMs: 0` asks for one attempt, which still has to reach the front of its lane. */
const ONE_ATTEMPT_MS = 1000;
/** A shorter backlog is too long only for callers who are in a hurry. */
const OVERLOAD_FROM_MS = 1000;
const NOTHING: readonly never[] = [];

export type Settle = (outcome: Answer | StockgateError, call: Call) => void;

/** A command on its way to an answer, with its deadline. It is answered exactly once. */
export class Call {
  private state: "waiting" | "taken" | "answered" = "waiting";
  private routedClaims: readonly Claim[] = NOTHING;
  private lenders: readonly number[] = NOTHING;
  private claimsWeight = 0;
  private leastWeight = 1;
  private counted = false;
  private isCovered = false;
  private overdue = false;
  private travelled: boolean;
  private deadline: Deadline;
  readonly startedAt: number;
  /** These two are set only under tracing. */
  follower: Follower | undefined;
  turns: Turns | undefined;

  constructor(
    private asked: Command,
    readonly rules: Rules,
    private waitMs: number,
    private readonly deadlines: Deadlines,
    private readonly settle: Settle,
    private fenced: Fence | null = null,
  ) {
    this.startedAt = deadlines.clock.now();
    this.travelled = fenced !== null;
    this.deadline = deadlines.join(this, waitMs || ONE_ATTEMPT_MS, this.startedAt);
  }

  get command(): Command {
    return this.asked;
  }

  /** Set on another gateway's call, and on one of ours that an owner has left unanswered. */
  get fence(): Fence | null {
    return this.fenced;
  }

  /** A call is forwarded once at most. */
  get hasTravelled(): boolean {
    return this.travelled;
  }

  get answered(): boolean {
    return this.state === "answered";
  }

  get undecided(): boolean {
    return this.state === "waiting";
  }

  get oneAttempt(): boolean {
    return this.waitMs === 0;
  }

  get claims(): readonly Claim[] {
    return this.routedClaims;
  }

  get weight(): number {
    return Math.max(this.leastWeight, this.claimsWeight + weightOf(this.asked.write));
  }

  get hasBorrowed(): boolean {
    return this.lenders.length > 0;
  }

  /** Whether passing it, or letting it pass, is expected to change nobody's answer. */
  get inAnyOrder(): boolean {
    if (this.hasBorrowed || this.claims.some(({ item }) => isSoldWhole(item))) return false;
    return this.isCovered || this.rules.inAnyOrder === true;
  }

  /** Works out its claims, or answers it if an item is unknown. Returns whether it goes on. */
  route(items: Items): boolean {
    const claims = route(this.command, items);
    if (Array.isArray(claims)) {
      this.routedClaims = claims;
      // An item that a buyer may not take adds little to a round's writes.
      const weightPerChoice = this.rules.traffic === "purchases" ? 1 / 8 : 1;
      this.claimsWeight = claims.reduce((sum, { units }) => sum + (units > 0 ? 1 : weightPerChoice), 0);
    } else this.answer(claims);
    return !this.answered;
  }

  /** Its reservation has other lines now. It must be routed again. */
  replaceCommand(command: Command): void {
    this.asked = command;
  }

  /** From now on no batch has more than so many of its kind. */
  limitRoundTo(calls: number): void {
    this.leastWeight = Math.max(this.leastWeight, Math.floor(MAX_BATCH_WEIGHT / calls));
  }

  addTurns(later: Turns): void {
    const { count = 0, waitMs = 0, holdMs = 0 } = this.turns ?? {};
    this.turns = {
      round: later.round,
      count: count + later.count,
      waitMs: waitMs + later.waitMs,
      holdMs: holdMs + later.holdMs,
    };
  }

  claimsItem(itemId: number): boolean {
    return this.claims.some(({ item }) => item.id === itemId);
  }

  needsAllShardsOf(item: ItemSettings): boolean {
    return needsAllShards(this, item) || this.lenders.includes(item.id);
  }

  /** Its home shard of these items was short. */
  borrowFrom(itemIds: readonly number[]): void {
    this.lenders = [...this.lenders, ...itemIds];
  }

  /** Whether the counter has been lowered by its claims, and is still owed them. */
  get isCounted(): boolean {
    return this.counted;
  }

  /** `isCovered` if the counter had enough for all its claims, after those of the calls before it. */
  markCounted(isCounted: boolean, isCovered: boolean): void {
    this.counted = isCounted;
    this.isCovered = isCovered;
  }

  /** The claims to give back to the counter. They are handed out once. */
  takeCounted(): readonly Claim[] {
    const claims = this.counted ? this.claims : NOTHING;
    this.counted = false;
    return claims;
  }

  /** For an owner to go by. 0 stays one attempt. */
  waitLeftMs(now: number): number {
    return this.waitMs && Math.max(1, Math.ceil(this.startedAt + this.waitMs - now));
  }

  /** An owner has the call, so its deadline may no longer answer it. */
  leave(): void {
    this.travelled = true;
    // The owner gives its units back. Done here, that could come after a repair of the counter, and undo it.
    this.counted = false;
    this.take();
  }

  /** With a fence, the owner has said nothing and may have run it. Then only a round can answer, and gets new time to. */
  comeBack(fence: Fence | null): void {
    this.fenced = fence;
    if (!fence) return;
    this.deadline.leave();
    [this.waitMs, this.overdue] = [DOUBT_WAIT_MS, false];
    this.deadline = this.deadlines.join(this, DOUBT_WAIT_MS, this.deadlines.clock.now());
  }

  /** `now` is the database's clock, under the row locks. */
  refuseOutsideFence(now: string): void {
    if (this.fenced && !mayDecide(this.fenced, now)) this.answer(busy("The call came too late."));
  }

  /** A round has decided this call, so its deadline may no longer answer it. */
  take(): void {
    if (this.state === "waiting") this.state = "taken";
  }

  /** The call waits again. Only for one that is known to have written nothing. */
  putBack(): void {
    if (this.answered) return;
    this.state = "waiting";
    if (this.overdue) this.answer(busy("The wait for the item ran out."));
  }

  /** Somebody else has the gate or the rows. */
  turnAway(): void {
    if (this.oneAttempt) this.answer(busy("The item is in use, and waitMs is 0."));
  }

  /**
   * A buyer hears of overload at once, and not after a wait that was hopeless. Other calls wait their turn.
   * Half of `waitMs`, since the backlog is an estimate. Returns whether the call was refused.
   */
  refuseIfBehind(backlogMs: number, itemIsLocked: boolean): boolean {
    if (backlogMs <= (this.waitMs || ONE_ATTEMPT_MS) / 2 || this.rules.traffic !== "purchases") return false;
    if (this.fenced?.side === "sender") return false;
    const isOverload = backlogMs > OVERLOAD_FROM_MS && !itemIsLocked;
    this.answer(isOverload ? overloaded(Math.ceil(backlogMs)) : busy("More calls are waiting than waitMs allows for."));
    return true;
  }

  answer(outcome: Answer | StockgateError): void {
    if (this.answered) return;
    const error = outcome instanceof StockgateError ? outcome : undefined;
    const isInDoubt = this.fenced?.side === "sender" && (this.undecided || error) && error?.code !== "outcome_unknown";
    this.state = "answered";
    this.deadline.leave();
    this.settle(isInDoubt ? ownerWentSilent(error) : outcome, this);
  }

  onDeadline(deadline: Deadline): void {
    if (deadline !== this.deadline) return;
    this.overdue = true;
    if (this.state === "waiting") this.putBack();
  }
}

export function unanswered(calls: readonly Call[]): Call[] {
  return calls.filter((call) => !call.answered);
}

/** The calls' home shards, and every shard of the items that they borrow from or change as a whole. */
export function shardsOf(calls: readonly Call[]): ShardSet {
  const wanted = new Map<number, Set<number>>();
  for (const call of calls) {
    for (const { item, homeShard } of call.claims) {
      if (!wanted.has(item.id)) wanted.set(item.id, new Set());
      const shards = (wanted.get(item.id) as Set<number>).add(homeShard);
      if (shards.size < item.shards && call.needsAllShardsOf(item)) {
        for (let shard = 0; shard < item.shards; shard++) shards.add(shard);
      }
    }
  }
  return wanted;
}

/** Only for calls that no round has: failing one that is being committed would be a lie. */
export function failCalls(calls: readonly Call[], error: unknown): void {
  if (calls.length === 0) return;
  const failure = toStockgateError(error);
  for (const call of calls) call.answer(failure);
}

/** For a fault in Stockgate itself, after which any of the calls may be in a round. */
export function failUndecided(calls: readonly Call[], error: unknown): void {
  failCalls(
    calls.filter((call) => call.undecided),
    error,
  );
}
