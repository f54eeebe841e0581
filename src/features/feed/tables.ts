import {
  bigint,
  binary,
  boolean,
  index,
  int,
  mysqlEnum,
  mysqlTable,
  primaryKey,
  tinyint,
} from "drizzle-orm/mysql-core";
import type { NewEvent } from "../../ledger/events.js";
import { defineTable } from "../../ledger/tables.js";
import { exact, jsonText, KEY, NAME, packedEvents, SIGNED, UNSIGNED, utcTime } from "../../platform/mysql/columns.js";
import { CONSUMER_KINDS } from "./consumers.js";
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

/** Built from the feed: the batches that have events of a reservation, of a user's entries, of an item or of a type. */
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

export type EventBatch = { id?: number; token: number; at: string; count: number; events: readonly NewEvent[] };

export const EVENT_BATCHES = defineTable<EventBatch, "id">({
  name: "eventBatches",
  storedIn: eventBatches,
  key: ["id"],
  guard: "its unique key",
});
