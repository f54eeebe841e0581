import { sql } from "drizzle-orm";
import type { Claim, ItemSettings, StoredReservation } from "../domain/records.js";
import { isSameCart, route } from "../domain/routing.js";
import type { AnyRow, Tables, Write } from "../domain/tables.js";
import { list, type Query, select, uuidBytes } from "../mysql/query.js";
import { layoutOf } from "../store/layout.js";
import { writeRows } from "../store/row-queries.js";
import { amendments, refunds } from "../store/schema.js";

// What erasing and pruning both need of the rows around a reservation.

export function findKeyedChanges(table: "refunds" | "amendments", ids: readonly string[]): Query<Tables["refunds"][]> {
  const statement = sql`select * from ${{ refunds, amendments }[table]} where reservation_id in (${list(ids.map(uuidBytes))})`;
  return select(ids.length > 0 ? statement : null, layoutOf(table).read);
}

export const deleting = (table: Write["table"], rows: readonly AnyRow[]): Query<unknown> =>
  writeRows({ table, op: "delete", rows, columns: [] });

/** Those that have not changed their user or cart since they were seen, and so draw on the items that were read for them. */
export function stillAsSeen(
  locked: readonly StoredReservation[],
  seen: readonly StoredReservation[],
): StoredReservation[] {
  const byId = new Map(seen.map((each) => [each.id, each]));
  return locked.filter(
    ({ id, userId, lines }) => userId === byId.get(id)?.userId && isSameCart(lines, byId.get(id)?.lines ?? []),
  );
}

/** What the reservation has left unrefunded of each item and pool. */
export function claimsOf({ userId, lines }: StoredReservation, items: ReadonlyMap<string, ItemSettings>): Claim[] {
  const left = lines.map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded }));
  const claims = route({ userId, lines: left }, items);
  return Array.isArray(claims) ? [...new Set(claims)] : [];
}
