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
  /** The entries that are being served. */
  batch: readonly Entry[] = [];
  /** The pace of the batches since the last that emptied the queue. 0 while the lane keeps up. */
  msPerEntry = 0;

  /** `serve` must not reject. */
  constructor(private readonly serve: (batch: Entry[]) => Promise<void>) {}

  get idle(): boolean {
    return !this.working;
  }

  get waiting(): readonly Entry[] {
    return this.queue;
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

  takeLast(): Entry | undefined {
    return this.queue.pop();
  }

  remove(entries: ReadonlySet<Entry>): void {
    this.queue = this.queue.filter((entry) => !entries.has(entry));
  }

  private async work(): Promise<void> {
    this.working = true;
    await nextTurn();
    while (this.queue.length > 0) {
      const batch = this.queue.splice(0, batchLength(this.queue));
      const [isBehind, startedAt] = [this.queue.length > 0, performance.now()];
      if (!isBehind) this.msPerEntry = 0;
      this.batch = batch;
      await this.serve(batch);
      this.batch = [];
      // Callers who were just answered get to ask again before the next batch is cut.
      await nextTurn();
      if (isBehind) this.msPerEntry = (this.msPerEntry + (performance.now() - startedAt) / batch.length) / 2;
    }
    this.msPerEntry = 0;
    this.working = false;
  }
}

/** How many of the first entries fit in one batch. */
export function batchLength(entries: readonly { readonly weight: number }[]): number {
  let weight = 0;
  const end = entries.findIndex((entry, index) => {
    weight += entry.weight;
    return index > 0 && weight > MAX_BATCH_WEIGHT;
  });
  return end === -1 ? entries.length : end;
}
