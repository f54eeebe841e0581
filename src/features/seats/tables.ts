import { sql } from "drizzle-orm";
import { bigint, boolean, double, int, mysqlTable, primaryKey } from "drizzle-orm/mysql-core";
import { defineTable } from "../../ledger/tables.js";
import { exact, NAME, SIGNED, UNSIGNED } from "../../platform/mysql/columns.js";
import type { UnitBlock } from "./blocks.js";
import type { StoredUnit, UnitStates } from "./types.js";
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
    label: exact("label", NAME),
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
  /** The item has given it up. Another may take it, but no import does so unasked, since it may have been revoked. */
  removed: boolean("removed").notNull().default(false),
});

export const UNITS = defineTable<StoredUnit, "itemId" | "ordinal">({
  name: "units",
  storedIn: units,
  key: ["itemId", "ordinal"],
  guard: "its unique key",
});

export const UNIT_STATES = defineTable<UnitStates, "itemId">({
  name: "unitStates",
  storedIn: unitStates,
  key: ["itemId"],
  guard: "all of the item's shards",
  isAlwaysThere: true,
});

export const UNIT_OWNERS = defineTable<UnitBlock, "itemId" | "firstOrdinal">({
  name: "unitOwners",
  storedIn: unitOwners,
  key: ["itemId", "firstOrdinal"],
  guard: "all of the item's shards",
});

/** The same rows. With `removed` in the key, a round that takes over a code cannot delete the row of one that was quicker. */
export const REMOVED_CODES = defineTable<{ digest: string; removed: boolean }, "digest" | "removed">({
  // Tables are written in the order of their names, and the delete must come before the insert.
  name: "abandonedCodes",
  storedIn: codes,
  key: ["digest", "removed"],
  guard: "its unique key",
});

export const CODES = defineTable<{ digest: string; itemId: number; removed: boolean }, "digest">({
  name: "codes",
  storedIn: codes,
  key: ["digest"],
  guard: "its unique key",
});
