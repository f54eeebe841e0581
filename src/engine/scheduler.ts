import { groupBy } from "../ledger/group-by.js";
import type { Busy } from "../ledger/refusals.js";
import { busy } from "../ledger/refusals.js";
import type { ItemRef } from "../ledger/routing.js";
import { Batcher, type Cutter } from "./batcher.js";
import { BlockedLane } from "./blocked-lane.js";
import { type Call, failUndecided, unanswered } from "./call.js";
import type { Obstacle } from "./round-player.js";
import { RoundPlayer } from "./round-player.js";
import type { Services } from "./services.js";
import { cutShared, serveAlone, serveShared, shouldGather } from "./shared-lane.js";

/** A call that has been let in is refused only for a backlog half as long again as would have kept it out. */
const TRIM_SHARE = 2 / 3;
const LEAST_STAY_AWAY_MS = 1000;
const PACE_KEEPS_MS = 500;
const GATHER_MS = 20;
/** A call with more claims than this fills a round with few others. */
const BULKY_WEIGHT = 50;
const BULKY_KEEPS_MS = 2000;

/**
 * Chooses each call's lane. All items share one, so that a round spans them. An item that somebody else is holding up
 * gets a lane of its own, where its calls can wait without stalling the rest. The items of very large carts and of
 * failing writers share another, so that other items do not queue behind those.
 */
export class Scheduler {
  readonly player: RoundPlayer;
  private readonly shared: Batcher<Call>;
  private readonly bulky: Batcher<Call>;
  /** Until when each item keeps to the bulky lane, soonest first. */
  private readonly bulkyUntil = new Map<number, number>();
  private readonly blocked = new Map<number, BlockedLane>();
  private isGathering = false;
  private pace = { msPerEntry: 0, until: 0 };

  constructor(
    private readonly services: Services,
    passesGates: boolean,
    private readonly intake: Batcher<Call>,
    /** For the buyers' scheduler, the one that serves payments and all other changes. */
    private readonly changes?: Scheduler,
  ) {
    this.player = new RoundPlayer(services, passesGates, this, intake);
    this.shared = this.openQueue((calls) => this.serveFreeItems(calls), cutShared);
    this.bulky = this.openQueue((calls) => serveShared(this.player, calls, false));
  }

  push(calls: Iterable<Call>): void {
    for (const call of calls) {
      const lane = this.blockedLaneFor(call);
      if (lane?.isCrowded) call.turnAway();
      if (call.weight > BULKY_WEIGHT) this.markBulky(call);
      (lane?.queue ?? this.freeQueueFor(call)).push(call);
    }
  }

  /** For calls that have had their turn and written nothing. They go before those that came later. */
  pushBack(calls: readonly Call[]): void {
    for (const call of calls) call.putBack();
    for (const [queue, some] of groupBy(unanswered(calls), (call) => this.queueFor(call))) queue.pushFront(some);
  }

  /** Refuses a buyer whose turn would come too late, and says whether it has. */
  refuseIfBehind(call: Call, share = 1): boolean {
    const lane = this.blockedLaneFor(call);
    const queue = lane?.queue ?? this.freeQueueFor(call);
    if (queue.waiting.length === 0) return false;
    const backlogMs = queue.waiting.length * (queue === this.bulky ? queue.msPerEntry : this.paceAfter(queue));
    return call.refuseIfBehind(backlogMs * share, lane?.hasLockedRows ?? false);
  }

  /** Staying away helps only if the cause is load, and not a lock. */
  refusalWhenFull(): Busy {
    const refusal = busy("Too many calls are waiting.");
    for (const lane of this.blocked.values()) if (lane.isCrowded) return refusal;
    const backlogMs = this.shared.waiting.length * this.shared.msPerEntry;
    return { ...refusal, retryAfterMs: Math.max(LEAST_STAY_AWAY_MS, Math.ceil(backlogMs)) };
  }

  /** Callers of a blocked item must not fill every place, so the latest gives way to a caller of other items. */
  makeRoomFor(refs: ReadonlySet<ItemRef>): void {
    for (const lane of this.blocked.values()) {
      const call = lane.takeLatestUnless(refs);
      call?.answer(busy("The item is in use, and too many calls are waiting."));
      if (call) break;
    }
  }

  markBlocked(itemIds: Iterable<number>, obstacle: Obstacle): void {
    for (const [itemId, lane] of this.blocked) if (!lane.isInUse) this.blocked.delete(itemId);
    for (const itemId of itemIds) {
      const lane = this.blocked.get(itemId) ?? new BlockedLane(this.services, this, itemId);
      this.blocked.set(itemId, lane);
      lane.markBlocked(obstacle);
    }
  }

  markFree(itemIds: Iterable<number>): void {
    for (const itemId of itemIds) this.blocked.get(itemId)?.markFree();
  }

  /** A lane's queue. `serve` gets only the calls that still belong in it. */
  openQueue(serve: (calls: Call[]) => Promise<void>, cutter?: Cutter<Call>): Batcher<Call> {
    const serveOwn = (batch: Call[]): Promise<void> => {
      // An item may have been set aside, or taken back, since these calls were queued.
      const byQueue = groupBy(unanswered(batch), (call) => this.queueFor(call) === queue);
      this.push(byQueue.get(false) ?? []);
      // Those who came before the lane's pace was known.
      for (
        let last = queue.waiting.at(-1);
        last && this.refuseIfBehind(last, TRIM_SHARE);
        last = queue.waiting.at(-1)
      ) {
        queue.takeLast();
      }
      return serve(byQueue.get(true) ?? []);
    };
    const queue: Batcher<Call> = new Batcher(this.services.clock, serveOwn, failUndecided, cutter);
    return queue;
  }

  private async serveFreeItems(calls: Call[]): Promise<void> {
    if (this.shared.running.length > 1) return serveShared(this.player, calls, false);
    const changes = this.changes?.shared;
    this.isGathering = changes !== undefined && !this.isGathering && shouldGather(calls, changes);
    if (!this.isGathering) return serveAlone(this.services, this.player, calls, this.shared);
    await changes?.pause(GATHER_MS);
    // Those who were just answered have yet to pass the counter.
    await this.services.clock.nextTurn();
    if (!this.intake.idle) await this.intake.pause(GATHER_MS);
    this.shared.pushFront(calls);
  }

  /** A crowd that has just changed lanes moves at the pace that it had in the last. */
  private paceAfter({ msPerEntry }: Batcher<Call>): number {
    const now = this.services.clock.now();
    if (msPerEntry > 0) this.pace = { msPerEntry, until: now + PACE_KEEPS_MS };
    return now < this.pace.until ? this.pace.msPerEntry : 0;
  }

  private queueFor(call: Call): Batcher<Call> {
    return this.blockedLaneFor(call)?.queue ?? this.freeQueueFor(call);
  }

  private freeQueueFor({ claims, weight }: Call): Batcher<Call> {
    if (weight > BULKY_WEIGHT) return this.bulky;
    if (this.bulkyUntil.size === 0) return this.shared;
    const now = this.services.clock.now();
    for (const [itemId, until] of this.bulkyUntil) {
      if (until > now) break;
      this.bulkyUntil.delete(itemId);
    }
    return claims.some(({ item }) => this.bulkyUntil.has(item.id)) ? this.bulky : this.shared;
  }

  /** For a call whose rounds are slow. */
  markBulky({ claims }: Call): void {
    const until = this.services.clock.now() + BULKY_KEEPS_MS;
    for (const { item } of claims) {
      this.bulkyUntil.delete(item.id);
      this.bulkyUntil.set(item.id, until);
    }
  }

  /**
   * A round that waits for a row holds those of the items with lower ids, which then look blocked too. So a cart goes
   * with the highest of its items that is still blocked, or else with the one that was blocked last.
   */
  private blockedLaneFor(call: Call): BlockedLane | undefined {
    let highest: BlockedLane | undefined;
    let latest: BlockedLane | undefined;
    for (const { item } of call.claims) {
      const lane = this.blocked.get(item.id);
      if (!lane?.isInUse) continue;
      if (lane.isStillBlocked && item.id > (highest?.itemId ?? 0)) highest = lane;
      if (!latest || lane.blockedAt > latest.blockedAt) latest = lane;
    }
    return highest ?? latest;
  }
}
