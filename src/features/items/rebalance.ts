import { sql } from "drizzle-orm";
import type { Engine } from "../../engine/engine.js";
import { unknownItem } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { select } from "../../platform/mysql/query.js";
import { isRunningLow, planRebalance } from "./commands/rebalance.js";
import { findItems } from "./item-queries.js";
import { items, shards } from "./tables.js";
import type { RebalanceResult } from "./types.js";

/** `least` is of the emptiest shard, and `leastInDemand` of the emptiest that has had buyers. */
type Spread = { sku: string; shards: number; available: number; least: number; leastInDemand: number | null };

/** Leaves out the items whose shards are as even as a new item's, and have had no buyer since. */
const findSpreads = select(
  sql`select sku, spread.* from (
      select item_id, count(*) as shards, sum(available) as available, min(available) as least,
        min(if(demand > 0, available, null)) as leastInDemand
      from ${shards} group by item_id
      having max(${shards.available}) - least > if(leastInDemand is null, 1, 0)
    ) as spread join ${items} on ${items.id} = spread.item_id where ended is null`,
  (row: Spread) => row,
);

export async function findSkusRunningLow(pool: ConnectionPool): Promise<string[]> {
  const isLow = (item: Spread): boolean =>
    isRunningLow({ available: item.least, demand: 0 }, item) ||
    (item.leastInDemand !== null && isRunningLow({ available: item.leastInDemand, demand: 1 }, item));
  return (await pool.one(findSpreads)).filter(isLow).map(({ sku }) => sku);
}

/** Looks without locks first, so an item that needs nothing is not held up. The round plans afresh under its locks. */
export async function rebalanceItem(pool: ConnectionPool, engine: Engine, sku: string): Promise<RebalanceResult> {
  const [state] = await pool.one(findItems([sku]));
  if (!state) return unknownItem(sku);
  if (!planRebalance(state.shards)) return { ok: true, moved: 0 };
  return engine.submit({ kind: "rebalance", sku }, DEFAULT_WAIT_MS);
}
