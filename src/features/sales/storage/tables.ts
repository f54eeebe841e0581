import {
  bigint,
  binary,
  boolean,
  int,
  mysqlEnum,
  mysqlTable,
  primaryKey,
  tinyint,
  varbinary,
} from "drizzle-orm/mysql-core";
import {
  exact,
  jsonText,
  KEY,
  NAME,
  SIGNED,
  sharedJson,
  UNSIGNED,
  utcTime,
  uuid,
} from "../../../platform/mysql/columns.js";
import { RESERVATION_STATUSES } from "../types.js";

// A sale touches one page at a random place, in `keys`. All else that it writes goes to the end of a tree.

/** It has no index but its id, which is a version 7 UUID. */
export const reservations = mysqlTable("sg_reservations", {
  id: uuid("id").primaryKey(),
  userId: exact("user_id", NAME).notNull(),
  idempotencyKey: exact("idempotency_key", KEY).notNull(),
  confirmedAtOnce: boolean("confirmed_at_once").notNull(),
  status: mysqlEnum("status", RESERVATION_STATUSES).notNull(),
  /** What each took, by item id. */
  lines: sharedJson("lines", { type: "mediumtext" }).notNull(),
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
  replacedPayments: jsonText("replaced_payments", { type: "mediumtext" }),
  /** Keyed hashes. */
  identities: jsonText("identities", { type: "text" }),
  transfer: jsonText("transfer", { type: "text" }),
  /** Staff have made it with an override of the limits, which then holds for its payment too. */
  passesLimits: boolean("passes_limits").notNull().default(false),
});

/**
 * A row for each of a user's idempotency keys, and one for what they have of each item. Totals are kept for all items,
 * so that any can be given a limit. All of a user's digests begin alike, so their rows share a page.
 */
export const keys = mysqlTable(
  "sg_keys",
  {
    digest: binary("digest", { length: 12 }).notNull(),
    /** 0 in the row of a key. */
    itemId: int("item_id", { unsigned: true }).notNull(),
    reservationId: uuid("reservation_id"),
    /** Held plus sold. */
    units: bigint("units", SIGNED),
  },
  (table) => [primaryKey({ columns: [table.digest, table.itemId] })],
);

/** Where to look for reservations. A note may be out of date, so whoever follows one checks the rows. */
export const notes = mysqlTable(
  "sg_notes",
  {
    kind: tinyint("kind").notNull(),
    value: bigint("value", SIGNED).notNull(),
    /** A reservation's id, or how a block of ids begins. */
    ids: varbinary("ids", { length: 16 }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.kind, table.value, table.ids] })],
);

/** What a user or an identity has lately taken of an item that has a limit for a time. */
export const recentTakes = mysqlTable(
  "sg_recent_takes",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    userId: exact("holder", { type: "varchar(160)" }).notNull(),
    takes: jsonText("takes", { type: "mediumtext" }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.userId] })],
);
