import { sql } from "drizzle-orm";
import type { Item } from "../../ledger/item.js";
import { DEFAULT_PAGE_SIZE } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, readClock, select } from "../../platform/mysql/query.js";
import type { PlacedEntry } from "./entry-queries.js";
import { cursorOf, findEntriesInOrder } from "./entry-queries.js";
import { findGuardedSkus } from "./guarded-skus.js";
import type { ListEntriesQuery, ListQueuesQuery } from "./inputs.js";
import { awaitsDraw, hasEnded } from "./settings.js";
import { QUEUES, queues } from "./tables.js";
import type { EntryPage, QueuePage, StoredQueue } from "./types.js";
import { Overview } from "./views.js";

/** Those that exist, in any order. */
export type FindItems = (skus: readonly string[]) => Promise<Item[]>;

export function findQueues(names: readonly string[]): Query<StoredQueue[]> {
  return select(sql`select * from ${queues} where name in (${list(names)})`, layoutOf(QUEUES).read);
}

export async function readOverviews(
  pool: ConnectionPool,
  findItems: FindItems,
  query: Query<StoredQueue[]>,
): Promise<Overview[]> {
  const [found, now] = await pool.read((session) => session.all([query, readClock]));
  const items = await findItems([...new Set(found.flatMap((queue) => queue.items.map(({ sku }) => sku)))]);
  const bySku = new Map(items.map((item) => [item.sku, item]));
  const itemsOf = (queue: StoredQueue): Map<string, Item> =>
    new Map(queue.items.flatMap(({ sku }) => (bySku.has(sku) ? [[sku, bySku.get(sku) as Item]] : [])));
  const guarded = new Set(found.some((queue) => hasEnded(queue, now)) ? (await pool.one(findGuardedSkus)).flat() : []);
  return found.map((queue) => new Overview(queue, itemsOf(queue), now, guarded));
}

/** It is no poll of theirs. */
export async function pageOfEntries(
  pool: ConnectionPool,
  overview: Overview,
  query: ListEntriesQuery,
): Promise<EntryPage> {
  const [limit, isOrderSecret] = [query.limit ?? DEFAULT_PAGE_SIZE, awaitsDraw(overview.queue)];
  const found = await pool.one(findEntriesInOrder(overview.queue.name, query, limit + 1, isOrderSecret));
  const page = found.slice(0, limit);
  return {
    entries: page.map(({ entry, aheadInBucket, order }) =>
      overview.toEntry(entry, overview.aheadOfBucket(entry.bucket) + aheadInBucket, order),
    ),
    next: found.length > limit ? cursorOf((page.at(-1) as PlacedEntry).entry, isOrderSecret) : null,
  };
}

/** In order of name. A rehearsal's queue is in no list. */
export async function pageOfQueues(
  pool: ConnectionPool,
  findItems: FindItems,
  query: ListQueuesQuery,
): Promise<QueuePage> {
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const statement = sql`select * from ${queues} where name > ${query.after ?? ""} and not rehearsal order by name limit ${limit + 1}`;
  const found = await readOverviews(pool, findItems, select(statement, layoutOf(QUEUES).read));
  const page = found.slice(0, limit).map((overview) => overview.toQueue());
  return { queues: page, next: found.length > limit ? (page.at(-1)?.name ?? null) : null };
}
