import { busy } from "../domain/refusals.js";
import { CommitUnknown, isFailure } from "../mysql/failure.js";
import type { Pool } from "../mysql/pool.js";
import { lockShards, type ShardSet } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";
import { GatePass, type Gates } from "../redis/gates.js";
import { type Call, failCalls, unanswered } from "./call.js";
import type { InventoryContext } from "./context.js";
import { findStuckCalls } from "./find-stuck-calls.js";
import { batchLength } from "./lane.js";
import { Lanes, type Obstacle } from "./lanes.js";
import { learnOutcome } from "./learn-outcome.js";
import { Newcomers } from "./newcomers.js";
import { reportRound } from "./report-round.js";
import { ROUND_TIMEOUT_MS, Round, type Written } from "./round.js";
import { shardsOf } from "./round-queries.js";
import { settleCounter } from "./settle-counter.js";
import { splitCrowd } from "./split-crowd.js";

/** The longest that a round may keep other items waiting for one item's gate or rows. */
const BRIEF_WAIT_MS = 100;
/** A side lane waits for rows in slices, so that blocked items share a few connections, and free calls get a turn. */
const LONG_WAIT_MS = 250;
const MAX_CONNECTION_FAILURES = 3;

/** Plays rounds until every call is answered, and chooses what happens after one that did not commit. */
export class Rounds {
  private readonly lanes = new Lanes((calls, sideItemId) => this.serveFreeFirst(calls, sideItemId));
  private readonly newcomers = new Newcomers();

  constructor(
    private readonly context: InventoryContext,
    private readonly gates: Gates | null,
    private readonly routeAgain: (call: Call) => void,
  ) {}

  push(calls: readonly Call[]): void {
    for (const call of calls) this.lanes.push(call);
  }

  /** Answers those who would wait too long for a round, and returns the rest. */
  refuseOverload<C extends Call>(calls: readonly C[]): C[] {
    return calls.filter((call) => !this.lanes.refuseIfBehind(call));
  }

  /** Callers of a blocked item must not fill every place, so the latest gives way to a caller of other items. */
  makeRoomFor(skus: readonly string[]): void {
    const call = this.lanes.takeBlockedCall(skus);
    if (!call) return;
    call.answer(busy("The item is in use, and too many calls are waiting."));
    settleCounter(this.context.counter, [call]);
  }

  /** One locked row must not keep the item's other calls from ever being in a round that can commit. */
  private async serveFreeFirst(batch: readonly Call[], sideItemId: number | null): Promise<void> {
    const lane = sideItemId === null ? undefined : this.lanes.lockedLane(sideItemId);
    if (!lane || batch.length + lane.waiting.length < 2) return this.serve(batch, sideItemId);
    // Stuck calls keep their places, and can fill the batch. So those behind are looked at too, the newest first.
    const behind = unanswered(lane.waiting).sort((a, b) => a.stuckAt - b.stuckAt);
    const looked = [...unanswered(batch), ...behind.slice(0, batchLength(behind))];
    const stuck = await this.stuckAmong(looked, sideItemId);
    const now = performance.now();
    for (const call of stuck.keys()) call.stuckAt = now;
    const queued = new Set([...batch, ...lane.waiting]);
    const free = looked.filter((call) => !stuck.has(call) && queued.has(call));
    lane.remove(new Set(free));
    while (free.length > 0) await this.serve(free.splice(0, batchLength(free)), sideItemId);
    await this.serve(
      batch.filter((call) => stuck.has(call) || call.answered),
      sideItemId,
    );
  }

  private async serve(batch: readonly Call[], sideItemId: number | null): Promise<void> {
    const calls = unanswered(batch);
    const committed: Written[] = [];
    const rounds = (sideItemId === null ? splitCrowd(calls) : [calls]).map(async (some) => {
      try {
        if (some.length > 0) await this.play(some, sideItemId, committed);
      } catch (error) {
        await this.recover(some, error, sideItemId);
      }
    });
    // Answered apart, the halves' callers would come back apart, and batches would shrink.
    await Promise.all(rounds);
    for (const written of committed) this.deliver(written);
    const answered = batch.filter((call) => call.answered);
    settleCounter(this.context.counter, answered);
  }

  private async play(calls: readonly Call[], sideItemId: number | null, committed: Written[]): Promise<void> {
    const homes = shardsOf(calls);
    const mayWaitLong = sideItemId !== null && calls.some((call) => !call.oneAttempt);
    const rowWaitMs = mayWaitLong ? LONG_WAIT_MS : BRIEF_WAIT_MS;
    // A round holds other items' rows while it waits, so carts first wait for a blocked item alone.
    const mustLookFirst = sideItemId !== null && homes.size > 1 && this.lanes.isStillBlocked(sideItemId);
    if (mustLookFirst && !(await this.awaitRows(sideItemId, homes, rowWaitMs))) {
      return this.setAside(calls, [sideItemId], "rows");
    }

    const startedAt = performance.now();
    const gates = (await this.gates?.enter(homes, this.patienceAtGate(calls, sideItemId))) ?? null;
    if (gates !== null && !(gates instanceof GatePass)) {
      reportRound(this.context.observer, calls, startedAt, { kind: "gate_refused" });
      if (mustLookFirst) this.lanes.markFree(sideItemId);
      return this.setAside(calls, [gates], "gate");
    }

    // A guess meets a locked key only in its INSERT, whose wait has to be cut short by force.
    const guess = this.newcomers.areExpected(calls) && (sideItemId === null || !this.lanes.lockedLane(sideItemId));
    const control = sideItemId === null || guess ? this.context.pools.general : null;
    const round = new Round(calls, { pool: this.poolFor(sideItemId), gates, rowWaitMs, control, guess });
    const end = await round.play();
    this.newcomers.countRound(end.kind === "committed" ? end.written.newcomers : 0);
    reportRound(this.context.observer, calls, startedAt, end);
    for (const call of round.stale) this.routeAgain(call);

    switch (end.kind) {
      case "committed":
        if (sideItemId !== null) for (const itemId of homes.keys()) this.lanes.markFree(itemId);
        return void committed.push(end.written);
      case "commit_unknown":
        // Finding out can take seconds, for which the lane need not stand still.
        return void this.settleUnknown(end.written);
      case "blocked":
        if (mustLookFirst) this.lanes.markFree(sideItemId);
        return this.setAsideBlocked(round.calls, sideItemId);
      case "gate_lost":
        return this.retry(round.calls);
      case "failed":
        return this.recover(round.calls, end.error, sideItemId);
    }
  }

  private poolFor(sideItemId: number | null): Pool {
    return sideItemId === null ? this.context.pools.rounds : this.context.pools.sideRounds;
  }

  private patienceAtGate(calls: readonly Call[], sideItemId: number | null): (itemId: number) => boolean {
    const briefUntil = performance.now() + BRIEF_WAIT_MS;
    return (itemId) => {
      const held = calls.filter((call) => call.drawsOn(itemId));
      for (const call of held) call.turnAway();
      if (itemId === sideItemId) this.lanes.markBlocked([itemId], "gate");
      return held.some((call) => !call.answered) && (itemId === sideItemId || performance.now() < briefUntil);
    };
  }

  private async awaitRows(itemId: number, homes: ShardSet, waitMs: number): Promise<boolean> {
    const lock = lockShards(new Map([...homes].filter(([id]) => id === itemId)), waitMs);
    try {
      await transact(this.context.pools.sideRounds, { timeoutMs: ROUND_TIMEOUT_MS }, (session) => session.one(lock));
    } catch (error) {
      if (isFailure(error, "lock_wait")) return false;
      if (!(error instanceof CommitUnknown)) throw error;
    }
    return true;
  }

  private stuckAmong(calls: readonly Call[], sideItemId: number | null): Promise<Map<Call, number[]>> {
    return findStuckCalls(this.poolFor(sideItemId), calls).catch(() => new Map());
  }

  private async setAsideBlocked(calls: readonly Call[], sideItemId: number | null): Promise<void> {
    const all = [...shardsOf(calls).keys()];
    if (calls.length < 2 && all.length < 2) return this.setAside(calls, all, "rows");
    for (const call of calls) call.putBack();
    const stuck = await this.stuckAmong(calls, sideItemId);
    // The lock has gone, or is one that a read does not meet, such as a gap lock. Only parting the items frees the rest.
    if (stuck.size === 0) return this.setAside(calls, all, "rows");
    this.lanes.markBlocked(new Set([...stuck.values()].flat()), "rows");
    for (const call of stuck.keys()) call.turnAway();
    this.retry(calls);
  }

  private setAside(calls: readonly Call[], itemIds: readonly number[], obstacle: Obstacle): void {
    this.lanes.markBlocked(itemIds, obstacle);
    for (const call of calls) if (itemIds.some((itemId) => call.drawsOn(itemId))) call.turnAway();
    this.retry(calls);
  }

  private retry(calls: readonly Call[]): void {
    for (const call of calls) call.putBack();
    this.lanes.pushFront(unanswered(calls));
  }

  /** After a round that wrote nothing. */
  private async recover(calls: readonly Call[], error: unknown, sideItemId: number | null): Promise<void> {
    for (const call of calls) call.failures += 1;
    if (isFailure(error, "connection", "deadline", "overload")) {
      const lost = isFailure(error, "connection") ? calls.filter((c) => c.failures >= MAX_CONNECTION_FAILURES) : [];
      failCalls(lost, error);
      return this.retry(calls);
    }

    // A clash with another transaction is normally over by the next round.
    const isClash = isFailure(error, "deadlock", "duplicate");
    if (isClash && (calls.length === 1 || calls.every((call) => call.failures === 1))) return this.retry(calls);
    if (calls.length === 1) return failCalls(calls, error);

    // Halving finds the call that is at fault, and lets its neighbours through.
    for (const call of calls) call.putBack();
    const middle = Math.ceil(calls.length / 2);
    await this.serve(calls.slice(0, middle), sideItemId);
    await this.serve(calls.slice(middle), sideItemId);
  }

  private async settleUnknown(written: Written): Promise<void> {
    const calls = [...written.decision.answers.keys()];
    const outcome = await learnOutcome(this.context.pools.sideRounds, written);
    if (outcome === "committed") this.deliver(written);
    else if (outcome === "run_again") this.retry(calls);
    else failCalls(calls, new CommitUnknown());
    const answered = calls.filter((call) => call.answered);
    settleCounter(this.context.counter, answered);
  }

  private deliver({ decision: { books, answers } }: Written): void {
    settleCounter(this.context.counter, answers.keys(), books);
    for (const [call, answer] of answers) call.answer(answer);
    for (const { item, ranDry, complete, available } of books.stocks.values()) {
      if (ranDry && item.shards > 1 && !(complete && available === 0)) this.context.onShardRanDry(item);
    }
  }
}
