import { type SQL, sql } from "drizzle-orm";
import type { UserTotal } from "../domain/records.js";
import { list, type Query, type RowOf, select, valuesTable, write } from "./query.js";
import { userTotals } from "./schema.js";

/** Exact only while the users' home shards are locked. */
export function findUserTotals(keys: readonly [itemId: number, userId: string][]): Query<UserTotal[]> {
  const statement = sql`select total.* from ${valuesTable(keys)} as wanted (item_id, user_id)
    straight_join ${userTotals} as total force index (primary)
      on total.item_id = wanted.item_id and total.user_id = wanted.user_id`;
  return select(keys.length === 0 ? null : statement, (row: RowOf<typeof userTotals>) => {
    return { itemId: row.item_id, userId: row.user_id, units: row.units };
  });
}

function insertion(totals: readonly UserTotal[], ending?: SQL): Query<void> {
  if (totals.length === 0) return write(null);
  return write(sql`insert into ${userTotals} (item_id, user_id, units)
    values ${list(totals.map(({ itemId, userId, units }) => [itemId, userId, units]))} ${ending}`);
}

/** Fails as a duplicate if one of the users has a total already. */
export function insertUserTotals(totals: readonly UserTotal[]): Query<void> {
  return insertion(totals);
}

export function addToUserTotals(changes: readonly UserTotal[]): Query<void> {
  return insertion(changes, sql`as new on duplicate key update units = ${userTotals.units} + new.units`);
}
