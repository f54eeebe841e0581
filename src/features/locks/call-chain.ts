import { AsyncLocalStorage } from "node:async_hooks";

/** What a running callback holds, and the callback that it was called from. Work that it started may outlive it. */
export type Holder = { digests: readonly string[]; outer: Holder | undefined };

/** Knows which locks the callbacks above a call hold, across any number of awaits. */
export class CallChain {
  private readonly storage = new AsyncLocalStorage<Holder>();
  private readonly running = new Set<Holder>();

  /** For a callback that is about to be called from here. */
  holderOf(digests: readonly string[]): Holder {
    // Keeping those that have ended would leak, where each callback schedules the next.
    return { digests, outer: this.nearestRunning(this.storage.getStore()) };
  }

  wouldWaitForItself({ digests, outer }: Holder): boolean {
    for (let above = outer; above; above = this.nearestRunning(above.outer)) {
      if (above.digests.some((digest) => digests.includes(digest))) return true;
    }
    return false;
  }

  run<Result>(holder: Holder, callback: () => Result | PromiseLike<Result>): Promise<Result> {
    this.running.add(holder);
    return this.storage.run(holder, async () => {
      try {
        // A Drizzle query starts only when it is awaited, which must happen inside.
        return await callback();
      } finally {
        this.end(holder);
      }
    });
  }

  /** Following call chains slows every promise in the process, so it is on only while a callback runs. */
  end(holder: Holder): void {
    if (this.running.delete(holder) && this.running.size === 0) this.storage.disable();
  }

  close(): void {
    this.storage.disable();
  }

  private nearestRunning(from: Holder | undefined): Holder | undefined {
    let holder = from;
    while (holder && !this.running.has(holder)) holder = holder.outer;
    return holder;
  }
}
