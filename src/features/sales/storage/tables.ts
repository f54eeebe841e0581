import { sql } from "drizzle-orm";
import { bigint, boolean, index, int, mysqlEnum, mysqlTable, primaryKey, unique } from "drizzle-orm/mysql-core";
import { defineIndex, defineTable } from "../../../ledger/tables.js";
import { exact, jsonText, KEY, NAME, SIGNED, UNSIGNED, utcTime, uuid } from "../../../platform/mysql/columns.js";
import type { StoredReservation } from "../reservation.js";
import { RESERVATION_STATUSES } from "../types.js";

export const reservations = mysqlTable(
  "sg_reservations",
  {
    /** A version 7 UUID, so that new rows go to the end of the table. */
    id: uuid("id").primaryKey(),
    userId: exact("user_id", NAME).notNull(),
    idempotencyKey: exact("idempotency_key", KEY).notNull(),
    confirmedAtOnce: boolean("confirmed_at_once").notNull(),
    /** The first item that it claims. An index entry costs a third of a row in `otherClaims`. */
    itemId: bigint("item_id", UNSIGNED).notNull(),
    status: mysqlEnum("status", RESERVATION_STATUSES).notNull(),
    lines: jsonText("lines", { type: "mediumtext" }).notNull(),
    createdAt: utcTime("created_at").notNull(),
    updatedAt: utcTime("updated_at").notNull(),
    confirmedAt: utcTime("confirmed_at"),
    expiresAt: utcTime("expires_at"),
    paymentId: exact("payment_id", KEY),
    metadata: jsonText("metadata", { type: "text" }),
    /** By this, a gateway whose forwarded call got no answer tells that call's work from another's. */
    changedBy: bigint("changed_by", UNSIGNED),
    firstLines: jsonText("first_lines", { type: "mediumtext" }),
    secondPayments: jsonText("second_payments", { type: "mediumtext" }),
    /**
     * Keys are long and random, so an index of their checksums is under half the size. It is a column because MySQL
     * blocks writes while it builds an index on an expression.
     */
    keyChecksum: int("key_checksum", { unsigned: true }).generatedAlwaysAs(sql`crc32(idempotency_key)`),
  },
  (table) => [
    unique("sg_reservations_user_key").on(table.userId, table.idempotencyKey),
    index("sg_reservations_deadline").on(table.status, table.expiresAt),
    index("sg_reservations_item").on(table.itemId),
    index("sg_reservations_key").on(table.keyChecksum),
  ],
);

/** The items that a reservation claims besides its first: its other lines, and their pools. */
export const otherClaims = mysqlTable(
  "sg_other_draws",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    reservationId: uuid("reservation_id").notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.reservationId] })],
);

/** Held plus sold units, guarded by the user's home shard. Kept for all items, so that any can be given a limit. */
export const userTotals = mysqlTable(
  "sg_user_totals",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    userId: exact("user_id", NAME).notNull(),
    units: bigint("units", SIGNED).notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.userId] })],
);

/** Every payment named for a reservation, refused second payments too. */
export const payments = mysqlTable(
  "sg_payments",
  {
    paymentId: exact("payment_id", KEY).notNull(),
    reservationId: uuid("reservation_id").notNull(),
    /** A `reserve` named it, another payment was confirmed in its place, and nobody has tried to confirm this one. */
    superseded: boolean("superseded").notNull().default(false),
  },
  (table) => [primaryKey({ columns: [table.paymentId, table.reservationId] })],
);

/** A round locks the row as it reads it. It also has a shard of each of the row's items, which is what `{ tx }` goes by. */
export const RESERVATIONS = defineTable<StoredReservation, "id">({
  name: "reservations",
  storedIn: reservations,
  key: ["id"],
  guard: "its own lock",
});

export const RESERVATIONS_BY_KEY = defineIndex(RESERVATIONS, {
  name: "reservationsByKey",
  key: ["userId", "idempotencyKey"],
  storedAs: "sg_reservations_user_key",
});

export const OTHER_CLAIMS = defineTable<{ itemId: number; reservationId: string }, "itemId" | "reservationId">({
  name: "otherClaims",
  storedIn: otherClaims,
  key: ["itemId", "reservationId"],
  guard: "the guard of its subject",
});

export const USER_TOTALS = defineTable<{ itemId: number; userId: string; units: number }, "itemId" | "userId">({
  name: "userTotals",
  storedIn: userTotals,
  key: ["itemId", "userId"],
  guard: "the user's home shard",
});

export const PAYMENTS = defineTable<
  { paymentId: string; reservationId: string; superseded: boolean },
  "paymentId" | "reservationId"
>({ name: "payments", storedIn: payments, key: ["paymentId", "reservationId"], guard: "the guard of its subject" });
