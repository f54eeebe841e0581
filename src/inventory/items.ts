import { randomInt } from "node:crypto";
import { invalidRequest } from "../domain/errors.js";
import type { AdjustInput, ListItemsQuery, UpdateItemInput } from "../domain/inputs.js";
import { nestingRule, toSettingChanges } from "../domain/item-settings.js";
import { type NewItem, toItem } from "../domain/records.js";
import { itemExists, unknownItem } from "../domain/refusals.js";
import { evenShards } from "../domain/stock.js";
import type { AdjustResult, Item, ItemPage, ItemResult } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE, DEFAULT_WAIT_MS } from "../domain/values.js";
import { insertEvents } from "../mysql/event-queries.js";
import { isFailure } from "../mysql/failure.js";
import { findItems, insertItems, listItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import { readClock } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { saveShards } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";
import type { WritePath } from "./write-path.js";

const CREATE_TIMEOUT_MS = 5000;

/**
 * A failover or a restore can lose an item, and MySQL then gives its id to the next. A process that remembers the lost
 * one must not find its version on the other's rows.
 */
const firstVersion = (): number => randomInt(1, 2 ** 30);

export async function createItem(pool: Pool, added: NewItem): Promise<ItemResult> {
  // An item's pools never change, so they need no lock.
  const pools = await pool.one(findItems(added.pools));
  for (const sku of added.pools) {
    const found = pools.find((state) => state.settings.sku === sku);
    if (!found || found.settings.rehearsal) return unknownItem(sku);
    const broken = nestingRule(found.settings);
    if (broken) throw invalidRequest("pools", broken);
  }

  try {
    const [item] = await transact(pool, { timeoutMs: CREATE_TIMEOUT_MS }, (session) => storeItems(session, [added]));
    return item ? { ok: true, item, replayed: false } : unknownItem(added.sku);
  } catch (error) {
    if (isFailure(error, "duplicate")) return itemExists(added.sku);
    throw error;
  }
}

/** Writes new items with their shards and events. `session` must be in a transaction. */
export async function storeItems(session: Session, added: readonly NewItem[]): Promise<Item[]> {
  const insert = insertItems(added.map((item) => ({ ...item, version: firstVersion() })));
  const [, inserted, now] = await session.all([insert, findItems(added.map(({ sku }) => sku)), readClock]);
  const states = inserted
    .sort((a, b) => a.settings.id - b.settings.id)
    .map((state) => ({ ...state, shards: evenShards(state.settings, state.stock) }));
  const items = states.map(toItem);
  const events = items.map((item) => ({ type: "item.created", sku: item.sku, data: item }));
  await session.all([
    saveShards(states.flatMap((state) => state.shards)),
    insertEvents(events, now, added[0]?.rehearsal),
  ]);
  return items;
}

export async function updateItem(writePath: WritePath, sku: string, input: UpdateItemInput): Promise<ItemResult> {
  const result = await writePath.submit({ kind: "update", sku, changes: toSettingChanges(input) }, DEFAULT_WAIT_MS);
  // Only a saving: a round would find out by itself, as those of other processes do.
  writePath.catalog.forget(sku);
  return result;
}

export function adjustItem(writePath: WritePath, sku: string, input: AdjustInput): Promise<AdjustResult> {
  return writePath.submit({ kind: "adjust", sku, ...input, reason: input.reason ?? null }, DEFAULT_WAIT_MS);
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
