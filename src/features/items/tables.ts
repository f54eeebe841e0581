import { sql } from "drizzle-orm";
import { bigint, boolean, index, int, mysqlEnum, mysqlTable, primaryKey, smallint } from "drizzle-orm/mysql-core";
import type { ItemSettings, Shard } from "../../ledger/item.js";
import { defineTable } from "../../ledger/tables.js";
import { exact, jsonText, jsonValue, NAME, SIGNED, UNSIGNED, utcTime } from "../../platform/mysql/columns.js";
import { COUNTED_FIGURES } from "./stock-count.js";
export const items = mysqlTable(
  "sg_items",
  {
    id: bigint("id", UNSIGNED).autoincrement().primaryKey(),
    sku: exact("sku", NAME).notNull(),
    /** An archived item keeps its sku, but no longer answers to it. */
    liveSku: exact("live_sku", NAME).generatedAlwaysAs(sql`if(ended <=> 'archived', null, sku)`).unique(),
    version: int("version", { unsigned: true }).notNull(),
    stock: bigint("stock", UNSIGNED).notNull(),
    shards: smallint("shards", { unsigned: true }).notNull(),
    perUserLimit: bigint("per_user_limit", UNSIGNED),
    opensAt: utcTime("opens_at"),
    closesAt: utcTime("closes_at"),
    paused: boolean("paused").notNull(),
    pools: jsonValue("pools").notNull(),
    unlimited: boolean("unlimited").notNull().default(false),
    poolOnly: boolean("pool_only").notNull().default(false),
    limits: jsonText("limits", { type: "text" }),
    /** The item that it is an allocation of. */
    sourceId: bigint("source_id", UNSIGNED),
    sourceSku: exact("source_sku", NAME),
    allocations: jsonText("allocations", { type: "mediumtext" }),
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
    /** When the count was taken that it is short of. */
    shortSince: utcTime("short_since"),
    /** When its latest count was taken. */
    countedAt: utcTime("counted_at"),
    /** The names of the queues that were open over it when it was last cancelled. */
    cancelledUnder: jsonText("cancelled_under", { type: "mediumtext" }),
    /** Units that refunds have written off, `adjust` has withdrawn, or archived allocations have sold. Only its growth means anything. */
    writtenOff: bigint("written_off", UNSIGNED).notNull().default(0),

    /** Set on a rehearsal's item, which is in no list and has no events. Past this time it may be removed. */
    rehearsalUntil: utcTime("rehearsal_until"),
  },
  (table) => [index("sg_items_rehearsal").on(table.rehearsalUntil), index("sg_items_source").on(table.sourceId)],
);

/** The rows that rounds lock. `available` is unsigned, so MySQL itself refuses a unit too many. */
export const shards = mysqlTable(
  "sg_shards",
  {
    itemId: bigint("item_id", UNSIGNED).notNull(),
    shard: smallint("shard", { unsigned: true }).notNull(),
    version: int("item_version", { unsigned: true }).notNull(),
    available: bigint("available", UNSIGNED).notNull(),
    held: bigint("held", SIGNED).notNull(),
    sold: bigint("sold", SIGNED).notNull(),
    demand: bigint("demand", UNSIGNED).notNull(),
  },
  (table) => [primaryKey({ columns: [table.itemId, table.shard] })],
);

/** The idempotency keys that have changed an item or a reservation. */
export const requests = mysqlTable(
  "sg_requests",
  {
    /** The id of the item or the reservation. */
    subject: exact("subject", { type: "varchar(36)" }).notNull(),
    keyDigest: exact("key_digest", { type: "varchar(64)" }).notNull(),
    /** Of what was asked for, which a retry must repeat. */
    requestDigest: exact("request_digest", { type: "varchar(64)" }).notNull(),
    result: jsonText("result", { type: "text" }),
    at: utcTime("at").notNull(),
  },
  (table) => [primaryKey({ columns: [table.subject, table.keyDigest] })],
);

export type StoredItem = Omit<ItemSettings, "rehearsal" | "source"> & {
  sourceId: number | null;
  sourceSku: string | null;
  stock: number;
  writtenOff: number;
  countedAt: string | null;
  cancelledUnder: string[] | null;
};

/** A write-off only adds to `stock` and `writtenOff`, and so needs no more than the shard that it changes. */
export const ITEMS = defineTable<StoredItem, "id">({
  name: "items",
  storedIn: items,
  key: ["id"],
  guard: "all of the item's shards",
});

export const SHARDS = defineTable<Shard, "itemId" | "shard">({
  name: "shards",
  storedIn: shards,
  key: ["itemId", "shard"],
  guard: "its own lock",
});

export type StoredRequest = {
  subject: string;
  keyDigest: string;
  requestDigest: string;
  result: object | null;
  at: string;
};

export const REQUESTS = defineTable<StoredRequest, "subject" | "keyDigest">({
  name: "requests",
  storedIn: requests,
  key: ["subject", "keyDigest"],
  guard: "the guard of its subject",
});
