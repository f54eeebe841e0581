import { type SQL, sql } from "drizzle-orm";
import type { AnyRow } from "../../ledger/tables.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, select, valuesTable } from "../../platform/mysql/query.js";
import { ENTRIES, entries } from "./tables.js";
import type { StoredEntry } from "./types.js";

export type PlacedEntry = { entry: StoredEntry; aheadInBucket: number };

/** Only its own bucket is counted, so an entry at the back is as quick to read as one at the front. */
function selectEntries(from: SQL): Query<PlacedEntry[]> {
  return select(
    sql`select mine.*, if(mine.state in ('waiting', 'absent'), (
        select count(*) from ${entries} as other force index (sg_entries_line)
        where other.queue = mine.queue and other.state = 'waiting'
          and other.bucket = mine.bucket and other.place < mine.place
      ), 0) as ahead from ${from}`,
    (row: AnyRow & { ahead: number }) => ({ entry: layoutOf(ENTRIES).read(row), aheadInBucket: row.ahead }),
  );
}

export function findEntries(keys: readonly [queue: string, userId: string][]): Query<PlacedEntry[]> {
  return selectEntries(sql`${valuesTable(keys)} as given (queue, user_id)
    straight_join ${entries} as mine force index (primary) on mine.queue = given.queue and mine.user_id = given.user_id`);
}

export function findEntriesByToken(tokens: readonly string[]): Query<PlacedEntry[]> {
  return selectEntries(sql`${entries} as mine where mine.token in (${list(tokens)})`);
}
