import { type SQL, sql } from "drizzle-orm";
import mysql from "mysql2";
import type { ItemSettings, ItemState } from "../../ledger/item.js";
import type { ItemRef } from "../../ledger/routing.js";
import type { AnyRow } from "../../ledger/tables.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, select, toSqlTime, write } from "../../platform/mysql/query.js";
import type { NewItem } from "./new-item.js";
import type { StoredItem } from "./tables.js";
import { ITEMS, items, shards } from "./tables.js";

type ShardFigures = [shard: number, version: number, available: number, held: number, sold: number, demand: number];
type ItemRow = AnyRow & { shard_figures: ShardFigures[] | null };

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
  const stored = layoutOf(ITEMS).read(row) as StoredItem & { rehearsalUntil: unknown };
  const { id } = stored;
  return {
    // Not spread: V8 would give each item a shape of its own, and drop the engine's compiled code at its first sale.
    settings: {
      id,
      sku: stored.sku,
      version: stored.version,
      shards: stored.shards,
      perUserLimit: stored.perUserLimit,
      opensAt: stored.opensAt,
      closesAt: stored.closesAt,
      paused: stored.paused,
      pools: stored.pools,
      unlimited: stored.unlimited,
      poolOnly: stored.poolOnly,
      limits: stored.limits ?? [],
      source: stored.sourceId === null ? null : { itemId: stored.sourceId, sku: stored.sourceSku as string },
      allocations: stored.allocations ?? [],
      category: stored.category,
      maxHoldMs: stored.maxHoldMs,
      queues: stored.queues ?? [],
      unitCount: stored.unitCount,
      planToken: stored.planToken,
      secret: stored.secret,
      ended: stored.ended,
      endedAt: stored.endedAt,
      short: stored.short,
      shortOf: stored.shortOf,
      shortSince: stored.shortSince,
      rehearsal: stored.rehearsalUntil !== null,
    },
    stock: stored.stock,
    shards: (row.shard_figures ?? [])
      .map(([shard, version, available, held, sold, demand]) => {
        return { itemId: id, shard, version, available, held, sold, demand };
      })
      .sort((a, b) => a.shard - b.shard),
  };
}

export function findItems(refs: readonly ItemRef[]): Query<ItemState[]> {
  const [skus, ids] = ["string", "number"].map((type) => refs.filter((ref) => typeof ref === type)) as [
    ItemRef[],
    ItemRef[],
  ];
  const selects = [
    skus.length > 0 && selectItems(sql`${items.liveSku} in (${list(skus)})`),
    ids.length > 0 &&
      selectItems(
        sql`${items.id} in (${list(ids)}) ${skus.length > 0 ? sql`and not coalesce(live_sku in (${list(skus)}), false)` : undefined}`,
      ),
  ].filter((each) => each !== false);
  return select(selects.length > 0 ? sql.join(selects, sql` union all `) : null, toItemState);
}

/** With `before`, it goes backwards from there. */
export function listItems(after: string, limit: number, before: string | null = null): Query<ItemState[]> {
  const [end, way] = before === null ? [sql``, sql``] : [sql` and live_sku < ${before}`, sql` desc`];
  return select(
    sql`${selectItems(sql`live_sku > ${after} ${end} and rehearsal_until is null`)}
      order by live_sku${way} limit ${limit}`,
    toItemState,
  );
}

export function insertItems(
  added: readonly (Omit<NewItem, "pools"> & Pick<ItemSettings, "version" | "planToken" | "pools">)[],
): Query<void> {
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
    item.maxHoldMs,
    item.secret,
    item.unitCount,
    item.planToken,
    item.unlimited,
    item.poolOnly,
    JSON.stringify(item.limits),
    item.source?.itemId ?? null,
    item.source?.sku ?? null,
    item.rehearsal ? REHEARSAL_END : null,
  ]);
  return write(sql`insert into ${items}
    (sku, version, stock, shards, per_user_limit, opens_at, closes_at, paused, pools, category, max_hold_ms,
      secret, unit_count, plan_token, unlimited, pool_only, limits, source_id, source_sku, rehearsal_until)
    values ${list(rows)}`);
}

export type Rehearsal = { id: number; sku: string; overdue: number };

export const findRehearsals = select(
  sql`select id, sku, rehearsal_until < utc_timestamp(3) as overdue from ${items} where rehearsal_until is not null`,
  (row: Rehearsal) => row,
);

/** The items that have any of these as a pool of their own. */
export function findTiers(itemIds: readonly number[]): Query<ItemState[]> {
  return select(
    selectItems(sql`json_overlaps(json_extract(pools, '$[*].itemId'), ${JSON.stringify(itemIds)})`),
    toItemState,
  );
}
