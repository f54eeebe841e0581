import { groupBy } from "../domain/group-by.js";
import type { Call } from "./call.js";
import { Lane } from "./lane.js";

/** How long an item keeps its own lane after it was last found blocked. */
const SET_ASIDE_MS = 2000;

/** A call that has been let in is refused only for a backlog half as long again as would have kept it out. */
const TRIM_SHARE = 2 / 3;
const PACE_KEEPS_MS = 500;

type SideLane = { lane: Lane<Call>; blockedAt: number; rowsLockedAt: number; stillBlocked: boolean };

export type Obstacle = "gate" | "rows";

/**
 * All items share one lane, so that a round spans them. An item that somebody else is holding up is set aside
 * in a lane of its own, where its calls can wait without stalling the rest.
 */
export class Lanes {
  private readonly shared: Lane<Call>;
  private readonly sideLanes = new Map<number, SideLane>();
  private pace = { msPerEntry: 0, until: 0 };

  /** `serve` is told the item of a side lane, and null for the shared one. */
  constructor(private readonly serve: (calls: Call[], sideItemId: number | null) => Promise<void>) {
    this.shared = this.openLane(null);
  }

  push(call: Call): void {
    const side = this.sideLaneFor(call);
    if (side?.stillBlocked && !side.lane.idle) call.turnAway();
    (side?.lane ?? this.shared).push(call);
  }

  /** Refuses a buyer whose turn would come too late, and says whether it has. */
  refuseIfBehind(call: Call, share = 1): boolean {
    const side = this.sideLaneFor(call);
    const { waiting, msPerEntry } = side?.lane ?? this.shared;
    if (waiting.length === 0) return false;
    // A crowd that has just changed lanes moves at the pace that it had in the last.
    const now = performance.now();
    if (msPerEntry > 0) this.pace = { msPerEntry, until: now + PACE_KEEPS_MS };
    const backlogMs = now < this.pace.until ? waiting.length * this.pace.msPerEntry : 0;
    return call.refuseIfBehind(backlogMs * share, side !== undefined && isLocked(side));
  }

  /** The lane of an item whose last round met a locked row. */
  lockedLane(itemId: number): Lane<Call> | undefined {
    const side = this.sideLanes.get(itemId);
    return side && isLocked(side) ? side.lane : undefined;
  }

  isStillBlocked(itemId: number): boolean {
    return this.sideLanes.get(itemId)?.stillBlocked ?? false;
  }

  /** The latest caller of a blocked item that is none of these. It has left its queue, and no round has decided it. */
  takeBlockedCall(sparedSkus: readonly string[]): Call | undefined {
    for (const [itemId, { lane, stillBlocked }] of this.sideLanes) {
      const call = lane.waiting.at(-1) ?? lane.batch.findLast((each) => each.undecided);
      const item = call?.draws.find((draw) => draw.item.id === itemId)?.item;
      if (stillBlocked && item && !sparedSkus.includes(item.sku)) return lane.takeLast() ?? call;
    }
    return undefined;
  }

  pushFront(calls: readonly Call[]): void {
    for (const [lane, ofLane] of groupBy(calls, (call) => this.laneFor(call))) lane.pushFront(ofLane);
  }

  markBlocked(itemIds: Iterable<number>, obstacle: Obstacle): void {
    for (const [otherId, side] of this.sideLanes) if (!isInUse(side)) this.sideLanes.delete(otherId);
    for (const itemId of itemIds) {
      const side = this.sideLanes.get(itemId) ?? { lane: this.openLane(itemId), rowsLockedAt: -Infinity };
      const blockedAt = performance.now();
      const rowsLockedAt = obstacle === "rows" ? blockedAt : side.rowsLockedAt;
      this.sideLanes.set(itemId, { lane: side.lane, blockedAt, rowsLockedAt, stillBlocked: true });
    }
  }

  markFree(itemId: number): void {
    const side = this.sideLanes.get(itemId);
    if (side) side.stillBlocked = false;
  }

  private openLane(sideItemId: number | null): Lane<Call> {
    const lane: Lane<Call> = new Lane(async (batch) => {
      // An item may have been set aside, or taken back, since these calls were queued.
      const ours: Call[] = [];
      for (const call of batch) {
        if (this.laneFor(call) === lane) ours.push(call);
        else this.push(call);
      }
      // Those who came before the lane's pace was known. `serve` gives back what the counter had set aside for them.
      for (let last = lane.waiting.at(-1); last && this.refuseIfBehind(last, TRIM_SHARE); last = lane.waiting.at(-1)) {
        lane.takeLast();
        ours.push(last);
      }
      await this.serve(ours, sideItemId);
    });
    return lane;
  }

  private laneFor(call: Call): Lane<Call> {
    return this.sideLaneFor(call)?.lane ?? this.shared;
  }

  /**
   * A round that waits for a row holds those of the items with lower ids, which then look blocked too. So a cart goes
   * with the highest of its items that is still blocked, or else with the one that was blocked last.
   */
  private sideLaneFor(call: Call): SideLane | undefined {
    let latest: SideLane | undefined;
    let highestBlockedId = 0;
    for (const { item } of call.draws) {
      const side = this.sideLanes.get(item.id);
      if (!side || !isInUse(side)) continue;
      if (side.stillBlocked) highestBlockedId = Math.max(highestBlockedId, item.id);
      if (side.blockedAt > (latest?.blockedAt ?? 0)) latest = side;
    }
    return this.sideLanes.get(highestBlockedId) ?? latest;
  }
}

function isLocked({ stillBlocked, rowsLockedAt }: SideLane): boolean {
  return stillBlocked && performance.now() - rowsLockedAt < SET_ASIDE_MS;
}

function isInUse({ lane, blockedAt, stillBlocked }: SideLane): boolean {
  return (stillBlocked && !lane.idle) || performance.now() - blockedAt < SET_ASIDE_MS;
}
