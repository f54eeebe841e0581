import { LRUCache } from "lru-cache";
import { Tally } from "./tally.js";

export const MAX_WATCHED_SKUS = 20;
export const WATCH_MS = 10_000;

export type ItemTally = { tally: Tally; since: number };

/** An item's calls are counted apart only while somebody keeps asking for them, so that no other sale pays for it. */
export class ItemTallies {
  private readonly bySku = new LRUCache<string, ItemTally>({ max: MAX_WATCHED_SKUS, ttl: WATCH_MS });

  get isEmpty(): boolean {
    return this.bySku.size === 0;
  }

  watch(sku: string): ItemTally {
    const watched = this.bySku.get(sku) ?? {
      tally: new Tally({ kind: "item", name: sku, mode: "enforce" }),
      since: performance.now(),
    };
    this.bySku.set(sku, watched);
    return watched;
  }

  find(sku: string): Tally | undefined {
    return this.bySku.get(sku)?.tally;
  }

  forgetUnwatched(): void {
    this.bySku.purgeStale();
  }
}
