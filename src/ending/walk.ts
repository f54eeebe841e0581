import type { ItemSettings, Shard, StoredReservation } from "../domain/records.js";
import { MAX_SHARDS } from "../domain/values.js";
import type { Pace } from "../feed/pace.js";
import { type Filters, listMatching } from "../inventory/lookup-queries.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import type { Query } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { findItems } from "../store/item-queries.js";
import { readRows } from "../store/row-queries.js";
import { readShards } from "../store/shard-queries.js";

// What the jobs that end things share.

export const ROWS_AT_ONCE = 500;
/** Short, since a step may hold some rows of a sale while it waits for others. */
export const LOCK_WAIT_MS = 500;
/** Keeps a step brief, and its statements small, however large the carts are. */
const WEIGHT_AT_ONCE = 1000;
const EVERY_SHARD = new Set(Array(MAX_SHARDS).keys());

/** Reads on from each page's last row, until a page is empty. */
export async function* pagesOf<Row>(
  pace: Pace,
  pageAfter: (last: Row | undefined) => Query<Row[]>,
): AsyncGenerator<Row[]> {
  for (let last: Row | undefined; ; ) {
    const page = await pace.read(pageAfter(last));
    if (page.length === 0) return;
    last = page.at(-1);
    yield page;
  }
}

/** An item's or a user's reservations, a step's worth at a time. */
export async function* reservationsOf(
  pace: Pace,
  owner: Pick<Filters, "itemId"> | Pick<Filters, "userId">,
): AsyncGenerator<StoredReservation[]> {
  const lead = "itemId" in owner ? "itemId" : "userId";
  for await (const page of pagesOf<StoredReservation>(pace, (last) =>
    listMatching(lead, { ...owner, hiddenItemIds: [] }, last, ROWS_AT_ONCE),
  )) {
    while (page.length > 0) {
      let weight = 0;
      const end = page.findIndex(({ lines }) => {
        for (const { units = [] } of lines) weight += 2 + units.length / 10;
        return weight >= WEIGHT_AT_ONCE;
      });
      yield page.splice(0, end < 0 ? page.length : end + 1);
    }
  }
}

/** By sku, with their pools. Not from the catalog, where a sku may still mean an item that has been archived. */
export async function itemsBehind(
  pool: ConnectionPool,
  found: readonly StoredReservation[],
): Promise<Map<string, ItemSettings>> {
  const read = async (skus: string[]): Promise<ItemSettings[]> =>
    (await pool.one(findItems([...new Set(skus)]))).map(({ settings }) => settings);
  const named = await read(found.flatMap(({ lines }) => lines.map(({ sku }) => sku)));
  const all = [...named, ...(await read(named.flatMap(({ pools }) => pools)))];
  return new Map(all.map((item) => [item.sku, item]));
}

/** However many each has by now. Shards come before every other lock, as in a round. */
export function lockAllShards(itemIds: readonly number[]): Query<Shard[]> {
  return readShards(new Map(itemIds.map((id) => [id, EVERY_SHARD])), LOCK_WAIT_MS);
}

/** As they are now, less any that are gone. */
export async function lockReservations(
  session: Session,
  seen: readonly StoredReservation[],
): Promise<StoredReservation[]> {
  return (await session.one(readRows({ index: "reservations", keys: seen }, LOCK_WAIT_MS))).rows as StoredReservation[];
}
