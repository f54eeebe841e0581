import type { SetStockInput } from "../domain/inputs.js";
import { withPools } from "../domain/item.js";
import { unknownItem } from "../domain/refusals.js";
import type { SetStockResult } from "../domain/types.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import type { Engine } from "../engine/engine.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { poolsOf } from "./items.js";
import { salesSince } from "./sales-since.js";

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
