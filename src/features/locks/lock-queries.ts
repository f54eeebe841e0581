import { type SQL, sql } from "drizzle-orm";
import { type Query, select, waitAtMost, write } from "../../platform/mysql/query.js";
import { locks } from "./tables.js";

/** A row that the sweep has taken is simply made again, so this only spares a key in use that extra commit. */
const UNUSED_ROW_SECONDS = 60;
/** A shorter time limit could end a read that is not waiting at all. */
const SHORTEST_WAIT_MS = 5;
/** NOWAIT covers rows only, and not a table that LOCK TABLES or an ALTER has. */
export const TABLE_WAIT_MS = 250;

/** `digest` is in hexadecimal. */
export type NamedKey = { key: string; digest: string };

const bytesOf = (digest: string): Buffer => Buffer.from(digest, "hex");

export const ping = write(sql`do 0`);

/** How a SELECT starts and ends, to lock its rows within `waitMs`. */
export function lockingRead(waitMs: number, rowCount: number): [start: string, end: string] {
  const waits = waitMs >= SHORTEST_WAIT_MS;
  return [`select ${waitAtMost(waits ? waitMs : TABLE_WAIT_MS, rowCount)}`, waits ? "for update" : "for update nowait"];
}

/** Yields the key's stored result, or nothing at all if the key has no row. */
export function lockKeyRow({ digest }: NamedKey, waitMs: number): Query<(string | null)[]> {
  const [start, end] = lockingRead(waitMs, 1);
  // Plain text is the cheapest to send, and a digest is only ever hexadecimal.
  const statement = `${start} result from sg_locks where digest = x'${digest}' ${end}`;
  return select(statement, (row: { result: string | null }) => row.result);
}

const keptUntil = sql.raw(`utc_timestamp(3) + interval ${UNUSED_ROW_SECONDS} second`);

/** Changes the row each time, so that its commit goes to the logs. */
export function touchKeyRow({ key, digest }: NamedKey): Query<void> {
  return write(sql`insert into ${locks} (digest, lock_key, kept_until) values (${bytesOf(digest)}, ${key}, ${keptUntil})
    on duplicate key update kept_until = ${keptUntil}`);
}

export function createKeyRows(keys: readonly NamedKey[]): Query<void> {
  const rows = keys.map(({ key, digest }) => sql`(${bytesOf(digest)}, ${key}, ${keptUntil})`);
  return write(sql`insert ignore into ${locks} (digest, lock_key, kept_until) values ${sql.join(rows, sql`, `)}`);
}

export function storeResult({ digest }: NamedKey, result: string, keepMs: number): SQL {
  return sql`update ${locks} set result = ${result}, stored_at = utc_timestamp(3),
    kept_until = utc_timestamp(3) + interval ${keepMs * 1000} microsecond
    where digest = ${bytesOf(digest)}`;
}

/** Passes over rows that somebody holds. */
export function lockOldKeyRows(limit: number): Query<Buffer[]> {
  const statement = sql`select key_row.digest from (
      select digest from ${locks} force index (sg_locks_kept_until)
      where kept_until < utc_timestamp(3) order by kept_until limit ${limit}
    ) as old straight_join ${locks} as key_row force index (primary) on key_row.digest = old.digest
    where key_row.kept_until < utc_timestamp(3) for update of key_row skip locked`;
  return select(statement, (row: { digest: Buffer }) => row.digest);
}

/** One at a time: given a list, MySQL may scan the table in spite of any hint, and wait for the rows that are held. */
export function deleteKeyRow(digest: Buffer): Query<void> {
  return write(sql`delete from ${locks} where digest = ${digest}`);
}
