import type { Holder } from "./call-chain.js";

/** Which calls wait for a key or a seat in this process, and which keys each keeps from the others meanwhile. */
export class Waits {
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
