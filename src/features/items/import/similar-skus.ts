import { sql } from "drizzle-orm";
import { groupBy } from "../../../ledger/group-by.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { select } from "../../../platform/mysql/query.js";
import { likenessOf } from "../likeness.js";
import { items } from "../tables.js";

const SKUS_AT_ONCE = 20_000;

/** For those of these new skus that are spelled nearly as another is, that other: a stored one, or else an earlier one. */
export async function findSimilarSkus(pool: ConnectionPool, skus: readonly string[]): Promise<Map<string, string>> {
  const alike = groupBy(skus, likenessOf);
  const similar = new Map<string, string>();
  for (const [first, ...later] of alike.values()) for (const sku of later) similar.set(sku, first as string);
  for (let after = skus.length > 0 ? "" : undefined; after !== undefined; ) {
    const statement = sql`select sku from ${items} where live_sku > ${after}
      and rehearsal_until is null order by live_sku limit ${SKUS_AT_ONCE}`;
    const page: string[] = await pool.one(select(statement, (row: { sku: string }) => row.sku));
    for (const stored of page) for (const sku of alike.get(likenessOf(stored)) ?? []) similar.set(sku, stored);
    after = page[SKUS_AT_ONCE - 1];
  }
  return similar;
}
