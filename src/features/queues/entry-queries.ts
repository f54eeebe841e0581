import { type SQL, sql } from "drizzle-orm";
import type { AnyRow } from "../../ledger/tables.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, select, valuesTable } from "../../platform/mysql/query.js";
import { reservations } from "../sales/storage/tables.js";
import type { ReservationStatus } from "../sales/types.js";
import type { ListEntriesQuery } from "./inputs.js";
import { bucketOf } from "./places.js";
import { ENTRIES, entries } from "./tables.js";
import type { StoredEntry } from "./types.js";
import { ENTRY_STATES } from "./types.js";

export type PlacedEntry = { entry: StoredEntry; aheadInBucket: number; order: ReservationStatus | null };

/** Only its own bucket is counted, so an entry at the back is as quick to read as one at the front. */
function selectEntries(from: SQL): Query<PlacedEntry[]> {
  return select(
    sql`select mine.*, if(mine.state in ('waiting', 'absent'), (
        select count(*) from ${entries} as other force index (sg_entries_line)
        where other.queue = mine.queue and other.state = 'waiting'
          and other.bucket = mine.bucket and other.place < mine.place
      ), 0) as ahead,
      (select status from ${reservations} where id = mine.reservation_id) as order_status from ${from}`,
    (row: AnyRow & { ahead: number; order_status: ReservationStatus | null }) => ({
      entry: layoutOf(ENTRIES).read(row),
      aheadInBucket: row.ahead,
      order: row.order_status,
    }),
  );
}

export function findEntries(keys: readonly [queue: string, userId: string][]): Query<PlacedEntry[]> {
  return selectEntries(sql`${valuesTable(keys)} as given (queue, user_id)
    straight_join ${entries} as mine force index (primary) on mine.queue = given.queue and mine.user_id = given.user_id`);
}

export function cursorOf({ place, cart, userId }: StoredEntry, isOrderSecret: boolean): string {
  return `${isOrderSecret ? "0_0" : `${place}_${cart}`}_${Buffer.from(userId).toString("base64url")}`;
}

/** By place. Until a draw the places are its secret, so then they are by user. */
export function findEntriesInOrder(
  queue: string,
  { state, after }: ListEntriesQuery,
  limit: number,
  isOrderSecret: boolean,
): Query<PlacedEntry[]> {
  const [place = 0, cart = 0] = after?.split("_", 2).map(Number) ?? [];
  const userId = Buffer.from(after?.replace(/^\d+_\d+_/, "") ?? "", "base64url").toString();
  const states = (state ? [state] : ENTRY_STATES).flatMap((each) => (each === "waiting" ? [each, "absent"] : each));
  if (isOrderSecret) {
    return selectEntries(sql`(select * from ${entries} force index (primary)
      where queue = ${queue} and user_id > ${userId} and state in (${list(states)}) order by user_id limit ${limit}
    ) as mine order by user_id`);
  }
  const [order, bucket] = [sql`bucket, place, cart, user_id`, bucketOf(place)];
  // The index has each state in order, so no more than a page of each is read.
  const pages = states.map(
    (each) => sql`(select * from ${entries} force index (sg_entries_line)
      where queue = ${queue} and state = ${each} and bucket >= ${bucket} and (${order}) > (${bucket}, ${place}, ${cart}, ${userId})
      order by ${order} limit ${limit})`,
  );
  return selectEntries(
    sql`(${sql.join(pages, sql` union all `)} order by ${order} limit ${limit}) as mine order by ${order}`,
  );
}

export function findEntriesByToken(tokens: readonly string[]): Query<PlacedEntry[]> {
  return selectEntries(sql`${entries} as mine where mine.token in (${list(tokens)})`);
}
