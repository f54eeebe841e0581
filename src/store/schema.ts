import { sql } from "drizzle-orm";
import {
  bigint,
  binary,
  boolean,
  double,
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
import { CONSUMER_KINDS } from "../domain/consumers.js";
import { ENTRY_STATES } from "../domain/queues/types.js";
import { COUNTED_FIGURES } from "../domain/stock-count.js";
import { PAY_BACK_CAUSES, RESERVATION_STATUSES } from "../domain/types.js";
import { exact, jsonText, packedEvents, utcTime, uuid } from "./columns.js";

// There are no foreign keys: each would share-lock its parent row in every round.

const NAME = { type: "varchar(128)" };
const KEY = { type: "varchar(255)" };
const SIGNED = { mode: "number" } as const;
const UNSIGNED = { mode: "number", unsigned: true } as const;

/** One row. Redis keys carry its id, so that several databases can share one Redis. Its lock numbers the feed. */
export const installation = mysqlTable("sg_installation", {
  singleton: tinyint("singleton").primaryKey(),
  id: exact("id", NAME).notNull(),
});

/** Random keys that the migrator makes. `messages` seals what gateways send each other through Redis. */
export const secrets = mysqlTable("sg_secrets", {
  name: exact("name", NAME).primaryKey(),
  secret: binary("secret", { length: 32 }).notNull(),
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
    opensAt: utcTime("opens_at"),
    closesAt: utcTime("closes_at"),
    paused: boolean("paused").notNull(),
    pools: json("pools").$type<string[]>().notNull(),
    category: exact("category", NAME),
    maxHoldMs: bigint("max_hold_ms", UNSIGNED),
    /** The names of the queues that watch it. */
    queues: jsonText("queues", { type: "mediumtext" }),
    unitCount: int("unit_count", { unsigned: true }),
    planToken: bigint("plan_token", UNSIGNED),
    secret: boolean("secret").notNull().default(false),
    ended: mysqlEnum("ended", ["cancelled", "archived"]),
    endedAt: utcTime("ended_at"),
    /** The units by which it stays above its last count, and the figure that was counted. */
    short: bigint("short", UNSIGNED).notNull().default(0),
    shortOf: mysqlEnum("short_of", COUNTED_FIGURES),
    /** Sold units that refunds have taken out of the stock. Only its growth means anything. */
    writtenOff: bigint("written_off", UNSIGNED).notNull().default(0),
    /** The sku that an archived item has given up. */
    formerSku: exact("former_sku", NAME),
    /** Set on a rehearsal's item, which is in no list and has no events. Past this time it may be removed. */
    rehearsalUntil: utcTime("rehearsal_until"),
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

/** A table of the keys that have changed a reservation, which that reservation's row guards. */
const keyedChanges = <Name extends string>(name: Name) =>
  mysqlTable(
    name,
    {
      reservationId: uuid("reservation_id").notNull(),
      idempotencyKey: exact("idempotency_key", KEY).notNull(),
      /** What was asked for, as JSON, which a retry must repeat. */
      request: exact("request", { type: "mediumtext" }).notNull(),
      at: utcTime("at").notNull(),
    },
    (table) => [primaryKey({ columns: [table.reservationId, table.idempotencyKey] })],
  );

export const refunds = keyedChanges("sg_refunds");
export const amendments = keyedChanges("sg_amendments");

/** Guarded by all of the item's shards. */
export const adjustments = mysqlTable(
  "sg_adjustments",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    idempotencyKey: exact("idempotency_key", KEY).notNull(),
    delta: bigint("delta", SIGNED).notNull(),
    reason: exact("reason", KEY),
    /** Of the units that it added and removed, which a retry must repeat. */
    unitsDigest: exact("units_digest", NAME),
    /** What `setStock` was asked for, such as `unsold=12`, and by how much it stayed above that. */
    target: exact("target", NAME),
    short: bigint("short", UNSIGNED),
    at: utcTime("at").notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.idempotencyKey] })],
);

/** Locked by every round that touches its entries or its items. */
export const queues = mysqlTable(
  "sg_queues",
  {
    name: exact("name", NAME).primaryKey(),
    grants: mysqlEnum("grants", ["turn", "hold"]).notNull(),
    skus: jsonText("skus", { type: "mediumtext" }).notNull(),
    items: jsonText("items", { type: "mediumtext" }).notNull(),
    drawAt: utcTime("draw_at"),
    endsAt: utcTime("ends_at"),
    grantMs: bigint("grant_ms", UNSIGNED).notNull(),
    maxActive: int("max_active", { unsigned: true }).notNull(),
    strict: boolean("strict").notNull(),
    absentAfterMs: int("absent_after_ms", { unsigned: true }).notNull(),
    returnUrl: exact("return_url", { type: "text" }),
    createdAt: utcTime("created_at").notNull(),
    seed: exact("seed", NAME).notNull(),
    isDrawn: boolean("is_drawn").notNull(),
    isFinished: boolean("is_finished").notNull(),
    rehearsal: boolean("rehearsal").notNull(),
    tally: jsonText("tally", { type: "mediumtext" }).notNull(),
  },
  (table) => [index("sg_queues_open").on(table.isFinished)],
);

/** A user's latest entry in a queue. Guarded by the queue's row. */
export const entries = mysqlTable(
  "sg_entries",
  {
    queue: exact("queue", NAME).notNull(),
    userId: exact("user_id", NAME).notNull(),
    state: mysqlEnum("state", [...ENTRY_STATES, "absent"]).notNull(),
    place: bigint("place", UNSIGNED).notNull(),
    bucket: int("bucket", { unsigned: true }).notNull(),
    cart: smallint("cart", { unsigned: true }).notNull(),
    wanted: jsonText("wanted", { type: "mediumtext" }),
    token: exact("token", { type: "varchar(24)" }).notNull().unique(),
    joinedAt: utcTime("joined_at").notNull(),
    dueAt: utcTime("due_at"),
    grantedUntil: utcTime("granted_until"),
    reservationId: uuid("reservation_id"),
  },
  (table) => [
    primaryKey({ columns: [table.queue, table.userId] }),
    index("sg_entries_line").on(table.queue, table.state, table.bucket, table.place, table.cart),
  ],
);

/** Every seat or code that an item has had. A row never changes. */
export const units = mysqlTable(
  "sg_units",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    ordinal: int("ordinal", { unsigned: true }).notNull(),
    id: exact("id", NAME).notNull(),
    section: exact("section", NAME),
    row: exact("row", NAME),
    place: int("place", { unsigned: true }),
    rank: int("rank", { unsigned: true }).notNull(),
    x: double("x"),
    y: double("y"),
    accessible: boolean("accessible").notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.ordinal] })],
);

/** Bitmaps by ordinal, so that a round learns from one row which units are free. Guarded by all of the item's shards. */
export const unitStates = mysqlTable("sg_unit_states", {
  itemId: bigint("item_id", UNSIGNED).primaryKey(),
  free: exact("free", { type: "mediumtext" }).notNull(),
  removed: exact("removed", { type: "mediumtext" }).notNull(),
});

/** The held and sold units, 32 to a row. With a row for each, a rush for seats is a fifth slower. */
export const unitOwners = mysqlTable(
  "sg_unit_owners",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    firstOrdinal: int("first_ordinal", { unsigned: true }).notNull(),
    owned: bigint("owned", SIGNED).notNull(),
    owners: int("owners").notNull(),
    /**
     * The sum overflows unless there are as many owners as owned units, and MySQL then refuses the row in any sql_mode.
     * A CHECK constraint would crash the `drizzle-kit push` of a shop that shares the database and filters our tables out.
     */
    oneOwnerEach: boolean("one_owner_each").notNull().generatedAlwaysAs(sql`~0 + (bit_count(owned) <> owners) > 0`),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.firstOrdinal] })],
);

/** Which item has each secret code, so that no other can sell it too. The row of a sold code outlasts its item. */
export const codes = mysqlTable("sg_codes", {
  /** Half of the code's SHA-256, in hexadecimal. */
  digest: exact("digest", { type: "varchar(32)" }).primaryKey(),
  itemId: bigint("item_id", UNSIGNED).notNull(),
});

/** One row for each transaction that had events. */
export const eventBatches = mysqlTable("sg_event_batches", {
  id: bigint("id", UNSIGNED).autoincrement().primaryKey(),
  /** Random. An id may be given out again after a crash, so id and token together prove a COMMIT. */
  token: bigint("token", UNSIGNED).notNull(),
  /** Written as null. Ids are not in commit order, so positions can be given only to committed rows. */
  position: bigint("position", UNSIGNED).unique(),
  at: utcTime("at").notNull(),
  /** 0 for a rehearsal's events, which the feed passes over. */
  count: int("count", { unsigned: true }).notNull(),
  events: packedEvents("events").notNull(),
});

/** How far the feed has been indexed and pruned. Whoever moves one of those marks locks its row. */
export const feedMarks = mysqlTable("sg_feed_marks", {
  name: exact("name", NAME).primaryKey(),
  value: bigint("value", SIGNED).notNull(),
});

/** Built from the feed: the batches that have events of a reservation, of a user's entries or of a type. */
export const eventSubjects = mysqlTable(
  "sg_event_subjects",
  {
    subject: binary("subject", { length: 16 }).notNull(),
    position: bigint("position", UNSIGNED).notNull(),
  },
  (table) => [primaryKey({ columns: [table.subject, table.position] })],
);

/** Built from the feed, whose times are not quite in order: the first batch at or after a time, and the last up to it. */
export const eventTimes = mysqlTable("sg_event_times", {
  atMs: bigint("at_ms", SIGNED).primaryKey(),
  first: bigint("first_position", UNSIGNED).notNull(),
  last: bigint("last_position", UNSIGNED).notNull(),
});

/** Built from the feed: the payments with no sale behind them that nobody has settled. */
export const payBacks = mysqlTable(
  "sg_pay_backs",
  {
    reservationId: uuid("reservation_id").notNull(),
    /** Empty for the reservation's own payment. */
    secondPaymentId: exact("second_payment_id", KEY).notNull(),
    cause: mysqlEnum("cause", PAY_BACK_CAUSES).notNull(),
    since: utcTime("since").notNull(),
    /** What cancellations have refunded. Null where the whole payment is owed. */
    lines: json("lines"),
  },
  (table) => [primaryKey({ columns: [table.reservationId, table.secondPaymentId] })],
);

/** An erasure that has begun, so that another run can finish it. */
export const erasures = mysqlTable("sg_erasures", {
  userDigest: binary("user_digest", { length: 16 }).primaryKey(),
  alias: exact("alias", NAME).notNull(),
});

/** A reader of the feed. A consumer's batch locks its row, and a webhook's sender holds a lease on it. */
export const consumers = mysqlTable(
  "sg_consumers",
  {
    kind: mysqlEnum("kind", CONSUMER_KINDS).notNull(),
    name: exact("name", NAME).notNull(),
    /** It is done with every event up to this one. */
    position: bigint("position", UNSIGNED).notNull(),
    movedAt: utcTime("moved_at").notNull(),
    /** In a row. */
    failures: int("failures", { unsigned: true }).notNull(),
    failure: exact("failure", { type: "text" }),
    failedAt: utcTime("failed_at"),
    retryAt: utcTime("retry_at"),
    holder: bigint("holder", UNSIGNED),
    heldUntil: utcTime("held_until"),
    /** A digest of a webhook's URL and types. Each such target of a name has a row. */
    target: exact("target", NAME),
    /** The webhook's name, in the rows of its later targets, whose own names are made up. */
    forkOf: exact("fork_of", NAME),
    /** The processes that are given the target keep this in the future. */
    runningUntil: utcTime("running_until"),
    /** The endpoint has answered 410. */
    isGone: boolean("is_gone").notNull().default(false),
  },
  (table) => [primaryKey({ columns: [table.kind, table.name] })],
);

/** Events that a webhook has given up on. Each is a copy, so that it can be sent again without the feed. */
export const setAsideEvents = mysqlTable(
  "sg_set_aside_events",
  {
    webhook: exact("webhook", NAME).notNull(),
    position: bigint("position", UNSIGNED).notNull(),
    event: jsonText("event", { type: "mediumtext" }).notNull(),
    at: utcTime("at").notNull(),
    reason: exact("reason", KEY).notNull(),
    resending: boolean("resending").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.webhook, table.position] }),
    index("sg_set_aside_events_resending").on(table.webhook, table.resending),
  ],
);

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
    storedAt: utcTime("stored_at"),
    keptUntil: utcTime("kept_until").notNull(),
  },
  (table) => [index("sg_locks_kept_until").on(table.keptUntil)],
);
