import { sql } from "drizzle-orm";
import { erasedKeyOf } from "../domain/ending.js";
import { isLive } from "../domain/queues/entries.js";
import type { StoredEntry } from "../domain/queues/types.js";
import type { ItemSettings, StoredReservation } from "../domain/records.js";
import { Rows } from "../domain/rows.js";
import { type Query, select, write } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { layoutOf } from "../store/layout.js";
import { readRows, writeRows } from "../store/row-queries.js";
import * as schema from "../store/schema.js";
import { claimsOf, deleting, findKeyedChanges, stillAsSeen } from "./reservation-rows.js";
import { LOCK_WAIT_MS, lockAllShards, lockReservations } from "./walk.js";

// No index begins with the user, so these two look for them under each queue, and under each item.

export function findEntriesOf(userId: string): Query<StoredEntry[]> {
  const statement = sql`select entry.* from ${schema.queues} as queue straight_join ${schema.entries} as entry force index (primary)
    on entry.queue = queue.name and entry.user_id = ${userId}`;
  return select(statement, layoutOf("entries").read);
}

export function findTotalsOf(userId: string): Query<number[]> {
  const statement = sql`select item.id from ${schema.items} as item straight_join ${schema.userTotals} as total
    on total.item_id = item.id and total.user_id = ${userId}`;
  return select(statement, (row: { id: number }) => row.id);
}

/** The units that count towards limits move with their reservations, so the audit holds after every step. */
export async function eraseReservations(
  session: Session,
  seen: StoredReservation[],
  items: ReadonlyMap<string, ItemSettings>,
  alias: string,
): Promise<number> {
  await session.one(lockAllShards(Array.from(items.values(), ({ id }) => id)));
  const mine = stillAsSeen(await lockReservations(session, seen), seen).filter(
    (stored) => stored.status !== "held" && claimsOf(stored, items).length > 0,
  );
  const ids = mine.map(({ id }) => id);
  const [refunds, amendments] = await session.all([
    findKeyedChanges("refunds", ids),
    findKeyedChanges("amendments", ids),
  ]);
  const rows = new Rows();
  for (const stored of mine.filter(({ status }) => status === "confirmed")) {
    for (const { item, units } of claimsOf(stored, items)) {
      rows.add("userTotals", { itemId: item.id, userId: stored.userId, units: -units });
      rows.add("userTotals", { itemId: item.id, userId: alias, units });
    }
  }
  for (const refund of refunds)
    rows.insert("refunds", { ...refund, idempotencyKey: erasedKeyOf(refund.idempotencyKey) });
  const renamed = ids.map((id) => ({ id, userId: alias, idempotencyKey: id, metadata: null }));
  await session.all([
    writeRows({
      table: "reservations",
      op: "update",
      rows: renamed,
      columns: ["userId", "idempotencyKey", "metadata"],
    }),
    deleting("refunds", refunds),
    deleting("amendments", amendments),
    ...rows.writes().map(writeRows),
  ]);
  return mine.length;
}

/** A total that is not 0 belongs to a purchase that the user has made meanwhile, unless its item has been archived. */
export async function eraseTotals(session: Session, itemId: number, userId: string): Promise<void> {
  const [, { rows }, archived] = await session.all([
    lockAllShards([itemId]),
    readRows({ index: "userTotals", keys: [{ itemId, userId }] }, "none"),
    select(sql`select 1 from ${schema.items} where id = ${itemId} and former_sku is not null`, Boolean),
  ]);
  await session.one(
    deleting(
      "userTotals",
      rows.filter(({ units }) => units === 0 || archived.length > 0),
    ),
  );
}

/** The row stays, since its queue counts it. In a draw its place is a hash of the id, and only a live entry needs one. */
export async function eraseEntry(session: Session, { queue, userId }: StoredEntry, alias: string): Promise<number> {
  const [, { rows }] = await session.all([
    readRows({ index: "queues", keys: [{ name: queue }] }, LOCK_WAIT_MS),
    readRows({ index: "entries", keys: [{ queue, userId }] }, "none"),
  ]);
  const [entry] = rows as StoredEntry[];
  if (!entry || isLive(entry)) return 0;
  await session.one(
    write(
      sql`update ${schema.entries} set user_id = ${alias}, token = ${alias.slice(-24)}, place = 0, bucket = 0
        where queue = ${queue} and user_id = ${userId}`,
    ),
  );
  return 1;
}
