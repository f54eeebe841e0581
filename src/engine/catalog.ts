import { LRUCache } from "lru-cache";
import type { Routed } from "../ledger/command.js";
import type { ItemSettings, ItemState } from "../ledger/item.js";
import type { View } from "../ledger/ledger.js";
import type { PlanSource, Store } from "./ports.js";

const MAX_CACHED_ITEMS = 50_000;
/** Keeps a statement well under the least `max_allowed_packet`, however long the skus are. */
const SKUS_AT_ONCE = 2000;

/** Remembers items' settings for routing. An entry may be stale: rounds check it against the rows they lock. */
export class Catalog {
  private readonly cache = new LRUCache<string, ItemSettings>({ max: MAX_CACHED_ITEMS });
  private readonly loadingPlans = new Map<string, Promise<void>>();

  constructor(
    private readonly store: Store,
    private readonly plans: PlanSource,
  ) {}

  knowsPlansFor({ claims }: Routed): boolean {
    return claims.every(({ item }) => this.plans.isKnownFor(item));
  }

  /** By item id. The commands must agree on each item's plan. */
  async plansFor(commands: readonly Routed[]): Promise<View["plans"]> {
    const items = new Map<number, ItemSettings>();
    for (const { claims } of commands) {
      for (const { item } of claims) if (item.unitCount !== null) items.set(item.id, item);
    }
    const plans = new Map<number, object>();
    for (const item of items.values()) plans.set(item.id, await this.plans.of(item));
    return plans;
  }

  /** The settings of those items that exist, and of their pools, by sku. */
  async settingsOf(skus: Iterable<string>): Promise<Map<string, ItemSettings>> {
    const wanted = new Set(skus);
    const found = await this.withPools(wanted);
    // No round would ever check these, and a failover may have lost them together with their pools.
    const orphans = [...found.values()].filter(({ pools }) => pools.some((pool) => !found.has(pool)));
    for (const { sku } of orphans) this.forget(sku);
    return orphans.length > 0 ? this.withPools(wanted) : found;
  }

  /** For those of the items whose plans are not known, loads the plans that they have now, which may be newer. */
  async loadCurrentPlans(items: Iterable<ItemSettings>): Promise<void> {
    for (const item of items) {
      if (this.plans.isKnownFor(item)) continue;
      const { sku } = item;
      // One at a time, so that additions that come during a load are all caught up with by the next.
      const loading = this.loadingPlans.get(sku) ?? this.loadPlan(sku).finally(() => this.loadingPlans.delete(sku));
      this.loadingPlans.set(sku, loading);
      await loading;
    }
  }

  /** Keeps what a read has just seen, and returns it by sku. */
  learn(states: readonly ItemState[]): Map<string, ItemSettings> {
    for (const { settings } of states) this.cache.set(settings.sku, settings);
    return new Map(states.map(({ settings }) => [settings.sku, settings]));
  }

  forget(sku: string): void {
    this.cache.delete(sku);
  }

  private async loadPlan(sku: string): Promise<void> {
    const item = this.learn((await this.store.read([sku], [])).items).get(sku);
    if (item && item.unitCount !== null) await this.plans.of(item);
  }

  private async withPools(skus: ReadonlySet<string>): Promise<Map<string, ItemSettings>> {
    const found = new Map<string, ItemSettings>();
    await this.collect(skus, found);
    await this.collect(new Set([...found.values()].flatMap((item) => item.pools)), found);
    return found;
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
