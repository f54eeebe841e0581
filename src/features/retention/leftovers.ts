import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { list, type Query, select, type Value } from "../../platform/mysql/query.js";
import type { Pace } from "../feed/pace.js";
import { eventBatches } from "../feed/tables.js";
import { items, requests, shards } from "../items/tables.js";
import { entries, queues } from "../queues/tables.js";
import type { Note } from "../sales/storage/notes.js";
import { deleteNotes, isAmong, NOTES, selectNotes } from "../sales/storage/notes.js";
import { findDigestPast } from "../sales/storage/rows.js";
import { keys, notes, recentTakes, reservations } from "../sales/storage/tables.js";
import { unitOwners, unitStates, units } from "../seats/tables.js";
import { pagesOf, ROWS_AT_ONCE } from "./walk.js";

const NOTES_AT_ONCE = 500;
const KEYS_AT_ONCE = 20_000;

/** Rows of one table: its primary key's columns, and the rest of a query that has those rows as `mine`. */
type Leftovers = { table: MySqlTable; key: string[]; from: SQL };

/** All that items without reservations leave behind. Their own rows are last, so that a run that was stopped can be finished. */
function leftoversOf(itemIds: readonly number[]): Leftovers[] {
  const ids = list(itemIds);
  const ofItem = (table: MySqlTable, ...key: string[]): Leftovers => ({
    table,
    key,
    from: sql`${table} as mine where item_id in (${ids})`,
  });
  const isOverItem = sql`rehearsal and json_extract(items, '$[0].id') + 0 in (${ids})`;
  return [
    ofItem(unitOwners, "item_id", "first_ordinal"),
    ofItem(units, "item_id", "ordinal"),
    ofItem(recentTakes, "item_id", "holder"),
    {
      table: entries,
      key: ["queue", "user_id"],
      from: sql`${queues} straight_join ${entries} as mine on mine.queue = name where ${isOverItem}`,
    },
    {
      table: requests,
      key: ["subject", "key_digest"],
      from: sql`${requests} as mine where subject in (${list(itemIds.map(String))})`,
    },
    {
      table: notes,
      key: ["kind", "value", "ids"],
      from: sql`${notes} as mine where kind = ${NOTES.item} and value in (${ids})`,
    },
    { table: queues, key: ["name"], from: sql`${queues} as mine where ${isOverItem}` },
    ofItem(unitStates, "item_id"),
    ofItem(shards, "item_id", "shard"),
    { table: items, key: ["id"], from: sql`${items} as mine where id in (${ids})` },
  ];
}

async function deleteAll(pace: Pace, { table, key, from }: Leftovers): Promise<void> {
  const columns = sql.raw(key.map((column) => `mine.${column}`).join(", "));
  const some = select(sql`select ${columns} from ${from} limit ${4 * ROWS_AT_ONCE}`, (row: Record<string, Value>) =>
    Object.values(row),
  );
  for await (const page of pagesOf(pace, () => some))
    await pace.transact((session) => session.one(deleteByKey(table, key, page)));
}

/** Nothing sells them any more, so their rows have no guard to take. */
export async function deleteItems(pace: Pace, itemIds: readonly number[]): Promise<void> {
  for (let start = 0; start < itemIds.length; start += ROWS_AT_ONCE) {
    for (const leftovers of leftoversOf(itemIds.slice(start, start + ROWS_AT_ONCE))) await deleteAll(pace, leftovers);
  }
}

/** Those that the feed passes over. */
export function deleteRehearsedEvents(pace: Pace): Promise<void> {
  return deleteAll(pace, {
    table: eventBatches,
    key: ["id"],
    from: sql`${eventBatches} as mine where position is null and count = 0`,
  });
}

/** Deletes the notes, of one kind or of all, that lead to no reservation. A block may have those of several items. */
export async function deleteIdleNotes(pace: Pace, only?: number): Promise<void> {
  const ofKind = only === undefined ? undefined : sql`and kind = ${only}`;
  const notesAfter = (last: Note | undefined): Query<Note[]> => {
    const { kind = 0, value = 0, ids = "" } = last ?? {};
    return selectNotes(sql`(kind > ${kind} or kind = ${kind} and (value > ${value} or value = ${value} and note.ids > ${Buffer.from(ids, "hex")}))
      ${ofKind} order by kind, value, note.ids limit ${NOTES_AT_ONCE}`);
  };
  for await (const page of pagesOf(pace, notesAfter)) {
    const ids = await pace.read(
      select(
        sql`select lower(hex(id)) as id from ${reservations} where ${isAmong(page.map((note) => note.ids))}`,
        (row: { id: string }) => row.id,
      ),
    );
    const known = new Set(ids.flatMap((id) => [id, id.slice(0, 20)]));
    await pace.transact((session) => session.one(deleteNotes(page.filter((note) => !known.has(note.ids)))));
  }
}

/** Deletes idle notes, and the totals of these deleted items that no reservation led to. */
export async function pruneNotes(pace: Pace, itemIds: readonly number[]): Promise<void> {
  await deleteIdleNotes(pace);
  for (let after: Buffer = Buffer.alloc(0); itemIds.length > 0; ) {
    const [last] = await pace.read(findDigestPast(after, KEYS_AT_ONCE));
    const upToLast = last && sql`and digest <= ${last}`;
    const from = sql`${keys} as mine where digest > ${after} ${upToLast} and item_id in (${list(itemIds)})`;
    await deleteAll(pace, { table: keys, key: ["digest", "item_id"], from });
    if (!last) return;
    after = last;
  }
}
