import { type SQL, sql } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { type Query, select, type Value } from "../../platform/mysql/query.js";
import { eventBatches } from "../feed/tables.js";
import { items, requests, shards } from "../items/tables.js";
import { entries, queues } from "../queues/tables.js";
import { payments, reservations, userTotals } from "../sales/storage/tables.js";
import { unitOwners, unitStates, units } from "../seats/tables.js";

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
  const ofRequests = (from: SQL): Leftovers => ({ table: requests, key: ["subject", "key_digest"], from });
  const isOverItem = sql`rehearsal and json_extract(items, '$[0].id') = ${itemId}`;
  return {
    sales: [
      ofSales(payments, ["payment_id", "reservation_id"], sql`and mine.payment_id = sale.payment_id`),
      ofRequests(sql`${reservations} as sale straight_join ${requests} as mine
        on mine.subject = convert(bin_to_uuid(sale.id) using utf8mb4) collate utf8mb4_0900_bin where sale.item_id = ${itemId}`),
      ofItem(reservations, "id"),
      ofItem(unitOwners, "item_id", "first_ordinal"),
      ofItem(units, "item_id", "ordinal"),
      {
        table: entries,
        key: ["queue", "user_id"],
        from: sql`${queues} straight_join ${entries} as mine on mine.queue = name where ${isOverItem}`,
      },
      ofItem(userTotals, "item_id", "user_id"),
      ofRequests(sql`${requests} as mine where subject = ${String(itemId)}`),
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
