import { getTableColumns, sql } from "drizzle-orm";
import { type LockConfig, QueryBuilder } from "drizzle-orm/mysql-core";
import mysql from "mysql2";
import type { Locking, StoreTransaction } from "../../engine/ports.js";
import { groupBy } from "../../ledger/group-by.js";
import type { Shard, ShardSet } from "../../ledger/item.js";
import type { Found } from "../../ledger/tables.js";
import { isLocked } from "../../ledger/tables.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { type Query, readClock, select, waitAtMost } from "../../platform/mysql/query.js";
import { readRows, writeRows } from "../../platform/mysql/row-queries.js";
import type { Session } from "../../platform/mysql/session.js";
import { readClockUnder } from "../feed/salt.js";
import { SHARDS, shards } from "./tables.js";

/** Built once, with places for an optimiser hint and the keys. It locks in key order, so rounds cannot deadlock on shards. */
function template(lock: LockConfig | null): string {
  const statement = new QueryBuilder()
    .select({ ...getTableColumns(shards), itemId: sql`${sql.placeholder("hint")} item_id` })
    // On a small table the optimiser would rather scan, and so wait for other items' rows.
    .from(shards, { forceIndex: "PRIMARY" })
    .where(sql`${sql.placeholder("keys")}`)
    .orderBy(shards.itemId, shards.shard);
  return (lock ? statement.for("update", lock) : statement).toSQL().sql;
}

const TEMPLATES = { wait: template({}), skip_locked: template({ skipLocked: true }), none: template(null) };

/** Items that want the same shards share a term. Given some 15,000 pairs one by one, the optimiser gives up and scans. */
function isAmong(wanted: ShardSet): string {
  const alike = groupBy(wanted, ([, numbers]) => [...numbers].sort((a, b) => a - b).join());
  return Array.from(
    alike,
    ([numbers, items]) => `item_id in (${items.map(([id]) => id).join(", ")}) and shard in (${numbers})`,
  ).join(" or ");
}

export function readShards(wanted: ShardSet, locking: Locking): Query<Shard[]> {
  const rowCount = [...wanted.values()].reduce((sum, numbers) => sum + numbers.size, 0);
  const [text, hint] =
    typeof locking === "number" ? [TEMPLATES.wait, waitAtMost(locking, rowCount)] : [TEMPLATES[locking], ""];
  const statement = rowCount === 0 ? null : mysql.format(text, [mysql.raw(hint), mysql.raw(isAmong(wanted))]);
  return select(statement, layoutOf(SHARDS).read);
}

/** A round's reads and writes, on any session that is in a transaction. One that touches reservations needs the salt. */
export function statementsOn(session: Session, salt?: string): StoreTransaction {
  return {
    async read(wanted, reads, locking) {
      const [shards, ...rest] = await session.all([
        readShards(wanted, locking),
        // A locking read waits for a key that another transaction has inserted. The INSERT's wait could not be kept short.
        ...reads.map((read) => readRows(read, isLocked(read.index) ? locking : "none", salt)),
        salt ? readClockUnder(salt) : readClock,
      ]);
      return { shards, found: rest.slice(0, -1) as Found[], now: rest.at(-1) as string };
    },
    write: async (writes) => (await session.all(writes.flatMap((write) => writeRows(write, salt))))[0] ?? 0,
  };
}
