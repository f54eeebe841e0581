import mysql from "mysql2";
import type { AnyRow, Table } from "../../../ledger/tables.js";
import { defineIndex, defineTable } from "../../../ledger/tables.js";
import { layoutOf } from "../../../platform/mysql/layout.js";
import type { Query } from "../../../platform/mysql/query.js";
import { select } from "../../../platform/mysql/query.js";
import type { Values } from "../../../platform/mysql/row-queries.js";
import { fromGiven, given, type Statements, sourceOf, valuesOf } from "../../../platform/mysql/row-queries.js";
import type { StoredReservation } from "../reservation.js";
import { keyDigest, totalDigest } from "./digests.js";
import { deleteNotes, insertNotes, keyNote, notesOf } from "./notes.js";
import { keys, recentTakes, reservations } from "./tables.js";

// What commands see of a reservation's storage, and the statements that map it onto the three tables.

const KEY_DIGEST = keyDigest("given.user_id", "given.idempotency_key");
const IS_KEY = `held_key.digest = ${KEY_DIGEST} and held_key.item_id = 0`;

function givenKeys(rows: readonly AnyRow[]): string {
  return given(valuesOf(layoutOf(RESERVATIONS), ["userId", "idempotencyKey"], rows), rows);
}

function insertKeys(rows: readonly AnyRow[]): string {
  const values = valuesOf(layoutOf(RESERVATIONS), ["userId", "idempotencyKey", "id"], rows);
  const [userId, key, id] = values.map(sourceOf) as [string, string, string];
  return `insert into sg_keys (digest, item_id, reservation_id) select ${keyDigest(userId, key)}, 0, ${id} ${fromGiven(values, rows)}`;
}

const reservationStatements: Statements = {
  locate({ index, keys: wanted }) {
    if (index === index.table) return null;
    const from = `${givenKeys(wanted)} straight_join sg_keys as held_key force index (primary) on ${IS_KEY}
      straight_join sg_reservations as stored_row force index (primary) on stored_row.id = held_key.reservation_id`;
    return { from, where: "" };
  },

  write({ op, rows, columns }, usual) {
    const stored = rows as StoredReservation[];
    if (op === "delete") {
      const deleteKeys = `delete held_key from ${givenKeys(rows)} straight_join sg_keys as held_key force index (primary) on ${IS_KEY}`;
      return [usual(), deleteKeys, deleteNotes(stored.map(keyNote)).sql];
    }
    const has = (column: string): boolean => op === "insert" || columns.includes(column);
    const noted = insertNotes(notesOf(stored, { items: has("lines"), deadlines: has("expiresAt") || has("status") }));
    if (op !== "insert") return [usual(), noted];
    // The keys go first, since a taken one ends the round.
    return [insertKeys(rows), usual(), noted];
  },
};

/** A round locks the row as it reads it. */
export const RESERVATIONS: Table<StoredReservation, "id"> = defineTable({
  name: "reservations",
  storedIn: reservations,
  statements: reservationStatements,
  key: ["id"],
  guard: "its own lock",
});

export const RESERVATIONS_BY_KEY = defineIndex(RESERVATIONS, {
  name: "reservationsByKey",
  key: ["userId", "idempotencyKey"],
  storedAs: "primary",
});

export type RecentTakes = {
  itemId: number;
  userId: string;
  takes: readonly [reservationId: string, atMs: number, units: number][];
};

/** As for the totals, `userId` may be an identity, whose rows all of the item's shards guard. */
export const RECENT_TAKES = defineTable<RecentTakes, "itemId" | "userId">({
  name: "recentTakes",
  storedIn: recentTakes,
  key: ["itemId", "userId"],
  guard: "the user's home shard",
});

export type UserTotal = { itemId: number; userId: string; units: number };

/** The rows' users as `given`, and their other values as SQL. */
function givenTotals(
  rows: readonly AnyRow[],
  fields: string[],
): { values: Values[]; from(): string; same: string; digest: string; itemId: string; units: string } {
  const [itemId, units] = valuesOf(layoutOf(USER_TOTALS), fields, rows) as [Values, Values?];
  const [user] = valuesOf(layoutOf(RESERVATIONS), ["userId"], rows) as [Values];
  const values = [user, ...[itemId, units ?? []].flat().filter(({ constant }) => constant === null)];
  const digest = totalDigest(sourceOf(user));
  const same = `straight_join sg_keys as stored_row force index (primary)
    on stored_row.digest = ${totalDigest("given.user_id")} and stored_row.item_id = ${sourceOf(itemId)}`;
  return {
    values,
    from: () => given(values, rows),
    same,
    digest,
    itemId: sourceOf(itemId),
    units: units ? sourceOf(units) : "",
  };
}

const totalStatements: Statements = {
  locate({ keys: wanted }) {
    const { from, same } = givenTotals(wanted, ["itemId"]);
    return { from: `${from()} ${same}`, where: "", columns: "given.user_id, stored_row.item_id, stored_row.units" };
  },

  read: (row) => ({ itemId: row.item_id, userId: row.user_id, units: row.units }),

  write({ op, rows, relative }) {
    const { values, from, same, digest, itemId, units } = givenTotals(
      rows,
      op === "delete" ? ["itemId"] : ["itemId", "units"],
    );
    if (op === "delete") return [`delete stored_row from ${from()} ${same}`];
    const setUnits = (row: string): string => `${row}.units = ${relative ? `${row}.units + ` : ""}${units}`;
    if (op === "update") return [`update ${from()} ${same} set ${setUnits("stored_row")}`];
    const insert = `insert into sg_keys (digest, item_id, units) select ${digest}, ${itemId}, ${units} ${fromGiven(values, rows)}`;
    return [op === "insert" ? insert : `${insert} on duplicate key update ${setUnits("sg_keys")}`];
  },
};

export const USER_TOTALS: Table<UserTotal, "itemId" | "userId"> = defineTable({
  name: "userTotals",
  storedIn: keys,
  statements: totalStatements,
  key: ["itemId", "userId"],
  guard: "the user's home shard",
});

/** The items of which the user has a total. */
export function findTotalsOf(userId: string): Query<number[]> {
  return select(
    `select item_id from sg_keys where digest = ${totalDigest(mysql.escape(userId))} and item_id > 0`,
    (row: { item_id: number }) => row.item_id,
  );
}
