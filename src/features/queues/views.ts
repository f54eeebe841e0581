import type { Item, Units } from "../../ledger/item.js";
import type { Line } from "../sales/inputs.js";
import { choicesOf, needsOf } from "./choices.js";
import { departuresPerSecond, drawHashOf, pollAfterMs } from "./places.js";
import { awaitsDraw, hasEnded, hasStarted, settingsOf } from "./settings.js";
import { keepsPlace } from "./turns.js";
import type { Entry, EntryState, Queue, StoredEntry, StoredQueue, WaitReason } from "./types.js";

/** A queue and its items at one moment. Everybody who polls at that moment shares it. */
export class Overview {
  readonly perSecond: number;
  private readonly reasons = new Map<number, WaitReason>();
  private waitingBefore: number[] | undefined;

  constructor(
    readonly queue: StoredQueue,
    readonly items: ReadonlyMap<string, Item>,
    readonly now: string,
  ) {
    this.perSecond = departuresPerSecond(queue.tally.pace, Date.parse(now));
  }

  toQueue(): Queue {
    const { queue } = this;
    const hash = drawHashOf(queue);
    const { counts, carts } = queue.tally;
    const reasons = Object.keys(carts).map((cart) => this.reasonOf(Number(cart)));
    const reason = reasons.includes("others_ahead") ? "others_ahead" : (reasons[0] ?? this.reasonOf(0));
    return {
      ...settingsOf(queue),
      createdAt: queue.createdAt,
      counts: { ...counts, waiting: counts.waiting + counts.absent },
      draw: hash === null ? null : { hash, seed: queue.isDrawn ? queue.seed : null },
      perSecond: this.perSecond,
      reason: counts.waiting > 0 ? reason : null,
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

  toEntry(stored: StoredEntry, waitingAhead: number): Entry {
    const { queue } = this;
    const { userId, wanted, reservationId, token } = stored;
    const state = this.stateOf(stored);
    const grantedUntil = state === "waiting" ? null : stored.grantedUntil;
    const reason = state === "waiting" ? this.reasonOf(stored.cart, wanted ?? undefined) : null;
    const ahead = reason === null || reason === "draw" ? null : waitingAhead;
    const isMoving = ahead !== null && reason === "others_ahead" && this.perSecond > 0;
    return {
      queue: queue.name,
      userId,
      state,
      lines: wanted && structuredClone(wanted),
      position: ahead === null ? null : ahead + 1,
      ahead,
      estimatedWaitMs: isMoving ? Math.ceil(((ahead + 1) * 1000) / this.perSecond) : null,
      pollAfterMs: pollAfterMs(queue, reason === "draw" ? queue.tally.counts.waiting : (ahead ?? 0)),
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

  private reasonOf(
    cart: number,
    lines = this.queue.tally.carts[cart]?.lines as readonly Line[] | undefined,
  ): WaitReason {
    if (awaitsDraw(this.queue)) return "draw";
    if (!hasStarted(this.queue, this.now)) return "not_open";
    if (!this.reasons.has(cart)) this.reasons.set(cart, lines ? this.reasonOfCart(lines) : this.reasonOfRoom());
    return this.reasons.get(cart) as WaitReason;
  }

  private reasonOfCart(lines: readonly Line[]): WaitReason {
    const reasons = choicesOf(lines).map((cart) => this.reasonOfChoice(cart));
    return reasons.includes("others_ahead") ? "others_ahead" : (reasons[0] as WaitReason);
  }

  private reasonOfChoice(cart: readonly Units[]): WaitReason {
    for (const [{ sku }, quantity] of needsOf(this.queue, cart)) {
      const { state = "sold_out", sellable = 0 } = this.items.get(sku) ?? {};
      if (state !== "on_sale" && state !== "sold_out") return state;
      if (sellable < quantity) return "too_few_units";
    }
    return "others_ahead";
  }

  private reasonOfRoom(): WaitReason {
    const states = this.queue.skus.map((sku) => this.items.get(sku)?.state ?? "sold_out");
    if (states.includes("on_sale")) return "others_ahead";
    const barred = states.find((state) => state !== "sold_out") as WaitReason | undefined;
    // Units in other people's carts may come back.
    return barred ?? ([...this.items.values()].some(({ held }) => held > 0) ? "too_few_units" : "sold_out");
  }
}
