import { LRUCache } from "lru-cache";
import type { ItemSettings, ItemState } from "../domain/records.js";
import { Plans } from "./plans.js";
import type { Store } from "./ports.js";

const MAX_CACHED_ITEMS = 50_000;
/** Keeps a statement well under the least `max_allowed_packet`, however long the skus are. */
const SKUS_AT_ONCE = 2000;

/** Remembers items' settings for routing. An entry may be stale: rounds check it against the rows they lock. */
export class Catalog {
  readonly plans: Plans;
  private readonly cache = new LRUCache<string, ItemSettings>({ max: MAX_CACHED_ITEMS });

  constructor(private readonly store: Store) {
    this.plans = new Plans(store);
  }

  /** The settings of those items that exist, and of their pools, by sku. */
  async settingsOf(skus: Iterable<string>): Promise<Map<string, ItemSettings>> {
    const found = new Map<string, ItemSettings>();
    await this.collect(new Set(skus), found);
    await this.collect(new Set([...found.values()].flatMap((item) => item.pools)), found);
    return found;
  }

  /** Keeps what a read has just seen, and returns it by sku. */
  learn(states: readonly ItemState[]): Map<string, ItemSettings> {
    for (const { settings } of states) this.cache.set(settings.sku, settings);
    return new Map(states.map(({ settings }) => [settings.sku, settings]));
  }

  forget(sku: string): void {
    this.cache.delete(sku);
  }

  private async collect(skus: ReadonlySet<string>, found: Map<string, ItemSettings>): Promise<void> {
    const missing: string[] = [];
    for (const sku of skus) {
      const settings = this.cache.get(sku);
      if (settings) found.set(sku, settings);
      else missing.push(sku);
    }
    while (missing.length > 0) {
      const { items } = await this.store.read(missing.splice(0, SKUS_AT_ONCE), []);
      for (const [sku, settings] of this.learn(items)) found.set(sku, settings);
    }
  }
}
