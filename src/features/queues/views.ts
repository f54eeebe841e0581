import type { Item, Units } from "../../ledger/item.js";
import type { Line } from "../sales/inputs.js";
import type { ReservationStatus } from "../sales/types.js";
import { choicesOf, needsOf, sellableTogether } from "./choices.js";
import { departuresPerSecond, drawHashOf, FIRST_PLACE_AFTER_DRAW, pollAfterMs } from "./places.js";
import { awaitsDraw, hasEnded, hasStarted, settingsOf } from "./settings.js";
import { situationOf } from "./situations.js";
import { keepsPlace } from "./turns.js";
import type { Entry, EntryState, Obstacle, Queue, StoredEntry, StoredQueue, WaitReason } from "./types.js";

/** A queue stands still once nobody has left its front for this long, and for this many of its usual gaps. */
const STILL_AFTER = { ms: 15_000, gaps: 5 };
/** What keeps an item from being sold, the most lasting first. */
const BARS = ["closed", "paused", "not_open"] as const;
/** An entry that has choices waits for the likeliest of them. */
const BY_HOPE = ["others_ahead", "too_few_units", "not_open", "paused", "sold_out", "closed"] as const;

/** A queue and its items at one moment. Everybody who polls at that moment shares it. */
export class Overview {
  readonly perSecond: number;
  private readonly reasons = new Map<number, Obstacle>();
  private waitingBefore: number[] | undefined;

  constructor(
    readonly queue: StoredQueue,
    readonly items: ReadonlyMap<string, Item>,
    readonly now: string,
    /** The skus that queues keep from the public. It is read only if this one has ended. */
    private readonly guarded: ReadonlySet<string>,
  ) {
    this.perSecond = departuresPerSecond(queue.tally.pace, Date.parse(now));
  }

  toQueue(): Queue {
    const { queue } = this;
    const hash = drawHashOf(queue);
    const { counts, carts } = queue.tally;
    const reasons = Object.keys(carts).map((cart) => this.reasonOf(Number(cart)));
    // Where entries may pass each other, one that fits is served first. Where they may not, one that does not holds all up.
    const obstacle =
      reasons.find((each) => (each === "others_ahead") !== queue.strict) ?? reasons[0] ?? this.reasonOf(0);
    return {
      ...settingsOf(queue),
      createdAt: queue.createdAt,
      counts: { ...counts, waiting: counts.waiting + counts.absent },
      draw: hash === null ? null : { hash, seed: queue.isDrawn ? queue.seed : null },
      perSecond: this.perSecond,
      reason: counts.waiting > 0 ? this.reasonOfFirst(obstacle) : null,
      ended: hasEnded(queue, this.now),
    };
  }

  /** How many wait in the buckets before this one. */
  aheadOfBucket(bucket: number): number {
    if (!this.waitingBefore) {
      const { buckets } = this.queue.tally;
      this.waitingBefore = [0];
      const last = Math.max(0, ...Object.keys(buckets).map(Number));
      for (let at = 0; at <= last; at++) this.waitingBefore.push((this.waitingBefore[at] ?? 0) + (buckets[at] ?? 0));
    }
    return this.waitingBefore[bucket] ?? this.queue.tally.counts.waiting;
  }

  /** `order` is the status of its reservation. */
  toEntry(stored: StoredEntry, waitingAhead: number, order: ReservationStatus | null = null): Entry {
    const { queue, now } = this;
    const { userId, wanted, reservationId, token } = stored;
    const state = this.stateOf(stored);
    const grantedUntil = state === "waiting" ? null : stored.grantedUntil;
    // The number of a cart that nobody waits for may have gone to another.
    const obstacle = state === "waiting" ? this.reasonOf(stored.cart, wanted ?? undefined) : this.obstacleTo(wanted);
    const ahead = state !== "waiting" || awaitsDraw(queue) ? null : waitingAhead;
    const reason = ahead === 0 ? this.reasonOfFirst(obstacle) : state === "waiting" ? obstacle : null;
    const isLatecomer = stored.place >= FIRST_PLACE_AFTER_DRAW;
    const situation = situationOf({
      state,
      grants: queue.grants,
      reason: obstacle,
      isFirst: ahead === 0,
      order: state === "granted" && order === "held" && (grantedUntil as string) <= now ? "expired" : order,
      wasGranted: grantedUntil !== null,
      isLatecomer,
      wasInRaffle: queue.grants === "hold" && queue.isDrawn && !isLatecomer,
      isCancelled: obstacle === "closed" && this.isCancelled(wanted),
      isStopped: queue.maxActive === 0,
      hasEnded: hasEnded(queue, now),
      // Queues that are read together share the set, which has the skus of those that have not ended.
      isFollowed: hasEnded(queue, now) && queue.items.some(({ sku }) => this.guarded.has(sku)),
    });
    const isMoving = ahead !== null && (situation === "others_ahead" || situation === "next") && this.isMoving();
    const pollsLikePlace = state === "granted" ? 0 : (ahead ?? (reason ? queue.tally.counts.waiting : Infinity));
    return {
      queue: queue.name,
      userId,
      state,
      situation,
      missedTurn: state === "waiting" && stored.state === "absent",
      opensAt: situation === "not_open" ? this.opensAt(wanted) : null,
      lines: wanted && structuredClone(wanted),
      position: ahead === null ? null : ahead + 1,
      ahead,
      estimatedWaitMs: isMoving ? Math.ceil(((ahead + 1) * 1000) / this.perSecond) : null,
      pollAfterMs: pollAfterMs(queue, pollsLikePlace),
      reason,
      grantedUntil,
      reservationId,
      token,
    };
  }

  /** As it will be once the job of the queues has caught up with the clock. */
  private stateOf(stored: StoredEntry): EntryState {
    const { queue, now } = this;
    if (stored.state === "waiting" || stored.state === "absent") return hasEnded(queue, now) ? "lapsed" : "waiting";
    if (stored.state !== "granted" || queue.grants !== "turn" || (stored.grantedUntil as string) > now)
      return stored.state;
    return keepsPlace(queue, stored, this.reasonOfRoom() === "others_ahead", now) ? "waiting" : "lapsed";
  }

  /** Nobody is ahead of the first entry, so it waits for a grant to end, or only for the job that makes them. */
  private reasonOfFirst(obstacle: Obstacle): WaitReason {
    if (obstacle !== "others_ahead") return obstacle;
    const { grants, maxActive, tally } = this.queue;
    if (tally.counts.granted >= maxActive) return "at_limit";
    return grants === "turn" && tally.counts.granted >= this.unitsToSell() ? "too_few_units" : "next";
  }

  private unitsToSell(): number {
    const { queue, items } = this;
    const freeOf = (item: Item | undefined): number => (item?.state === "on_sale" ? item.available : 0);
    const left = new Map(queue.items.map((each) => [each, freeOf(items.get(each.sku))]));
    const needs = queue.skus.map((sku) => [...needsOf(queue, [{ sku, quantity: 1 }])]);
    return sellableTogether(left, needs);
  }

  private reasonOf(cart: number, lines = this.queue.tally.carts[cart]?.lines as readonly Line[] | undefined): Obstacle {
    if (!this.reasons.has(cart)) this.reasons.set(cart, this.obstacleTo(lines));
    const reason = this.reasons.get(cart) as Obstacle;
    return awaitsDraw(this.queue) && reason !== "closed" ? "draw" : reason;
  }

  private obstacleTo(lines: readonly Line[] | null | undefined): Obstacle {
    const reason = lines ? this.reasonOfCart(lines) : this.reasonOfRoom();
    const isEarly = !hasStarted(this.queue, this.now) && !hasEnded(this.queue, this.now);
    return isEarly && reason !== "closed" ? "not_open" : reason;
  }

  private isMoving(): boolean {
    const stillMs = Date.parse(this.now) - this.queue.tally.pace.at;
    return this.perSecond > 0 && stillMs < Math.max(STILL_AFTER.ms, (STILL_AFTER.gaps * 1000) / this.perSecond);
  }

  /** The items of the lines, and their pools. */
  private itemsBehind(lines: readonly Units[]): Item[] {
    return [...needsOf(this.queue, lines).keys()].flatMap(({ sku }) => this.items.get(sku) ?? []);
  }

  /** What would do for an entry: any of its choices, or any one item of a waiting room. */
  private choicesOf(wanted: readonly Line[] | null): Item[][] {
    const carts = wanted ? choicesOf(wanted) : this.queue.skus.map((sku) => [{ sku, quantity: 1 }]);
    return carts.map((lines) => this.itemsBehind(lines));
  }

  private isCancelled(wanted: readonly Line[] | null): boolean {
    return this.choicesOf(wanted).every((items) => items.some(({ cancelledAt }) => cancelledAt !== null));
  }

  private opensAt(wanted: readonly Line[] | null): string | null {
    const lastOf = (items: Item[]): string | undefined =>
      [this.queue.startsAt, ...items.map(({ opensAt }) => opensAt)]
        .flatMap((time) => time ?? [])
        .sort()
        .at(-1);
    const times = this.choicesOf(wanted).flatMap((items) => lastOf(items) ?? []);
    return times.sort().find((time) => time > this.now) ?? null;
  }

  private reasonOfCart(lines: readonly Line[]): Obstacle {
    const reasons = choicesOf(lines).map((cart) => this.reasonOfChoice(cart));
    return BY_HOPE.find((reason) => reasons.includes(reason)) as Obstacle;
  }

  private reasonOfChoice(cart: readonly Units[]): Obstacle {
    const wanted = [...needsOf(this.queue, cart)].map(([{ sku }, quantity]) => ({
      quantity,
      item: this.items.get(sku),
    }));
    const barred = BARS.find((state) => wanted.some(({ item }) => item?.state === state));
    if (barred) return barred;
    if (wanted.every(({ item, quantity }) => (item?.sellable ?? 0) >= quantity)) return "others_ahead";
    return this.itemsBehind(cart).some(({ available, held }) => available + held === 0) ? "sold_out" : "too_few_units";
  }

  private reasonOfRoom(): Obstacle {
    const states = this.queue.skus.map((sku) => this.items.get(sku)?.state ?? "sold_out");
    if (states.includes("on_sale")) return "others_ahead";
    // A room has closed only when all of its items have.
    const barred = states.every((state) => state === "closed")
      ? "closed"
      : BARS.find((state) => state !== "closed" && states.includes(state));
    // Units in other people's carts may come back.
    return barred ?? ([...this.items.values()].some(({ held }) => held > 0) ? "too_few_units" : "sold_out");
  }
}
