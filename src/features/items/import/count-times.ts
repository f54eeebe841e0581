import { sql } from "drizzle-orm";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { list, readClock, select, toIsoTime, toSqlTime, write } from "../../../platform/mysql/query.js";
import { transact } from "../../../platform/mysql/transaction.js";
import { items } from "../tables.js";

const ITEMS_AT_ONCE = 500;
const TIMEOUT_MS = 30_000;

type Row = { id: number; sku: string; countedAt: string };

/** Page by page, those of the items whose latest count was taken after `at`, or else those whose was not. */
async function* pagesOf(
  pool: ConnectionPool,
  skus: readonly string[],
  at: string,
  countedLater: boolean,
): AsyncGenerator<Row[]> {
  for (let start = 0; start < skus.length; start += ITEMS_AT_ONCE) {
    const statement = sql`select id, sku, counted_at as countedAt from ${items}
      where live_sku in (${list(skus.slice(start, start + ITEMS_AT_ONCE))})
      and coalesce(counted_at > ${toSqlTime(at)}, false) = ${countedLater}`;
    const page = await pool.one(select(statement, (row: Row) => row));
    if (page.length > 0) yield page;
  }
}

/** By sku, the time of the latest count, for the items that have been counted after `at`. */
export async function findLaterCounts(
  pool: ConnectionPool,
  skus: readonly string[],
  at: string,
): Promise<Map<string, string>> {
  const later = new Map<string, string>();
  for await (const page of pagesOf(pool, skus, at, true))
    for (const { sku, countedAt } of page) later.set(sku, toIsoTime(countedAt));
  return later;
}

/** For counts that change nothing, and so need no round. Without `asOf`, they were taken now. */
export async function noteCounts(pool: ConnectionPool, skus: readonly string[], asOf?: string): Promise<void> {
  const now = await pool.one(readClock);
  const at = asOf && asOf < now ? asOf : now;
  for await (const page of pagesOf(pool, skus, at, false)) {
    // By id, which is the order in which rounds lock these rows.
    const statement = sql`update ${items} force index (primary) set counted_at = ${toSqlTime(at)}
      where id in (${list(page.map(({ id }) => id))}) and (counted_at is null or counted_at < ${toSqlTime(at)})`;
    await transact(pool, { timeoutMs: TIMEOUT_MS }, (session) => session.one(write(statement)));
  }
}
