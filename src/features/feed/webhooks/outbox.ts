import type { Event, TypedEvent } from "../../../ledger/events.js";
import { pauseAfter } from "../follow.js";
import type { Failure } from "./endpoint.js";
import { Throttle } from "./throttle.js";

const PARALLEL_REQUESTS = 16;
/** While no more events than this fail, the fault may be theirs and not the endpoint's. */
const FEW = 3;
const STRIKES_TO_SET_ASIDE = 8;
/** A timeout or a 503 says less against an event than a refusal does. */
const STRIKE_WITHOUT_REFUSAL = 0.25;
/** With nothing else to show whether the endpoint works: about an hour, by default. */
const REFUSALS_WITHOUT_PROOF = 64;

export type Delivery = {
  event: TypedEvent;
  isResend: boolean;
  failures: number;
  strikes: number;
  dueAt: number;
  /** The endpoint's count of acceptances when this was added, and when it last failed. */
  acceptedBefore: number;
  acceptedAtFailure: number;
};

const laneOf = ({ reservationId, sku, data }: Event): string =>
  JSON.stringify(reservationId ?? [sku, data.queue, data.userId]);

/**
 * The events that one endpoint has yet to accept, in a lane for each reservation, item, queue or entry. It decides what to send
 * next, and tells a bad event from a dead endpoint by what happens to the others. Times are the caller's.
 */
export class Outbox {
  /** Since the endpoint last accepted an event. */
  failuresInRow = 0;
  /** Nothing is sent before this. */
  pausedUntil = 0;
  private readonly lanes = new Map<string, Delivery[]>();
  /** All but resends, in the feed's order. */
  private readonly unsettled = new Set<Delivery>();
  /** Each lane's first is in one of these three. */
  private readonly untried = new Set<Delivery>();
  private readonly retrying = new Set<Delivery>();
  private readonly underWay = new Set<Delivery>();
  private readonly failingSinceAcceptance = new Set<Delivery>();
  private readonly throttle = new Throttle();
  private accepted = 0;
  private probes = 0;

  constructor(private readonly retryMs: number) {}

  get size(): number {
    return this.unsettled.size;
  }

  get isEmpty(): boolean {
    return this.lanes.size === 0;
  }

  /** The event that the cursor may not pass. */
  get oldest(): TypedEvent | undefined {
    return this.unsettled.values().next().value?.event;
  }

  add(event: TypedEvent, isResend: boolean): void {
    const { accepted } = this;
    const delivery = {
      event,
      isResend,
      failures: 0,
      strikes: 0,
      dueAt: 0,
      acceptedBefore: accepted,
      acceptedAtFailure: 0,
    };
    if (!isResend) this.unsettled.add(delivery);
    const lane = this.lanes.get(laneOf(event));
    if (lane) lane.push(delivery);
    else {
      this.lanes.set(laneOf(event), [delivery]);
      this.untried.add(delivery);
    }
  }

  /** The next to send, if any may go now. It must come back through `accept` or `fail`. */
  take(now: number): Delivery | undefined {
    if (now < this.pausedUntil || this.underWay.size >= (this.seemsDead ? 1 : PARALLEL_REQUESTS)) return undefined;
    if (!this.throttle.allows(now)) return undefined;
    const untried = this.untried.values().next().value;
    // An event that has not failed yet is the better test of an endpoint.
    const delivery = this.failuresInRow > 0 ? (untried ?? this.dueRetry(now)) : (this.dueRetry(now) ?? untried);
    if (!delivery) return undefined;
    this.throttle.noteRequest(now);
    if (this.seemsDead) this.probes += 1;
    this.untried.delete(delivery);
    this.retrying.delete(delivery);
    this.underWay.add(delivery);
    return delivery;
  }

  accept(delivery: Delivery, now: number): void {
    this.throttle.speedUp(now);
    this.accepted += 1;
    this.failuresInRow = 0;
    this.probes = 0;
    this.failingSinceAcceptance.clear();
    this.settle(delivery);
  }

  /** True if the event is to be set aside, and has left the outbox. */
  fail(delivery: Delivery, { status, isRefusal, retryAfterMs }: Failure, now: number): boolean {
    // One event that always gets this answer must not slow the others for good.
    if (status === 429 && delivery.failures === 0) this.throttle.slowDown(now);
    this.failuresInRow += 1;
    this.failingSinceAcceptance.add(delivery);
    const probePauseMs = this.seemsDead ? pauseAfter(this.probes + 1, this.retryMs) : 0;
    this.pausedUntil = Math.max(this.pausedUntil, now + retryAfterMs, now + probePauseMs);

    const othersGetThrough = delivery.failures > 0 && this.accepted > delivery.acceptedAtFailure;
    const othersGotThrough = this.accepted > delivery.acceptedBefore && this.failingSinceAcceptance.size <= FEW;
    const blocksAllThatIsLeft = this.lanes.size <= FEW && this.lanes.get(laneOf(delivery.event))?.[1] !== undefined;
    if (!isRefusal) delivery.strikes += othersGetThrough ? STRIKE_WITHOUT_REFUSAL : 0;
    else if (othersGetThrough || othersGotThrough) delivery.strikes += 1;
    else if (blocksAllThatIsLeft) delivery.strikes += STRIKES_TO_SET_ASIDE / REFUSALS_WITHOUT_PROOF;
    if (delivery.strikes >= STRIKES_TO_SET_ASIDE) {
      this.failingSinceAcceptance.delete(delivery);
      // What the endpoint accepted earlier has been used up as proof, or a dead one would lose a whole lane.
      for (const later of this.lanes.get(laneOf(delivery.event)) ?? []) {
        later.acceptedBefore = this.accepted;
      }
      this.settle(delivery);
      return true;
    }
    delivery.failures += 1;
    delivery.acceptedAtFailure = this.accepted;
    delivery.dueAt = now + pauseAfter(delivery.failures, this.retryMs);
    this.underWay.delete(delivery);
    this.retrying.add(delivery);
    return false;
  }

  private get seemsDead(): boolean {
    return this.failingSinceAcceptance.size >= PARALLEL_REQUESTS;
  }

  private dueRetry(now: number): Delivery | undefined {
    for (const delivery of this.retrying) if (delivery.dueAt <= now) return delivery;
    return undefined;
  }

  private settle(delivery: Delivery): void {
    this.underWay.delete(delivery);
    this.unsettled.delete(delivery);
    const lane = this.lanes.get(laneOf(delivery.event));
    lane?.shift();
    if (lane?.[0]) this.untried.add(lane[0]);
    else this.lanes.delete(laneOf(delivery.event));
  }
}
