import type { Engine } from "../../engine/engine.js";
import { type By, byOf } from "../../ledger/events.js";
import type { Item } from "../../ledger/item.js";
import { withPools } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import type { Reopen } from "./commands/reopen.js";
import type { Update } from "./commands/update.js";
import type { AdjustInput, SetStockInput, UpdateItemInput } from "./inputs.js";
import { bySku, findAll } from "./item-reads.js";
import { toSettingChanges } from "./new-item.js";
import { salesSince } from "./sales-since.js";
import type { AdjustResult, ItemResult, ReopenResult, SetStockResult } from "./types.js";
import { refuseWhileUnitsArrive } from "./units.js";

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
  command: Update & { by: By },
): Promise<ItemResult>;
export async function changeSettings(
  pool: ConnectionPool,
  engine: Engine,
  command: Reopen & { by: By },
): Promise<ReopenResult>;
export async function changeSettings(
  pool: ConnectionPool,
  engine: Engine,
  command: (Update | Reopen) & { by: By },
): Promise<ReopenResult> {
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
): Promise<AdjustResult> {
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
  return bySku(await findAll(pool, settings.get(sku)?.pools.map((pool) => pool.sku) ?? []));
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
  const result = await engine.submit(
    { kind: "setStock", sku, idempotencyKey, figure, count: (stock ?? unsold) as number, asOf, ...notes },
    DEFAULT_WAIT_MS,
  );
  return result.ok ? { ...result, item: withPools(result.item, pools) } : result;
}
