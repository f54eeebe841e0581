import { sql } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import { type Query, type Value, valuesTable, write } from "./query.js";

/** `key` names the primary key's columns. By key, so that it never waits for a row of a sale. */
export function deleteByKey(
  table: MySqlTable,
  key: readonly string[],
  keys: readonly (readonly Value[])[],
): Query<void> {
  if (keys.length === 0) return write(null);
  const same = sql.raw(key.map((column) => `gone.${column} = wanted.${column}`).join(" and "));
  return write(sql`delete gone from ${valuesTable(keys)} as wanted (${sql.raw(key.join(", "))})
    straight_join ${table} as gone force index (primary) on ${same}`);
}
