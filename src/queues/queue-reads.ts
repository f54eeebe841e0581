import { sql } from "drizzle-orm";
import type { ListQueuesQuery } from "../domain/queues/inputs.js";
import type { QueuePage, StoredQueue } from "../domain/queues/types.js";
import { Overview } from "../domain/queues/views.js";
import type { Item } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE } from "../domain/values.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { list, type Query, readClock, select } from "../mysql/query.js";
import { layoutOf } from "../store/layout.js";
import { queues } from "../store/schema.js";

/** Those that exist, in any order. */
export type FindItems = (skus: readonly string[]) => Promise<Item[]>;

export function findQueues(names: readonly string[]): Query<StoredQueue[]> {
  return select(sql`select * from ${queues} where name in (${list(names)})`, layoutOf("queues").read);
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
  return found.map((queue) => new Overview(queue, itemsOf(queue), now));
}

/** In order of name. A rehearsal's queue is in no list. */
export async function pageOfQueues(
  pool: ConnectionPool,
  findItems: FindItems,
  query: ListQueuesQuery,
): Promise<QueuePage> {
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const statement = sql`select * from ${queues} where name > ${query.after ?? ""} and not rehearsal order by name limit ${limit + 1}`;
  const found = await readOverviews(pool, findItems, select(statement, layoutOf("queues").read));
  const page = found.slice(0, limit).map((overview) => overview.toQueue());
  return { queues: page, next: found.length > limit ? (page.at(-1)?.name ?? null) : null };
}
