import { planRebalance } from "../domain/rebalance-plan.js";
import { unknownItem } from "../domain/refusals.js";
import type { RebalanceResult } from "../domain/types.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import { findItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import type { WritePath } from "./write-path.js";

/** Looks without locks first, so an item that needs nothing is not held up. The round plans afresh under its locks. */
export async function rebalanceItem(pool: Pool, writePath: WritePath, sku: string): Promise<RebalanceResult> {
  const [state] = await pool.one(findItems([sku]));
  if (!state) return unknownItem(sku);
  if (!planRebalance(state.shards)) return { ok: true, moved: 0 };
  return writePath.submit({ kind: "rebalance", sku }, DEFAULT_WAIT_MS);
}
