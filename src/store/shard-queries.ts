import { getTableColumns, sql } from "drizzle-orm";
import { type LockConfig, QueryBuilder } from "drizzle-orm/mysql-core";
import mysql from "mysql2";
import { groupBy } from "../domain/group-by.js";
import type { Shard, ShardSet } from "../domain/records.js";
import type { Locking } from "../engine/ports.js";
import { type Query, select, waitAtMost } from "../mysql/query.js";
import { layoutOf } from "./layout.js";
import { shards } from "./schema.js";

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
  return select(statement, layoutOf("shards").read);
}
