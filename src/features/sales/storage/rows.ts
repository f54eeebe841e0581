import mysql from "mysql2";
import type { AnyRow, Table } from "../../../ledger/tables.js";
import { defineIndex, defineTable } from "../../../ledger/tables.js";
import { uuidLiteral } from "../../../platform/mysql/columns.js";
import type { Query } from "../../../platform/mysql/query.js";
import { select } from "../../../platform/mysql/query.js";
import type { Statements } from "../../../platform/mysql/row-queries.js";
import type { StoredReservation } from "../reservation.js";
import { keyDigest, totalDigest } from "./digests.js";
import { deleteNotes, insertNotes, keyNote, notesOf } from "./notes.js";
import { keys, recentTakes, reservations } from "./tables.js";

// What commands see of a reservation's storage, and the statements that map it onto the three tables.

const keyOf = ({ userId, idempotencyKey }: AnyRow, salt?: string): string =>
  `x'${keyDigest(salt, userId as string, idempotencyKey as string)}'`;

const HELD_KEYS = "sg_keys as held_key force index (primary)";
const isKeyOf = (rows: readonly AnyRow[], salt?: string): string =>
  `held_key.item_id = 0 and held_key.digest in (${rows.map((row) => keyOf(row, salt))})`;

const reservationStatements: Statements = {
  locate({ index, keys: wanted }, salt) {
    if (index === index.table) return null;
    const from = `${HELD_KEYS} straight_join sg_reservations as stored_row force index (primary) on stored_row.id = held_key.reservation_id`;
    return { from, where: `where ${isKeyOf(wanted, salt)}` };
  },

  write({ op, rows, columns }, usual, salt) {
    const stored = rows as StoredReservation[];
    if (op === "delete") {
      const deleteKeys = `delete held_key from ${HELD_KEYS} where ${isKeyOf(rows, salt)}`;
      return [usual(), deleteKeys, deleteNotes(stored.map(keyNote)).sql];
    }
    const has = (column: string): boolean => op === "insert" || columns.includes(column);
    const noted = insertNotes(notesOf(stored, { items: has("lines"), deadlines: has("expiresAt") || has("status") }));
    if (op !== "insert") return [usual(), noted];
    const newKeys = stored.map((row) => `(${keyOf(row, salt)},0,${uuidLiteral(row.id)})`);
    // The keys go first, since a taken one ends the round.
    return [`insert into sg_keys (digest, item_id, reservation_id) values ${newKeys}`, usual(), noted];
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

function totalTuples(prefix: string, rows: readonly AnyRow[], salt: string | undefined): string {
  // A user's totals come one after another, and have one digest.
  let [userId, digest]: [unknown, string] = [null, ""];
  const tuples = rows.map((row) => {
    if (row.userId !== userId) [userId, digest] = [row.userId, totalDigest(salt, row.userId as string)];
    return `${prefix}(x'${digest}',${Number(row.itemId)},${Number(row.units ?? 0)})`;
  });
  return tuples.join();
}

const storedTotals = (rows: readonly AnyRow[], salt: string | undefined): string =>
  `(values ${totalTuples("row", rows, salt)}) as given (digest, item_id, units)
    straight_join sg_keys as stored_row force index (primary) on stored_row.digest = given.digest and stored_row.item_id = given.item_id`;

const totalStatements: Statements = {
  /** A user's totals lie together, so one look finds them all. One that was not asked for may not be guarded. */
  locate({ keys: wanted }, salt) {
    const [userIds, itemIds] = ["userId", "itemId"].map((field) => [...new Set(wanted.map((key) => key[field]))]);
    const users = (userIds as string[]).map((userId) => `row(x'${totalDigest(salt, userId)}',${mysql.escape(userId)})`);
    return {
      from: `(values ${users}) as given (digest, user_id) straight_join sg_keys as stored_row force index (primary) on stored_row.digest = given.digest`,
      where: `where stored_row.item_id in (${itemIds?.map(Number)})`,
      columns: "given.user_id, stored_row.item_id, stored_row.units",
      findsMore: userIds?.length !== 1 && itemIds?.length !== 1,
    };
  },

  read: (row) => ({ itemId: row.item_id, userId: row.user_id, units: row.units }),

  write({ op, rows, relative }, _usual, salt) {
    if (op === "delete") return [`delete stored_row from ${storedTotals(rows, salt)}`];
    const setUnits = (row: string, units: string): string =>
      `${row}.units = ${relative ? `${row}.units + ` : ""}${units}`;
    if (op === "update") return [`update ${storedTotals(rows, salt)} set ${setUnits("stored_row", "given.units")}`];
    const insert = `insert into sg_keys (digest, item_id, units) values ${totalTuples("", rows, salt)}`;
    return [
      op === "insert" ? insert : `${insert} as given on duplicate key update ${setUnits("sg_keys", "given.units")}`,
    ];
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
export function findTotalsOf(salt: string, userId: string): Query<number[]> {
  return select(
    `select item_id from sg_keys where digest = x'${totalDigest(salt, userId)}' and item_id > 0`,
    (row: { item_id: number }) => row.item_id,
  );
}

/**
 * The digest that is `count` rows past `after`, if there are so many. It asks for a column outside the key as well, or a
 * MySQL whose statistics are out of date would count from the start of the table each time.
 */
export function findDigestPast(after: Buffer, count: number): Query<Buffer[]> {
  return select(
    `select digest, units from sg_keys force index (primary) where digest > ${mysql.escape(after)} order by digest limit 1 offset ${count}`,
    (row: { digest: Buffer }) => row.digest,
  );
}
