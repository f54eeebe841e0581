import type { Clock } from "./ports.js";

/** Bounds a batch's statements, and so the time for which a round holds its locks. */
export const MAX_BATCH_WEIGHT = 1000;

/** Chooses the batches to start now, if any, beside those that are being served. */
export type Cutter<Entry> = (queue: readonly Entry[], running: readonly (readonly Entry[])[]) => Entry[][];

function oneAtATime<Entry extends { readonly weight: number }>(
  ...[queue, running]: Parameters<Cutter<Entry>>
): Entry[][] {
  return running.length === 0 ? [queue.slice(0, batchLength(queue))] : [];
}

/**
 * A first-come-first-served queue that is worked off in batches. There is no batching timer: an idle one starts in the
 * same turn of the event loop, and what arrives during a batch forms the next.
 */
export class Batcher<Entry extends { readonly weight: number }> {
  /** The batches that are being served. */
  running: readonly (readonly Entry[])[] = [];
  /** The pace of the batches since the last that emptied the queue. 0 while it keeps up. */
  msPerEntry = 0;
  private queue: Entry[] = [];
  private willCut = false;
  private lastEndedAt = 0;
  private onEnd: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly serve: (batch: Entry[]) => Promise<void>,
    private readonly fail: (batch: Entry[], error: unknown) => void,
    private readonly cutter: Cutter<Entry> = oneAtATime,
  ) {}

  get idle(): boolean {
    return !this.willCut && this.running.length === 0;
  }

  get waiting(): readonly Entry[] {
    return this.queue;
  }

  push(entry: Entry): void {
    this.queue.push(entry);
    this.cutSoon();
  }

  /** For entries that have had their turn, and so go before those that came later. */
  pushFront(entries: readonly Entry[]): void {
    this.queue = [...entries, ...this.queue];
    this.cutSoon();
  }

  /** Resolves when none of its batches is being served, or else after so long. It is for one caller at a time. */
  pause(atMostMs: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = this.clock.setTimer(resolve, atMostMs);
      this.onEnd = () => {
        this.onEnd = undefined;
        this.clock.clearTimer(timer);
        resolve();
      };
    });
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

  /** In the next turn, so that callers who were just answered get to ask again first. */
  private cutSoon(): void {
    if (this.willCut) return;
    this.willCut = true;
    void this.clock.nextTurn().then(() => {
      this.willCut = false;
      const batches = this.queue.length > 0 ? this.cutter(this.queue, this.running) : [];
      const taken = batches.reduce((sum, batch) => sum + batch.length, 0);
      if (taken === this.queue.length) this.queue = [];
      else if (taken > 0) this.remove(new Set(batches.flat()));
      const isBehind =
        batchLength(this.queue) < this.queue.length || (this.running.length === 0 && this.queue.length > 0);
      if (!isBehind && (taken > 0 || this.idle)) this.msPerEntry = 0;
      this.running = [...this.running, ...batches];
      for (const batch of batches) void this.run(batch, isBehind);
    });
  }

  private async run(batch: Entry[], isBehind: boolean): Promise<void> {
    const startedAt = this.clock.now();
    try {
      await this.serve(batch);
    } catch (error) {
      this.fail(batch, error);
    }
    this.running = this.running.filter((other) => other !== batch);
    const now = this.clock.now();
    // From the end of the last, since batches may overlap, and the work between two counts too.
    const tookMs = now - (this.msPerEntry > 0 ? this.lastEndedAt : startedAt);
    if (isBehind) this.msPerEntry = (this.msPerEntry + tookMs / batch.length) / 2;
    this.lastEndedAt = now;
    if (this.running.length === 0) this.onEnd?.();
    this.cutSoon();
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
