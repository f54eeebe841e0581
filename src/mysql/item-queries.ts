import { type SQL, sql } from "drizzle-orm";
import mysql from "mysql2";
import { LOW_SHARE_DIVISOR } from "../domain/rebalance-plan.js";
import type { ItemSettings, ItemState, NewItem } from "../domain/records.js";
import { list, type Query, type RowOf, select, toIsoTime, toSqlTime, valuesTable, write } from "./query.js";
import { items, shards } from "./schema.js";

type ShardFigures = [shard: number, version: number, available: number, held: number, sold: number, demand: number];
type ItemRow = RowOf<typeof items> & { shard_figures: ShardFigures[] | null };

/** Longer than any rehearsal runs. */
const REHEARSAL_END = mysql.raw("utc_timestamp(3) + interval 3 hour");

/** One statement, and so one snapshot. It takes no lock. */
function selectItems(condition: SQL): SQL {
  return sql`select ${items}.*,
    (select json_arrayagg(json_array(shard, ${shards.version}, available, held, sold, demand))
      from ${shards} where ${shards.itemId} = ${items.id}) as shard_figures
    from ${items} where ${condition}`;
}

function toItemState(row: ItemRow): ItemState {
  return {
    settings: {
      id: row.id,
      sku: row.sku,
      version: row.version,
      shards: row.shards,
      perUserLimit: row.per_user_limit,
      opensAt: toIsoTime(row.opens_at),
      closesAt: toIsoTime(row.closes_at),
      paused: row.paused !== 0,
      pools: row.pools,
      category: row.category,
      rehearsal: row.rehearsal_until !== null,
    },
    stock: row.stock,
    shards: (row.shard_figures ?? [])
      .map(([shard, version, available, held, sold, demand]) => {
        return { itemId: row.id, shard, version, available, held, sold, demand };
      })
      .sort((a, b) => a.shard - b.shard),
  };
}

export function findItems(skus: readonly string[]): Query<ItemState[]> {
  return select(skus.length === 0 ? null : selectItems(sql`${items.sku} in (${list(skus)})`), toItemState);
}

export function listItems(after: string, limit: number): Query<ItemState[]> {
  return select(
    sql`${selectItems(sql`${items.sku} > ${after} and rehearsal_until is null`)} order by ${items.sku} limit ${limit}`,
    toItemState,
  );
}

export function insertItems(added: readonly (NewItem & Pick<ItemSettings, "version">)[]): Query<void> {
  const rows = added.map((item) => [
    item.sku,
    item.version,
    item.stock,
    item.shards,
    item.perUserLimit,
    toSqlTime(item.opensAt),
    toSqlTime(item.closesAt),
    item.paused,
    JSON.stringify(item.pools),
    item.category,
    item.rehearsal ? REHEARSAL_END : null,
  ]);
  return write(sql`insert into ${items}
    (sku, version, stock, shards, per_user_limit, opens_at, closes_at, paused, pools, category, rehearsal_until)
    values ${list(rows)}`);
}

/** All of the item's shards must be locked. */
export function updateSettings(item: ItemSettings): Query<void> {
  return write(sql`update ${items} set version = ${item.version}, shards = ${item.shards},
    per_user_limit = ${item.perUserLimit}, opens_at = ${toSqlTime(item.opensAt)}, closes_at = ${toSqlTime(item.closesAt)},
    paused = ${item.paused}, category = ${item.category} where id = ${item.id}`);
}

/** Rounds on different shards can meet on these rows, so they are written in key order. */
export function addToStock(changes: readonly [itemId: number, delta: number][]): Query<void> {
  if (changes.length === 0) return write(null);
  return write(sql`update ${valuesTable(changes.toSorted(([a], [b]) => a - b))} as given (id, delta)
    straight_join ${items} as item force index (primary) on item.id = given.id set item.stock = item.stock + given.delta`);
}

/** The items for which `planRebalance` has a plan. */
export function findSkusRunningLow(): Query<string[]> {
  return select(
    sql`select sku from ${items} join (
      select item_id from ${shards} group by item_id
      having min(available) * ${LOW_SHARE_DIVISOR} * count(*) < sum(available)
        and (sum(available) >= count(*) or max(available = 0 and demand > 0))
    ) as low on low.item_id = ${items.id}`,
    (row: { sku: string }) => row.sku,
  );
}
