import { sql } from "drizzle-orm";
import { bigint, boolean, index, int, mysqlEnum, mysqlTable, primaryKey, smallint } from "drizzle-orm/mysql-core";
import { defineTable } from "../../ledger/tables.js";
import { exact, jsonText, NAME, UNSIGNED, utcTime, uuid } from "../../platform/mysql/columns.js";
import type { Sharers, StoredEntry, StoredQueue } from "./types.js";
import { ENTRY_STATES } from "./types.js";

/** It goes by how the tally's text begins, so a tally that is written otherwise counts as having work. */
const WAKES_AT = sql`case when is_finished then null when draw_at is not null and not is_drawn then draw_at when tally like if(grants = 'turn', '{"counts":{"waiting":0,"absent":0,"granted":0,%', '{"counts":{"waiting":0,%') then ends_at else timestamp '1970-01-01 00:00:00' end`;

/** Locked by every round that touches its entries or its items. */
export const queues = mysqlTable(
  "sg_queues",
  {
    name: exact("name", NAME).primaryKey(),
    grants: mysqlEnum("grants", ["turn", "hold"]).notNull(),
    skus: jsonText("skus", { type: "mediumtext" }).notNull(),
    items: jsonText("items", { type: "mediumtext" }).notNull(),
    startsAt: utcTime("starts_at"),
    drawAt: utcTime("draw_at"),
    endsAt: utcTime("ends_at"),
    grantMs: bigint("grant_ms", UNSIGNED).notNull(),
    maxActive: int("max_active", { unsigned: true }).notNull(),
    strict: boolean("strict").notNull(),
    absentAfterMs: int("absent_after_ms", { unsigned: true }).notNull(),
    returnUrl: exact("return_url", { type: "text" }),
    locale: exact("locale", NAME),
    title: exact("title", { type: "text" }),
    createdAt: utcTime("created_at").notNull(),
    seed: exact("seed", NAME).notNull(),
    isDrawn: boolean("is_drawn").notNull(),
    isFinished: boolean("is_finished").notNull(),
    rehearsal: boolean("rehearsal").notNull(),
    tally: jsonText("tally", { type: "mediumtext" }).notNull(),
    /** From when on the job may have something to do. */
    wakesAt: utcTime("wakes_at").generatedAlwaysAs(WAKES_AT, { mode: "virtual" }),
  },
  (table) => [index("sg_queues_open").on(table.isFinished), index("sg_queues_wakes").on(table.wakesAt)],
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
    identities: jsonText("identities", { type: "text" }),
  },
  (table) => [
    primaryKey({ columns: [table.queue, table.userId] }),
    index("sg_entries_line").on(table.queue, table.state, table.bucket, table.place, table.cart),
  ],
);

/** Who has joined a queue with an identity that its items are limited by. Guarded by the queue's row. */
export const sharers = mysqlTable(
  "sg_entry_identities",
  {
    queue: exact("queue", NAME).notNull(),
    identity: exact("identity", { type: "varchar(160)" }).notNull(),
    userIds: jsonText("user_ids", { type: "mediumtext" }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.queue, table.identity] })],
);

export const SHARERS = defineTable<Sharers, "queue" | "identity">({
  name: "sharers",
  storedIn: sharers,
  key: ["queue", "identity"],
  guard: "its queue's row",
});

export const QUEUES = defineTable<StoredQueue, "name">({
  name: "queues",
  storedIn: queues,
  key: ["name"],
  guard: "its own lock",
  scannedBy: "sg_queues_open",
});

export const ENTRIES = defineTable<StoredEntry, "queue" | "userId">({
  name: "entries",
  storedIn: entries,
  key: ["queue", "userId"],
  guard: "its queue's row",
  scannedBy: "sg_entries_line",
});
