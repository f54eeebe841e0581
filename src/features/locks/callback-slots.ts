import type { Holder } from "./call-chain.js";
import { Waits } from "./waits.js";

/** How deep calls can nest on one seat, each with a connection. A deeper one needs another seat. */
export const CALLS_PER_SEAT = 8;

/** The calls that share a seat, outermost first. */
type Seat = Holder[];

/**
 * Decides which calls may have a connection. A call takes one of `count` seats, first come first served. A callback
 * shares its seat with one of its own calls at a time, so it never depends on a seat that another callback must free.
 */
export class Seats {
  private readonly seatOf = new Map<Holder, Seat>();
  private readonly waiters = new Map<Holder, (seat: Seat) => void>();
  private readonly waits = new Waits();
  private taken = 0;

  constructor(
    private readonly count: number,
    private readonly maxWaiting: number,
  ) {}

  hasRoomFor(call: Holder): boolean {
    return this.taken < this.count || this.seatOfferedTo(call) !== undefined;
  }

  /** Whether the call, which has its keys, got a seat in time. One that did must `leave`. */
  enter(call: Holder, waitMs: number): boolean | Promise<boolean> {
    if (this.hasRoomFor(call)) {
      this.sit(call, this.seatOfferedTo(call) ?? []);
      return true;
    }
    if (waitMs <= 0 || this.waiters.size >= this.maxWaiting) return false;
    return new Promise((resolve) => {
      const answer = (seat?: Seat): void => {
        clearTimeout(timer);
        endWait();
        this.waiters.delete(call);
        if (seat) this.sit(call, seat);
        resolve(seat !== undefined);
      };
      const timer = setTimeout(() => answer(), waitMs);
      const endWait = this.waits.begin(call);
      this.waiters.set(call, answer);
      this.share();
    });
  }

  leave(call: Holder): void {
    const seat = this.seatOf.get(call);
    if (!seat) return;
    this.seatOf.delete(call);
    seat.splice(seat.indexOf(call), 1);
    if (seat.length === 0) this.taken -= 1;
    this.share();
    if (this.taken < this.count) this.waiters.values().next().value?.([]);
  }

  /** Lets the call that has `key` use the room that is kept for `call`, until `place` among the key's waiters is settled. */
  lendWhileQueued(call: Holder, key: string, place: Promise<boolean>): Promise<boolean> {
    const endWait = this.waits.begin(call, key);
    this.share();
    return place.finally(endWait);
  }

  private sit(call: Holder, seat: Seat): void {
    if (seat.length === 0) this.taken += 1;
    seat.push(call);
    this.seatOf.set(call, seat);
  }

  /** Without lending, a call that has a key could wait for a seat while every seated callback waits for that key. */
  private share(): void {
    for (const call of this.waits.nested) {
      const seat = this.seatOfferedTo(call);
      if (seat) this.waiters.get(this.waits.firstToMove(call))?.(seat);
    }
  }

  /** The seat of the nearest callback above, unless that is sharing it already. */
  private seatOfferedTo({ outer }: Holder): Seat | undefined {
    for (let above = outer; above; above = above.outer) {
      const seat = this.seatOf.get(above);
      if (seat) return seat.at(-1) === above && seat.length < CALLS_PER_SEAT ? seat : undefined;
    }
    return undefined;
  }
}
