import type { Item, ItemState } from "../../ledger/item.js";
import { toItem, withPools } from "../../ledger/item.js";
import { DEFAULT_PAGE_SIZE } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { type Query, readClock } from "../../platform/mysql/query.js";
import type { ListItemsQuery } from "./inputs.js";
import { findItems, listItems } from "./item-queries.js";
import type { ItemPage } from "./types.js";

export function bySku(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [item.sku, item]));
}

/** The items that the query finds, as a caller sees them. */
async function readItems(pool: ConnectionPool, query: Query<ItemState[]>): Promise<Item[]> {
  const [states, now] = await pool.read((session) => session.all([query, readClock]));
  const items = states.map((state) => toItem(state, now));
  const known = bySku(items);
  const seen = new Set(states.map(({ settings }) => settings.id));
  for (let level = states; ; ) {
    const missing = new Set(
      level.flatMap(({ settings }) => settings.pools.map(({ itemId }) => itemId)).filter((id) => !seen.has(id)),
    );
    if (missing.size === 0) break;
    for (const id of missing) seen.add(id);
    level = await pool.one(findItems([...missing]));
    for (const state of level) known.set(state.settings.sku, toItem(state, now));
  }
  return items.map((item) => withPools(item, known));
}

/** Those that exist, in any order. */
export async function findAll(pool: ConnectionPool, skus: readonly string[]): Promise<Item[]> {
  return skus.length === 0 ? [] : readItems(pool, findItems(skus));
}

/** For each of the callers who shared one read. */
export function copyOf(item: Item | null): Item | null {
  return (
    item && {
      ...item,
      shardStock: [...item.shardStock],
      pools: item.pools.map((pool) => (typeof pool === "string" ? pool : { ...pool })),
      limits: item.limits.map((limit) => ({ ...limit })),
      allocations: [...item.allocations],
    }
  );
}

export async function pageOfItems(pool: ConnectionPool, query: ListItemsQuery): Promise<ItemPage> {
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const found = await readItems(pool, listItems(query.after ?? "", limit + 1, query.before ?? null));
  const items = found.slice(0, limit);
  const next = found.length > limit ? (items.at(-1)?.sku ?? null) : null;
  return { items: query.before ? items.reverse() : items, next };
}
