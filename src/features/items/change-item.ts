import type { Engine } from "../../engine/engine.js";
import { invalidRequest } from "../../ledger/errors.js";
import { type By, byOf } from "../../ledger/events.js";
import type { Item, ItemSettings } from "../../ledger/item.js";
import { toItem, withPools } from "../../ledger/item.js";
import type { UnknownItem } from "../../ledger/refusals.js";
import { unknownItem } from "../../ledger/refusals.js";
import type { ItemRef, Items } from "../../ledger/routing.js";
import { drawsOf } from "../../ledger/routing.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readClock } from "../../platform/mysql/query.js";
import type { Reopen } from "./commands/reopen.js";
import type { SetStock } from "./commands/set-stock.js";
import type { Update } from "./commands/update.js";
import { relativesOf } from "./family.js";
import type { AdjustInput, SetStockInput, UpdateItemInput } from "./inputs.js";
import { findItems, findTiers } from "./item-queries.js";
import { bySku } from "./item-reads.js";
import { toSettingChanges } from "./new-item.js";
import { faultInPools, resolvePools } from "./pools.js";
import { salesSince } from "./sales-since.js";
import type { AdjustResult, ItemResult, ReopenResult, SetStockResult } from "./types.js";
import { refuseWhileUnitsArrive } from "./units.js";

export async function updateItem(
  pool: ConnectionPool,
  engine: Engine,
  sku: string,
  input: UpdateItemInput,
): Promise<ItemResult> {
  const command = { kind: "update", sku, changes: toSettingChanges(input), by: byOf(input) } as const;
  const { pools } = command.changes;
  if (!pools) return changeSettings(pool, engine, command);
  const { settings: items } = await engine.catalog.read([sku, ...pools.map((each) => each.sku)]);
  const [item, draws] = [items.get(sku), resolvePools(pools, items)];
  if (!item || !Array.isArray(draws)) return item ? (draws as UnknownItem) : unknownItem(sku);
  // All that it would draw on is locked with it, so that two updates cannot make a circle between them.
  const also = drawsOf({ pools: draws }, items)
    .map(({ itemId }) => itemId)
    .filter((id) => id !== item.id);
  await checkTiers(pool, engine, { ...item, pools: draws }, items);
  return changeSettings(pool, engine, { ...command, also });
}

export async function reopenItem(pool: ConnectionPool, engine: Engine, sku: string, by: By): Promise<ReopenResult> {
  const source = (await engine.catalog.read([sku])).settings.get(sku)?.source;
  return changeSettings(pool, engine, { kind: "reopen", sku, also: source ? [source.itemId] : [], by });
}

/** The items that are made of this one must stay sound too. */
async function checkTiers(pool: ConnectionPool, engine: Engine, changed: ItemSettings, known: Items): Promise<void> {
  let fault = faultInPools(changed, known);
  for (let level = [changed.id]; level.length > 0 && !fault; ) {
    const tiers = (await pool.one(findTiers(level)))
      .map(({ settings }) => settings)
      .filter(({ ended }) => ended !== "archived");
    level = tiers.map(({ id }) => id);
    const items = new Map([...(await engine.catalog.read(level)).settings, ...known, [changed.id, changed]]);
    for (const tier of tiers)
      fault ??= faultInPools(tier, items)?.concat(`, and "${tier.sku}" is made of this item`) ?? null;
  }
  if (fault) throw invalidRequest("pools", fault);
}

async function changeSettings(pool: ConnectionPool, engine: Engine, command: Update & { by: By }): Promise<ItemResult>;
async function changeSettings(
  pool: ConnectionPool,
  engine: Engine,
  command: Reopen & { by: By },
): Promise<ReopenResult>;
async function changeSettings(
  pool: ConnectionPool,
  engine: Engine,
  command: (Update | Reopen) & { by: By },
): Promise<ReopenResult> {
  const pools = await poolsOf(pool, engine, command.sku, command.also);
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
): Promise<AdjustResult> {
  const pools = await poolsOf(pool, engine, sku);
  const { idempotencyKey, delta, add, remove } = input;
  if (add) await refuseWhileUnitsArrive(pool, sku, add);
  const also = add ? await relativesOf(engine, sku) : [];
  const common = { sku, idempotencyKey, reason: input.reason ?? null, by: byOf(input) };
  const result = await (delta
    ? engine.submit({ kind: "adjust", ...common, delta }, DEFAULT_WAIT_MS)
    : engine.submit({ kind: "adjustUnits", ...common, also, add: add ?? [], remove: remove ?? [] }, DEFAULT_WAIT_MS));
  return result.ok ? { ...result, item: withPools(result.item, pools) } : result;
}

/** Read before the change, since a failure after it would have nothing true to say. */
export async function poolsOf(
  pool: ConnectionPool,
  engine: Engine,
  sku: string,
  others: readonly ItemRef[] = [],
): Promise<Map<string, Item>> {
  const known = await engine.catalog.settingsOf([sku]);
  const item = known.get(sku);
  const refs = [...(item ? drawsOf(item, known) : []).map(({ itemId }) => itemId), ...others];
  if (refs.length === 0) return new Map();
  const [states, now] = await pool.read((session) => session.all([findItems(refs), readClock]));
  return bySku(states.map((state) => toItem(state, now)));
}

export async function setItemStock(
  pool: ConnectionPool,
  engine: Engine,
  sku: string,
  { idempotencyKey, stock, unsold, asOf: time, actor, reason }: SetStockInput,
): Promise<SetStockResult> {
  const pools = await poolsOf(pool, engine, sku);
  const figure = typeof stock === "number" ? "stock" : "unsold";
  const asOf = time ? (await salesSince(pool, time, [sku])).get(sku)?.asOf : null;
  if (asOf === undefined) return unknownItem(sku);
  const notes = { actor: actor ?? null, reason: reason ?? null };
  const count = (stock ?? unsold) as number;
  const result = await submitCount(
    engine,
    { kind: "setStock", sku, idempotencyKey, figure, count, asOf, ...notes },
    DEFAULT_WAIT_MS,
  );
  return result.ok ? { ...result, item: withPools(result.item, pools) } : result;
}

/** The shelf has the units of the item's allocations too, so the count locks those as well. */
export async function submitCount(engine: Engine, command: SetStock, waitMs: number): Promise<SetStockResult> {
  for (let also: number[] = []; ; ) {
    const result = await engine.submit({ ...command, also }, waitMs);
    if (!("needs" in result)) return result;
    also = result.needs;
  }
}
