import { LRUCache } from "lru-cache";
import type { Routed } from "../ledger/command.js";
import type { ItemSettings, ItemState } from "../ledger/item.js";
import type { View } from "../ledger/ledger.js";
import type { ItemRef, Items } from "../ledger/routing.js";
import { itemsBy } from "../ledger/routing.js";
import type { Read } from "../ledger/tables.js";
import type { PlanSource, Store } from "./ports.js";

const MAX_CACHED_ITEMS = 50_000;
/** Keeps a statement well under the least `max_allowed_packet`, however long the skus are. */
const REFS_AT_ONCE = 2000;

type Reading = Awaited<ReturnType<Store["read"]>> & { settings: Items };

/** Remembers items' settings for routing. An entry may be stale: rounds check it against the rows they lock. */
export class Catalog {
  private readonly byId = new LRUCache<number, ItemSettings>({ max: MAX_CACHED_ITEMS });
  private readonly idsBySku = new LRUCache<string, number>({ max: MAX_CACHED_ITEMS });
  private readonly loadingPlans = new Map<number, Promise<void>>();

  constructor(
    private readonly store: Store,
    private readonly plans: PlanSource,
  ) {}

  /** The settings of those items that exist, and of all their pools. */
  async settingsOf(refs: Iterable<ItemRef>): Promise<Items> {
    const found = new Map<number, ItemSettings>();
    const missing: ItemRef[] = [];
    for (const ref of refs) if (!this.recall(ref, found)) missing.push(ref);
    while (missing.length > 0) {
      for (const { settings } of (await this.read(missing.splice(0, REFS_AT_ONCE))).items)
        found.set(settings.id, settings);
    }
    return itemsBy(found.values());
  }

  /** The same without a wait, or null unless all of them are remembered. */
  remembered(refs: readonly ItemRef[]): Items | null {
    const found = new Map<number, ItemSettings>();
    return refs.every((ref) => this.recall(ref, found)) ? itemsBy(found.values()) : null;
  }

  /** Reads the items together with all their pools, and then the rows, and remembers the settings. */
  async read(refs: readonly ItemRef[], reads: readonly Read[] = []): Promise<Reading> {
    const remembered = new Map<number, ItemSettings>();
    for (const ref of refs) this.recall(ref, remembered);
    const wanted = new Set([
      ...refs,
      ...[...remembered.values()].flatMap(({ pools }) => pools.map(({ itemId }) => itemId)),
    ]);
    for (;;) {
      const reading = await this.store.read([...wanted], reads);
      const settings = this.learn(reading.items);
      const missed = reading.items
        .flatMap((item) => item.settings.pools)
        .filter(({ itemId }) => !settings.has(itemId) && !wanted.has(itemId));
      if (missed.length === 0) return { ...reading, settings };
      for (const { itemId } of missed) wanted.add(itemId);
    }
  }

  /** Keeps what a read has just seen. */
  learn(states: readonly ItemState[]): Items {
    for (const { settings } of states) {
      this.byId.set(settings.id, settings);
      if (settings.ended !== "archived") this.idsBySku.set(settings.sku, settings.id);
    }
    return itemsBy(states.map(({ settings }) => settings));
  }

  forget(ref: ItemRef): void {
    this.byId.delete(this.idOf(ref));
  }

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

  /** For those of the items whose plans are not known, loads the plans that they have now, which may be newer. */
  async loadCurrentPlans(items: Iterable<ItemSettings>): Promise<void> {
    for (const item of items) {
      if (this.plans.isKnownFor(item)) continue;
      const { id } = item;
      // One at a time, so that additions that come during a load are all caught up with by the next.
      const loading = this.loadingPlans.get(id) ?? this.loadPlan(id).finally(() => this.loadingPlans.delete(id));
      this.loadingPlans.set(id, loading);
      await loading;
    }
  }

  private async loadPlan(id: number): Promise<void> {
    const item = (await this.read([id])).settings.get(id);
    if (item && item.unitCount !== null) await this.plans.of(item);
  }

  private idOf(ref: ItemRef): number {
    return typeof ref === "number" ? ref : (this.idsBySku.get(ref) ?? 0);
  }

  /** Adds the item and its pools to `found`, and says whether all of them are remembered. */
  private recall(ref: ItemRef, found: Map<number, ItemSettings>): boolean {
    const item = this.byId.get(this.idOf(ref));
    // A sku passes to another item at an archive, and an id does if a failover has lost its item.
    if (!item || (typeof ref === "string" && (item.sku !== ref || item.ended === "archived"))) return false;
    if (found.has(item.id)) return true;
    if (!item.pools.every(({ itemId, sku }) => this.byId.peek(itemId)?.sku === sku && this.recall(itemId, found)))
      return false;
    found.set(item.id, item);
    return true;
  }
}
