import { CommitUnknown, isFailure } from "../ledger/failure.js";
import type { ItemRef } from "../ledger/routing.js";
import { type Batcher, batchLength } from "./batcher.js";
import { type Call, shardsOf, unanswered } from "./call.js";
import { findStuckCalls } from "./find-stuck-calls.js";
import { ROUND_TIMEOUT_MS } from "./round.js";
import type { Obstacle, RoundPlayer } from "./round-player.js";
import { BRIEF_WAIT_MS, type Terms } from "./round-player.js";
import type { Services } from "./services.js";

/** How long an item keeps its own lane after it was last found blocked. */
const SET_ASIDE_MS = 2000;
/** It waits for rows in slices, so that blocked items share a few connections, and free calls get a turn. */
const LONG_WAIT_MS = 250;

/** The lane of one item whose gate or rows somebody else has kept. */
export class BlockedLane {
  readonly queue: Batcher<Call>;
  private state = { blockedAt: 0, rowsLockedAt: Number.NEGATIVE_INFINITY, isStillBlocked: false };
  /** When each call was last found to need a locked row. */
  private readonly stuckAt = new WeakMap<Call, number>();

  constructor(
    private readonly services: Services,
    private readonly scheduler: {
      player: RoundPlayer;
      openQueue(serve: (calls: Call[]) => Promise<void>): Batcher<Call>;
    },
    readonly itemId: number,
  ) {
    this.queue = scheduler.openQueue((calls) => this.serveFreeFirst(calls));
  }

  get blockedAt(): number {
    return this.state.blockedAt;
  }

  get isStillBlocked(): boolean {
    return this.state.isStillBlocked;
  }

  /** Calls are waiting for the obstacle to go. */
  get isCrowded(): boolean {
    return this.isStillBlocked && !this.queue.idle;
  }

  get isInUse(): boolean {
    return this.isCrowded || this.services.clock.now() - this.blockedAt < SET_ASIDE_MS;
  }

  get hasLockedRows(): boolean {
    return this.isStillBlocked && this.services.clock.now() - this.state.rowsLockedAt < SET_ASIDE_MS;
  }

  markBlocked(obstacle: Obstacle): void {
    const blockedAt = this.services.clock.now();
    const rowsLockedAt = obstacle === "rows" ? blockedAt : this.state.rowsLockedAt;
    this.state = { blockedAt, rowsLockedAt, isStillBlocked: true };
  }

  markFree(): void {
    this.state.isStillBlocked = false;
  }

  /** The latest call that no round has decided, unless the item is one of these. It has left the queue. */
  takeLatestUnless(spared: ReadonlySet<ItemRef>): Call | undefined {
    const call = this.queue.waiting.at(-1) ?? this.queue.running[0]?.findLast((each) => each.undecided);
    const item = call?.claims.find((claim) => claim.item.id === this.itemId)?.item;
    return this.isStillBlocked && item && !spared.has(item.sku) && !spared.has(item.id)
      ? (this.queue.takeLast() ?? call)
      : undefined;
  }

  /** One locked row must not keep the item's other calls from ever being in a round that can commit. */
  private async serveFreeFirst(batch: readonly Call[]): Promise<void> {
    const { queue, stuckAt } = this;
    if (!this.hasLockedRows || batch.length + queue.waiting.length < 2) return this.serve(batch);
    // Stuck calls keep their places, and can fill the batch. So those behind are looked at too, the newest first.
    const behind = unanswered(queue.waiting).sort((a, b) => (stuckAt.get(a) ?? 0) - (stuckAt.get(b) ?? 0));
    const looked = [...batch, ...behind.slice(0, batchLength(behind))];
    const stuck = await findStuckCalls(this.services, looked, true);
    const now = this.services.clock.now();
    for (const call of stuck.keys()) stuckAt.set(call, now);
    const queued = new Set([...batch, ...queue.waiting]);
    const free = looked.filter((call) => !stuck.has(call) && queued.has(call));
    queue.remove(new Set(free));
    while (free.length > 0) await this.serve(free.splice(0, batchLength(free)));
    await this.serve(batch.filter((call) => stuck.has(call)));
  }

  private async serve(batch: readonly Call[]): Promise<void> {
    const { player } = this.scheduler;
    const calls = unanswered(batch);
    const terms: Terms = {
      rowWaitMs: calls.some((call) => !call.oneAttempt) ? LONG_WAIT_MS : BRIEF_WAIT_MS,
      blockedItemId: this.itemId,
      // A guess meets a locked key only in its INSERT, whose wait has to be cut short by force.
      mayGuess: !this.hasLockedRows,
    };
    try {
      if (this.isStillBlocked) await this.awaitOwnRows(calls, terms.rowWaitMs);
    } catch (error) {
      if (isFailure(error, "lock_wait")) return player.setAside(calls, [this.itemId], "rows");
      return player.recover(calls, error, terms);
    }
    player.deliver(await player.play(calls, terms));
  }

  /** A round holds other items' rows while it waits, so carts first wait for the blocked item alone. */
  private async awaitOwnRows(calls: readonly Call[], waitMs: number): Promise<void> {
    const shards = shardsOf(calls);
    if (shards.size < 2) return;
    const own = new Map([...shards].filter(([itemId]) => itemId === this.itemId));
    try {
      await this.services.store.transact({ timeoutMs: ROUND_TIMEOUT_MS, expectsToWait: true }, (tx) =>
        tx.read(own, [], waitMs),
      );
    } catch (error) {
      if (!(error instanceof CommitUnknown)) throw error;
    }
    this.markFree();
  }
}
