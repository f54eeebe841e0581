import { type SQL, sql } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import { type Query, select, type Value } from "../mysql/query.js";
import { deleteByKey } from "../store/by-key.js";
import {
  adjustments,
  amendments,
  entries,
  eventBatches,
  items,
  payments,
  queues,
  refunds,
  reservations,
  shards,
  unitOwners,
  unitStates,
  units,
  userTotals,
} from "../store/schema.js";

export type Rehearsal = { id: number; sku: string; overdue: number };

export const findRehearsals = select(
  sql`select id, sku, rehearsal_until < utc_timestamp(3) as overdue from ${items} where rehearsal_until is not null`,
  (row: Rehearsal) => row,
);

/** Rows of one table: its primary key's columns, and the rest of a query that has those rows as `mine`. */
export type Leftovers = { table: MySqlTable; key: string[]; from: SQL };

/** All that an item leaves behind, in an order that lets an interrupted removal be finished. */
export function leftoversOf(itemId: number): { sales: Leftovers[]; item: Leftovers[] } {
  const ofItem = (table: MySqlTable, ...key: string[]): Leftovers => {
    return { table, key, from: sql`${table} as mine where item_id = ${itemId}` };
  };
  const ofSales = (table: MySqlTable, key: string[], also?: SQL): Leftovers => {
    const from = sql`${reservations} as sale straight_join ${table} as mine on mine.reservation_id = sale.id ${also}
      where sale.item_id = ${itemId}`;
    return { table, key, from };
  };
  const isOverItem = sql`rehearsal and json_extract(items, '$[0].id') = ${itemId}`;
  return {
    sales: [
      ofSales(payments, ["payment_id", "reservation_id"], sql`and mine.payment_id = sale.payment_id`),
      ofSales(refunds, ["reservation_id", "idempotency_key"]),
      ofSales(amendments, ["reservation_id", "idempotency_key"]),
      ofItem(reservations, "id"),
      ofItem(unitOwners, "item_id", "first_ordinal"),
      ofItem(units, "item_id", "ordinal"),
      {
        table: entries,
        key: ["queue", "user_id"],
        from: sql`${queues} straight_join ${entries} as mine on mine.queue = name where ${isOverItem}`,
      },
      ofItem(userTotals, "item_id", "user_id"),
      ofItem(adjustments, "item_id", "idempotency_key"),
      { table: eventBatches, key: ["id"], from: sql`${eventBatches} as mine where position is null and count = 0` },
    ],
    item: [
      { table: queues, key: ["name"], from: sql`${queues} as mine where ${isOverItem}` },
      ofItem(unitStates, "item_id"),
      ofItem(shards, "item_id", "shard"),
      { table: items, key: ["id"], from: sql`${items} as mine where id = ${itemId}` },
    ],
  };
}

export function findLeftovers({ key, from }: Leftovers, limit: number): Query<Value[][]> {
  const columns = sql.raw(key.map((column) => `mine.${column}`).join(", "));
  return select(sql`select ${columns} from ${from} limit ${limit}`, (row: Record<string, Value>) => Object.values(row));
}

export function deleteLeftovers({ table, key }: Leftovers, keys: readonly Value[][]): Query<void> {
  return deleteByKey(table, key, keys);
}
