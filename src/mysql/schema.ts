import { sql } from "drizzle-orm";
import {
  bigint,
  binary,
  boolean,
  customType,
  datetime,
  index,
  int,
  json,
  mysqlEnum,
  mysqlTable,
  primaryKey,
  smallint,
  tinyint,
  unique,
} from "drizzle-orm/mysql-core";
import { RESERVATION_STATUSES } from "../domain/types.js";

// There are no foreign keys: each would share-lock its parent row in every round.

/** Text that compares exactly, whatever the database's default: case, accents and trailing spaces all count. */
const exact = customType<{ data: string; config: { type: string }; configRequired: true }>({
  dataType: ({ type }) => `${type} CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin`,
});
const longblob = customType<{ data: Buffer }>({ dataType: () => "longblob" });
const NAME = { type: "varchar(128)" };
const KEY = { type: "varchar(255)" };
const UUID = { length: 16 };
const UTC = { mode: "string", fsp: 3 } as const;
const SIGNED = { mode: "number" } as const;
const UNSIGNED = { mode: "number", unsigned: true } as const;

/** One row. Redis keys carry its id, so that several databases can share one Redis. Its lock numbers the feed. */
export const installation = mysqlTable("sg_installation", {
  singleton: tinyint("singleton").primaryKey(),
  id: exact("id", NAME).notNull(),
});

export const items = mysqlTable(
  "sg_items",
  {
    id: bigint("id", UNSIGNED).autoincrement().primaryKey(),
    sku: exact("sku", NAME).notNull().unique(),
    version: int("version", { unsigned: true }).notNull(),
    stock: bigint("stock", UNSIGNED).notNull(),
    shards: smallint("shards", { unsigned: true }).notNull(),
    perUserLimit: bigint("per_user_limit", UNSIGNED),
    opensAt: datetime("opens_at", UTC),
    closesAt: datetime("closes_at", UTC),
    paused: boolean("paused").notNull(),
    pools: json("pools").$type<string[]>().notNull(),
    category: exact("category", NAME),
    /** Set on a rehearsal's item, which is in no list and has no events. Past this time it may be removed. */
    rehearsalUntil: datetime("rehearsal_until", UTC),
  },
  (table) => [index("sg_items_rehearsal").on(table.rehearsalUntil)],
);

/** The rows that rounds lock. `available` is unsigned, so MySQL itself refuses a unit too many. */
export const shards = mysqlTable(
  "sg_shards",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    shard: smallint("shard", { unsigned: true }).notNull(),
    version: int("version", { unsigned: true }).notNull(),
    available: bigint("available", UNSIGNED).notNull(),
    held: bigint("held", SIGNED).notNull(),
    sold: bigint("sold", SIGNED).notNull(),
    demand: bigint("demand", UNSIGNED).notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.shard] })],
);

export const reservations = mysqlTable(
  "sg_reservations",
  {
    /** A version 7 UUID, so that new rows go to the end of the table. */
    id: binary("id", UUID).primaryKey(),
    userId: exact("user_id", NAME).notNull(),
    idempotencyKey: exact("idempotency_key", KEY).notNull(),
    confirmedAtOnce: boolean("confirmed_at_once").notNull(),
    /** The first item that it draws on. An index entry costs a third of a row in `otherDraws`. */
    itemId: bigint("item_id", UNSIGNED).notNull(),
    status: mysqlEnum("status", RESERVATION_STATUSES).notNull(),
    /** JSON, as text, which MySQL need not parse in a round. */
    lines: exact("lines", { type: "mediumtext" }).notNull(),
    createdAt: datetime("created_at", UTC).notNull(),
    updatedAt: datetime("updated_at", UTC).notNull(),
    confirmedAt: datetime("confirmed_at", UTC),
    expiresAt: datetime("expires_at", UTC),
    paymentId: exact("payment_id", KEY),
    /** Text, since a JSON column would reorder the user's keys. */
    metadata: exact("metadata", { type: "text" }),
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

/** The items that a reservation draws on besides its first: its other lines, and their pools. */
export const otherDraws = mysqlTable(
  "sg_other_draws",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    reservationId: binary("reservation_id", UUID).notNull(),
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
    reservationId: binary("reservation_id", UUID).notNull(),
  },
  (table) => [primaryKey({ columns: [table.paymentId, table.reservationId] })],
);

/** Guarded by the reservation's row. */
export const refunds = mysqlTable(
  "sg_refunds",
  {
    reservationId: binary("reservation_id", UUID).notNull(),
    idempotencyKey: exact("idempotency_key", KEY).notNull(),
    /** What was asked for, as JSON, which a retry must repeat. */
    request: exact("request", { type: "mediumtext" }).notNull(),
    at: datetime("at", UTC).notNull(),
  },
  (table) => [primaryKey({ columns: [table.reservationId, table.idempotencyKey] })],
);

/** Guarded by all of the item's shards. */
export const adjustments = mysqlTable(
  "sg_adjustments",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    idempotencyKey: exact("idempotency_key", KEY).notNull(),
    delta: bigint("delta", SIGNED).notNull(),
    reason: exact("reason", KEY),
    at: datetime("at", UTC).notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.idempotencyKey] })],
);

/** One row for each transaction that had events. */
export const eventBatches = mysqlTable("sg_event_batches", {
  id: bigint("id", UNSIGNED).autoincrement().primaryKey(),
  /** Random. An id may be given out again after a crash, so id and token together prove a COMMIT. */
  token: bigint("token", UNSIGNED).notNull(),
  /** Written as null. Ids are not in commit order, so positions can be given only to committed rows. */
  position: bigint("position", UNSIGNED).unique(),
  at: datetime("at", UTC).notNull(),
  /** 0 for a rehearsal's events, which the feed passes over. */
  count: int("count", { unsigned: true }).notNull(),
  /** A JSON list, in the format of MySQL's COMPRESS(). */
  events: longblob("events").notNull(),
});

/** A row for each key that `withLock` or `once` has used lately. Locking the key is locking its row. */
export const locks = mysqlTable(
  "sg_locks",
  {
    /** A hash of the kind and the key. Keys that count upwards would all queue for the table's last gap. */
    digest: binary("digest", { length: 32 }).primaryKey(),
    /** For a person who is looking into a lock wait. */
    lockKey: exact("lock_key", KEY).notNull(),
    /** JSON, once a `once` has committed. */
    result: exact("result", { type: "mediumtext" }),
    keptUntil: datetime("kept_until", UTC).notNull(),
  },
  (table) => [index("sg_locks_kept_until").on(table.keptUntil)],
);
