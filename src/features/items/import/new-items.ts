import { sql } from "drizzle-orm";
import type { Draw, ItemSettings } from "../../../ledger/item.js";
import type { ItemRef } from "../../../ledger/routing.js";
import { itemsBy } from "../../../ledger/routing.js";
import { write } from "../../../platform/mysql/query.js";
import type { Session } from "../../../platform/mysql/session.js";
import { MAX_ALLOCATIONS } from "../allocations.js";
import { storeItems } from "../create-item.js";
import type { NewItem } from "../new-item.js";
import { faultInPools, MAX_POOL_DEPTH, resolvePools } from "../pools.js";
import { items as itemsTable } from "../tables.js";

const ITEMS_AT_ONCE = 1000;
/** Keeps a statement small where items have many shards. */
const SHARDS_AT_ONCE = 16_000;
/** An item and each level of its pools may be an allocation, which comes after its source. */
const MAX_LEVELS = 2 * (MAX_POOL_DEPTH + 1);

/** Each entry comes after those that it `needs`. The `tangled` ones are on or behind a circle, or far too deep. */
export function inOrderOfDepth<Entry>(
  entries: ReadonlyMap<string, Entry>,
  needs: (entry: Entry) => string[],
): { ordered: Entry[]; tangled: Set<Entry> } {
  const left = new Map(entries);
  const levels: Entry[][] = [];
  while (left.size > 0 && levels.length < MAX_LEVELS) {
    const ready = [...left].filter(([, entry]) => !needs(entry).some((sku) => left.has(sku)));
    for (const [sku] of ready) left.delete(sku);
    levels.push(ready.map(([, entry]) => entry));
  }
  return { ordered: [...levels.flat(), ...left.values()], tangled: new Set(left.values()) };
}

/** The stored items, and those that an import has accepted so far. The latter have made-up ids below zero. */
export class Draft {
  private readonly items: Map<ItemRef, ItemSettings>;
  private readonly allocationCounts = new Map<string, number>();

  constructor(stored: Iterable<ItemSettings>) {
    this.items = itemsBy(stored);
  }

  /** A pool that was not accepted has a fault of its own. */
  faultInPools(item: NewItem): string | null {
    const pools = resolvePools(item.pools, this.items);
    return Array.isArray(pools) ? faultInPools({ ...item, pools }, this.items) : null;
  }

  faultInSource({ source, unlimited }: NewItem): string | null {
    if (!source) return null;
    const found = this.items.get(source.sku);
    if (!found || found.id > 0)
      return `An import creates an allocation only together with its source, "${source.sku}". Use \`items allocate\`.`;
    if (unlimited || found.unlimited || found.source)
      return "An allocation and its source must have stock, and the source cannot be an allocation itself.";
    const isFull = (this.allocationCounts.get(source.sku) ?? 0) >= MAX_ALLOCATIONS;
    return isFull ? `"${source.sku}" would have more than ${MAX_ALLOCATIONS} allocations.` : null;
  }

  accept(item: NewItem): void {
    const pools = resolvePools(item.pools, this.items);
    const settings: ItemSettings = {
      ...item,
      id: -1 - this.items.size,
      pools: Array.isArray(pools) ? pools : [],
      version: 0,
      allocations: [],
      planToken: null,
      ended: null,
      endedAt: null,
      short: 0,
      shortOf: null,
      shortSince: null,
    };
    this.items.set(settings.id, settings).set(item.sku, settings);
    const source = item.source?.sku;
    if (source) this.allocationCounts.set(source, (this.allocationCounts.get(source) ?? 0) + 1);
  }
}

/**
 * `items` are in order of depth, and have the source of each allocation among them. `onItems` is told how many are done
 * in all, and `onUnits` how many more are.
 */
export async function createItems(
  session: Session,
  items: readonly NewItem[],
  { onItems, onUnits }: { onItems?: (done: number) => void; onUnits?: (written: number) => void },
): Promise<void> {
  const mostShards = items.reduce((most, item) => Math.max(most, item.shards), 1);
  const step = Math.min(ITEMS_AT_ONCE, Math.floor(SHARDS_AT_ONCE / mostShards));
  const ids = new Map<string, number>();
  const allocations = new Map<number, Draw[]>();
  const withSourceId = (item: NewItem): NewItem =>
    item.source ? { ...item, source: { ...item.source, itemId: ids.get(item.source.sku) as number } } : item;
  while (ids.size < items.length) {
    const next = items.slice(ids.size, ids.size + step);
    const waiting = next.findIndex(({ source }) => source && !ids.has(source.sku));
    const batch = (waiting > 0 ? next.slice(0, waiting) : next).map(withSourceId);
    for (const { item, settings } of await storeItems(session, batch, onUnits)) {
      const { id: itemId, sku, source } = settings;
      ids.set(sku, itemId);
      if (source)
        allocations.set(source.itemId, [...(allocations.get(source.itemId) ?? []), { itemId, sku, each: item.stock }]);
    }
    onItems?.(ids.size);
  }
  // Nobody else can see these sources yet, so this needs no round.
  for (const [id, draws] of allocations)
    await session.one(write(sql`update ${itemsTable} set allocations = ${JSON.stringify(draws)} where id = ${id}`));
}
