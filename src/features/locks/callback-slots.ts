import type { Holder } from "./call-chain.js";

/** How deep calls can nest on one slot, each with a connection. A deeper one needs another slot. */
export const CALLS_PER_SLOT = 8;

/** The calls that share a slot, outermost first. */
type Slot = Holder[];

/**
 * Decides which calls may have a connection. A call takes one of `count` slots, first come first served. A callback
 * shares its slot with one of its own calls at a time, so it never depends on a slot that another callback must free.
 */
export class CallbackSlots {
  private readonly slotOf = new Map<Holder, Slot>();
  private readonly waiters = new Map<Holder, (slot: Slot) => void>();
  private readonly waits = new Waits();
  private taken = 0;

  constructor(
    private readonly count: number,
    private readonly maxWaiting: number,
  ) {}

  hasRoomFor(call: Holder): boolean {
    return this.taken < this.count || this.slotOfferedTo(call) !== undefined;
  }

  /** Whether the call, which has its keys, got a slot in time. One that did must `leave`. */
  enter(call: Holder, waitMs: number): boolean | Promise<boolean> {
    if (this.hasRoomFor(call)) {
      this.occupy(call, this.slotOfferedTo(call) ?? []);
      return true;
    }
    if (waitMs <= 0 || this.waiters.size >= this.maxWaiting) return false;
    return new Promise((resolve) => {
      const answer = (slot?: Slot): void => {
        clearTimeout(timer);
        endWait();
        this.waiters.delete(call);
        if (slot) this.occupy(call, slot);
        resolve(slot !== undefined);
      };
      const timer = setTimeout(() => answer(), waitMs);
      const endWait = this.waits.begin(call);
      this.waiters.set(call, answer);
      this.share();
    });
  }

  leave(call: Holder): void {
    const slot = this.slotOf.get(call);
    if (!slot) return;
    this.slotOf.delete(call);
    slot.splice(slot.indexOf(call), 1);
    if (slot.length === 0) this.taken -= 1;
    this.share();
    if (this.taken < this.count) this.waiters.values().next().value?.([]);
  }

  /** Lets the call that has `key` use the room that is kept for `call`, until `place` among the key's waiters is settled. */
  lendWhileQueued(call: Holder, key: string, place: Promise<boolean>): Promise<boolean> {
    const endWait = this.waits.begin(call, key);
    this.share();
    return place.finally(endWait);
  }

  private occupy(call: Holder, slot: Slot): void {
    if (slot.length === 0) this.taken += 1;
    slot.push(call);
    this.slotOf.set(call, slot);
  }

  /** Without lending, a call that has a key could wait for a slot while every running callback waits for that key. */
  private share(): void {
    for (const call of this.waits.nested) {
      const slot = this.slotOfferedTo(call);
      if (slot) this.waiters.get(this.waits.firstToMove(call))?.(slot);
    }
  }

  /** The slot of the nearest callback above, unless that is sharing it already. */
  private slotOfferedTo({ outer }: Holder): Slot | undefined {
    for (let above = outer; above; above = above.outer) {
      const slot = this.slotOf.get(above);
      if (slot) return slot.at(-1) === above && slot.length < CALLS_PER_SLOT ? slot : undefined;
    }
    return undefined;
  }
}

/** Which calls wait for a key or a slot in this process, and which keys each keeps from the others meanwhile. */
class Waits {
  /** The waiting calls that were made inside a callback, oldest first. */
  readonly nested = new Set<Holder>();
  private readonly keyAwaitedBy = new Map<Holder, string>();
  private readonly keeperOf = new Map<string, Holder>();

  /** With no `awaitedKey`, the call has all its keys. Returns the function that ends the wait. */
  begin(call: Holder, awaitedKey?: string): () => void {
    const kept = awaitedKey ? call.digests.slice(0, call.digests.indexOf(awaitedKey)) : call.digests;
    for (const key of kept) this.keeperOf.set(key, call);
    if (awaitedKey) this.keyAwaitedBy.set(call, awaitedKey);
    if (call.outer) this.nested.add(call);
    return () => {
      for (const key of kept) this.keeperOf.delete(key);
      this.keyAwaitedBy.delete(call);
      this.nested.delete(call);
    };
  }

  /** The waiting call that must move before `call` can, which may be itself. Keys are taken in order, so this ends. */
  firstToMove(call: Holder): Holder {
    const key = this.keyAwaitedBy.get(call);
    const keeper = key && this.keeperOf.get(key);
    return keeper ? this.firstToMove(keeper) : call;
  }
}
