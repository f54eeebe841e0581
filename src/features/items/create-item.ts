import { randomInt } from "node:crypto";
import type { Engine } from "../../engine/engine.js";
import { invalidRequest, StockgateError } from "../../ledger/errors.js";
import { attribute, type By } from "../../ledger/events.js";
import { isFailure } from "../../ledger/failure.js";
import type { Draw, Item, ItemSettings } from "../../ledger/item.js";
import { toItem, withPools } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import { itemsBy } from "../../ledger/routing.js";
import { evenShards } from "../../ledger/stock.js";
import { eventWrite, shardWrite } from "../../ledger/writes.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readClock } from "../../platform/mysql/query.js";
import { writeRows } from "../../platform/mysql/row-queries.js";
import type { Session } from "../../platform/mysql/session.js";
import { transact } from "../../platform/mysql/transaction.js";
import { EVENT_BATCHES } from "../feed/tables.js";
import { planCacheOf } from "../seats/plan-cache.js";
import { refuseExposedCodes, refuseTakenCodes } from "./codes.js";
import { findItems, insertItems } from "./item-queries.js";
import { bySku } from "./item-reads.js";
import type { NewItem } from "./new-item.js";
import { faultInPools, resolvePools } from "./pools.js";
import { SHARDS } from "./tables.js";
import type { ItemResult } from "./types.js";
import { itemExists } from "./types.js";
import { storeUnits } from "./units.js";

/** And a millisecond more for each unit. */
export const CREATE_TIMEOUT_MS = 5000;

/**
 * A failover or a restore can lose an item, and MySQL then gives its id to the next. A process that remembers the lost
 * one must not find its version on the other's rows.
 */
const firstVersion = (): number => randomInt(1, 2 ** 30);

export async function createItem(
  pool: ConnectionPool,
  engine: Engine,
  added: NewItem,
  by: By = {},
): Promise<ItemResult> {
  // They need no lock: an item whose pool is archived meanwhile is only closed from the start.
  const { items: states, settings: items, now } = await engine.catalog.read(added.pools.map(({ sku }) => sku));
  const pools = resolvePools(added.pools, items);
  if (!Array.isArray(pools)) return pools;
  const fault = faultInPools({ ...added, pools }, items);
  if (fault) throw invalidRequest("pools", fault);
  if (added.units && !added.secret && !added.rehearsal) await refuseExposedCodes(pool, added.units);

  try {
    const [stored] = await transact(pool, { timeoutMs: CREATE_TIMEOUT_MS + (added.unitCount ?? 0) }, (session) =>
      storeItems(session, [added], undefined, () => by),
    );
    if (!stored) return unknownItem(added.sku);
    if (added.units) planCacheOf(engine).learn(stored.settings, added.units);
    const poolItems = bySku(states.map((state) => toItem(state, now)));
    return { ok: true, item: withPools(stored.item, poolItems), replayed: false };
  } catch (error) {
    if (!isFailure(error, "duplicate")) throw error;
    if (added.secret && (await pool.one(findItems([added.sku]))).length === 0)
      await refuseTakenCodes(pool, added.units ?? []);
    return itemExists(added.sku);
  }
}

/** Writes new items with their shards and events. `session` must be in a transaction. */
export async function storeItems(
  session: Session,
  added: readonly NewItem[],
  onUnits?: (written: number) => void,
  by: (sku: string) => By = () => ({}),
): Promise<{ item: Item; settings: ItemSettings }[]> {
  const own = new Set(added.map(({ sku }) => sku));
  const later = added.filter(({ pools }) => pools.some(({ sku }) => own.has(sku)));
  if (later.length > 0) {
    const first = await storeItems(
      session,
      added.filter((item) => !later.includes(item)),
      onUnits,
      by,
    );
    return [...first, ...(await storeItems(session, later, onUnits, by))];
  }
  const pools = itemsBy(
    (await session.one(findItems([...new Set(added.flatMap((item) => item.pools.map(({ sku }) => sku)))]))).map(
      ({ settings }) => settings,
    ),
  );
  const drawsFor = (item: NewItem): Draw[] => {
    const draws = resolvePools(item.pools, pools);
    if (Array.isArray(draws)) return draws;
    throw new StockgateError("busy", `The pool "${draws.sku}" was archived meanwhile. Nothing was changed.`);
  };
  const insert = insertItems(
    added.map((item) => ({
      ...item,
      pools: drawsFor(item),
      version: firstVersion(),
      planToken: item.units && randomInt(2 ** 48 - 1),
    })),
  );
  const [, inserted, now] = await session.all([insert, findItems(added.map(({ sku }) => sku)), readClock]);
  const states = inserted
    .sort((a, b) => a.settings.id - b.settings.id)
    .map((state) => ({ ...state, shards: evenShards(state.settings, state.stock) }));
  const unitsBySku = new Map(added.map(({ sku, units }) => [sku, units]));
  for (const { settings } of states) {
    const units = unitsBySku.get(settings.sku);
    if (units) await storeUnits(session, settings, units, onUnits);
  }
  const stored = states.map((state) => ({ item: toItem(state, now), settings: state.settings }));
  // What depends on the moment and on other items is no part of the event.
  const events = stored.map(({ item: { sellable, state, ...data } }) => ({
    type: "item.created",
    sku: data.sku,
    data,
  }));
  for (const event of events) attribute([event], by(event.sku));
  const batch = { at: now, token: randomInt(2 ** 48 - 1), rehearsal: added[0]?.rehearsal ?? false };
  await session.all(
    [
      shardWrite(
        SHARDS,
        states.flatMap((state) => state.shards),
      ),
      eventWrite(EVENT_BATCHES, events, batch),
    ].flatMap((write) => writeRows(write)),
  );
  return stored;
}
