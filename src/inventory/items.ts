import { randomInt } from "node:crypto";
import { attribute, type By, byOf } from "../domain/attribution.js";
import type { Reopen } from "../domain/commands/reopen.js";
import type { Update } from "../domain/commands/update.js";
import { invalidRequest } from "../domain/errors.js";
import { isFailure } from "../domain/failure.js";
import type { AdjustInput, UpdateItemInput } from "../domain/inputs.js";
import { toItem, withPools } from "../domain/item.js";
import { nestingRule, toSettingChanges } from "../domain/item-settings.js";
import type { ItemSettings, NewItem } from "../domain/records.js";
import { itemExists, unknownItem } from "../domain/refusals.js";
import { evenShards } from "../domain/stock.js";
import type { Adjusted, Item, ItemResult } from "../domain/types.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import { eventWrite, shardWrite } from "../domain/writes.js";
import type { Engine } from "../engine/engine.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { readClock } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { transact } from "../mysql/transaction.js";
import { findItems, insertItems } from "../store/item-queries.js";
import { writeRows } from "../store/row-queries.js";
import { refuseTakenCodes } from "./codes.js";
import { bySku, findAll } from "./item-reads.js";
import { refuseWhileUnitsArrive, storeUnits } from "./units.js";

/** And a millisecond more for each unit. */
const CREATE_TIMEOUT_MS = 5000;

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
  // An item's pools never change, so they need no lock.
  const [pools, now] = await pool.read((session) => session.all([findItems(added.pools), readClock]));
  for (const sku of added.pools) {
    const found = pools.find((state) => state.settings.sku === sku);
    if (!found || found.settings.rehearsal || found.settings.ended === "archived") return unknownItem(sku);
    const broken = nestingRule(found.settings);
    if (broken) throw invalidRequest("pools", broken);
  }

  try {
    const [stored] = await transact(pool, { timeoutMs: CREATE_TIMEOUT_MS + (added.unitCount ?? 0) }, (session) =>
      storeItems(session, [added], undefined, by),
    );
    if (!stored) return unknownItem(added.sku);
    if (added.units) engine.catalog.plans.learn(stored.settings, added.units);
    const poolItems = bySku(pools.map((state) => toItem(state, now)));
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
  by: By = {},
): Promise<{ item: Item; settings: ItemSettings }[]> {
  const insert = insertItems(
    added.map((item) => ({ ...item, version: firstVersion(), planToken: item.units && randomInt(2 ** 48 - 1) })),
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
  attribute(events, by);
  const batch = { at: now, token: randomInt(2 ** 48 - 1), rehearsal: added[0]?.rehearsal ?? false };
  await session.all([shardWrite(states.flatMap((state) => state.shards)), eventWrite(events, batch)].map(writeRows));
  return stored;
}

export function updateItem(
  pool: ConnectionPool,
  engine: Engine,
  sku: string,
  input: UpdateItemInput,
): Promise<ItemResult> {
  return changeSettings(pool, engine, { kind: "update", sku, changes: toSettingChanges(input), by: byOf(input) });
}

export async function changeSettings(
  pool: ConnectionPool,
  engine: Engine,
  command: (Update | Reopen) & { by: By },
): Promise<ItemResult> {
  const pools = await poolsOf(pool, engine, command.sku);
  const result = await engine.submit(command, DEFAULT_WAIT_MS);
  // Only a saving: a round would find out by itself, as those of other processes do.
  engine.catalog.forget(command.sku);
  return result.ok ? { ...result, item: withPools(result.item, pools) } : result;
}

export async function adjustItem(
  pool: ConnectionPool,
  engine: Engine,
  sku: string,
  input: AdjustInput,
): Promise<Adjusted> {
  const pools = await poolsOf(pool, engine, sku);
  const { idempotencyKey, delta, add, remove } = input;
  if (add) await refuseWhileUnitsArrive(pool, sku, add);
  const common = { sku, idempotencyKey, reason: input.reason ?? null, by: byOf(input) };
  const result = await (delta
    ? engine.submit({ kind: "adjust", ...common, delta }, DEFAULT_WAIT_MS)
    : engine.submit({ kind: "adjustUnits", ...common, add: add ?? [], remove: remove ?? [] }, DEFAULT_WAIT_MS));
  return result.ok ? { ...result, item: withPools(result.item, pools) } : result;
}

/** Read before the change, since a failure after it would have nothing true to say. */
export async function poolsOf(pool: ConnectionPool, engine: Engine, sku: string): Promise<Map<string, Item>> {
  const settings = await engine.catalog.settingsOf([sku]);
  return bySku(await findAll(pool, settings.get(sku)?.pools ?? []));
}
