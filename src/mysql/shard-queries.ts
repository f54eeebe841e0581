import { getTableColumns, type SQL, sql } from "drizzle-orm";
import { type LockConfig, QueryBuilder } from "drizzle-orm/mysql-core";
import { groupBy } from "../domain/group-by.js";
import type { Shard } from "../domain/records.js";
import { list, type Query, type RowOf, select, valuesTable, waitAtMost, write } from "./query.js";
import { shards } from "./schema.js";

/** Shard numbers by item id. */
export type ShardSet = ReadonlyMap<number, ReadonlySet<number>>;

const builder = new QueryBuilder();

/** Items that want the same shards share a term. Given some 15,000 pairs one by one, the optimiser gives up and scans. */
function isAmong(wanted: ShardSet): SQL {
  const alike = groupBy([...wanted], ([, numbers]) => [...numbers].sort((a, b) => a - b).join());
  const terms = Array.from(alike, ([numbers, items]) => {
    const itemIds = items.map(([itemId]) => itemId);
    return sql`${shards.itemId} in (${list(itemIds)}) and ${shards.shard} in (${sql.raw(numbers)})`;
  });
  return sql.join(terms, sql` or `);
}

function selectForUpdate(wanted: ShardSet, hint: SQL, config: LockConfig): Query<Shard[]> {
  const statement = builder
    .select({ ...getTableColumns(shards), itemId: sql`${hint} item_id` })
    // On a small table the optimiser would rather scan, and so wait for other items' rows.
    .from(shards, { forceIndex: "PRIMARY" })
    .where(isAmong(wanted))
    .orderBy(shards.itemId, shards.shard)
    .for("update", config);
  return select(statement, ({ item_id, shard, version, available, held, sold, demand }: RowOf<typeof shards>) => {
    return { itemId: item_id, shard, version, available, held, sold, demand };
  });
}

/** Locks in key order, as every round does, so that rounds cannot deadlock on shards. */
export function lockShards(wanted: ShardSet, waitMs: number): Query<Shard[]> {
  const rowCount = [...wanted.values()].reduce((sum, numbers) => sum + numbers.size, 0);
  return selectForUpdate(wanted, waitAtMost(waitMs, rowCount), {});
}

/** Those of the rows that nobody else has locked. */
export function findFreeShards(wanted: ShardSet): Query<Shard[]> {
  return selectForUpdate(wanted, sql``, { skipLocked: true });
}

/** The rows must be new, or locked by this transaction. */
export function saveShards(changed: readonly Shard[]): Query<void> {
  if (changed.length === 0) return write(null);
  const rows = changed.map((row) => [
    row.itemId,
    row.shard,
    row.version,
    row.available,
    row.held,
    row.sold,
    row.demand,
  ]);
  return write(sql`insert into ${shards} (item_id, shard, version, available, held, sold, demand)
    values ${list(rows)} as new
    on duplicate key update version = new.version,
      available = new.available, held = new.held, sold = new.sold, demand = new.demand`);
}

/** The rows must be locked by this transaction. By key, since a range would lock the next item's first row too. */
export function deleteShards(itemId: number, numbers: readonly number[]): Query<void> {
  if (numbers.length === 0) return write(null);
  return write(sql`delete gone from ${valuesTable(numbers.map((shard) => [shard]))} as wanted (shard)
    straight_join ${shards} as gone force index (primary) on gone.item_id = ${itemId} and gone.shard = wanted.shard`);
}
