import { invalidRequest } from "../domain/errors.js";
import type { CreateItemInput, ListItemsQuery } from "../domain/inputs.js";
import { type ItemSettings, type ItemState, toItem } from "../domain/records.js";
import { itemExists, unknownItem } from "../domain/refusals.js";
import { splitEvenly } from "../domain/routing.js";
import type { Item, ItemPage, ItemResult } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE } from "../domain/values.js";
import { insertEvents } from "../mysql/event-queries.js";
import { isFailure } from "../mysql/failure.js";
import { findItems, insertItem, listItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import { readClock } from "../mysql/query.js";
import { saveShards } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";

const CREATE_TIMEOUT_MS = 5000;
const DEFAULT_SHARDS = 16;
const LEAST_STOCK_TO_SHARD = 100;

export async function createItem(pool: Pool, input: CreateItemInput): Promise<ItemResult> {
  const settings: Omit<ItemSettings, "id"> = {
    sku: input.sku,
    version: 1,
    shards: input.shards ?? (input.stock < LEAST_STOCK_TO_SHARD ? 1 : DEFAULT_SHARDS),
    perUserLimit: input.perUserLimit ?? null,
    opensAt: input.opensAt ? new Date(input.opensAt).toISOString() : null,
    closesAt: input.closesAt ? new Date(input.closesAt).toISOString() : null,
    paused: input.paused ?? false,
    pools: input.pools ?? [],
    category: input.category ?? null,
  };

  // An item's pools never change, so they need no lock.
  const pools = await pool.one(findItems(settings.pools));
  for (const sku of settings.pools) {
    const found = pools.find((state) => state.settings.sku === sku);
    if (!found) return unknownItem(sku);
    if (found.settings.pools.length > 0) {
      throw invalidRequest("pools", `cannot nest: "${sku}" has pools of its own. List each pool on this item instead`);
    }
  }

  try {
    return { ok: true, item: await store(pool, settings, input.stock), replayed: false };
  } catch (error) {
    if (isFailure(error, "duplicate")) return itemExists(settings.sku);
    throw error;
  }
}

function store(pool: Pool, settings: Omit<ItemSettings, "id">, stock: number): Promise<Item> {
  return transact(pool, { timeoutMs: CREATE_TIMEOUT_MS }, async (session) => {
    const [itemId, now] = await session.all([insertItem(settings, stock), readClock]);
    const state: ItemState = {
      settings: { ...settings, id: itemId },
      stock,
      shards: splitEvenly(stock, settings.shards).map((available, shard) => {
        return { itemId, shard, version: settings.version, available, held: 0, sold: 0, demand: 0 };
      }),
    };
    const item = toItem(state);
    await session.all([
      saveShards(state.shards),
      insertEvents([{ type: "item.created", sku: item.sku, data: item }], now),
    ]);
    return item;
  });
}

export async function getItem(pool: Pool, sku: string): Promise<Item | null> {
  const [state] = await pool.one(findItems([sku]));
  return state ? toItem(state) : null;
}

export async function pageOfItems(pool: Pool, query: ListItemsQuery): Promise<ItemPage> {
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const states = await pool.one(listItems(query.after ?? "", limit + 1));
  const items = states.slice(0, limit).map(toItem);
  return { items, next: states.length > limit ? (items.at(-1)?.sku ?? null) : null };
}
