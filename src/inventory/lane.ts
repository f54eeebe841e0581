import { setImmediate as nextTurn } from "node:timers/promises";

/** Bounds a batch's statements, and so the time for which a round holds its locks. */
const MAX_BATCH_WEIGHT = 1000;

/**
 * A first-come-first-served queue that is worked off in batches, one at a time. There is no batching timer:
 * an idle lane starts in the same turn of the event loop, and what arrives during a batch forms the next.
 */
export class Lane<Entry extends { readonly weight: number }> {
  private queue: Entry[] = [];
  private working = false;

  /** `serve` must not reject. */
  constructor(private readonly serve: (batch: Entry[]) => Promise<void>) {}

  get idle(): boolean {
    return !this.working;
  }

  push(entry: Entry): void {
    this.queue.push(entry);
    if (!this.working) void this.work();
  }

  /** For entries that have had their turn, and so go before those that came later. */
  pushFront(entries: readonly Entry[]): void {
    this.queue = [...entries, ...this.queue];
    if (!this.working) void this.work();
  }

  takeAll(): Entry[] {
    return this.queue.splice(0);
  }

  private async work(): Promise<void> {
    this.working = true;
    await nextTurn();
    while (this.queue.length > 0) {
      await this.serve(this.takeBatch());
      // Callers who were just answered get to ask again before the next batch is cut.
      await nextTurn();
    }
    this.working = false;
  }

  private takeBatch(): Entry[] {
    let weight = 0;
    const end = this.queue.findIndex((entry, index) => {
      weight += entry.weight;
      return index > 0 && weight > MAX_BATCH_WEIGHT;
    });
    return this.queue.splice(0, end === -1 ? this.queue.length : end);
  }
}
