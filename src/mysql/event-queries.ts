import { randomInt } from "node:crypto";
import { constants, deflateSync } from "node:zlib";
import { sql } from "drizzle-orm";
import type { NewEvent } from "../domain/records.js";
import { insertOne, type Query, toSqlTime } from "./query.js";
import { eventBatches } from "./schema.js";

/** Names a transaction's event row, which exists exactly if the transaction committed. */
export type Receipt = { id: number; token: number };

/** A round's events are much alike. Packed, they cost half the time to write, and UNCOMPRESS() reads them in SQL. */
function compress(text: string): Buffer {
  const plain = Buffer.from(text);
  const length = Buffer.alloc(4);
  length.writeUInt32LE(plain.length);
  return Buffer.concat([length, deflateSync(plain, { level: constants.Z_BEST_SPEED })]);
}

/** A rehearsal's events are written too, for their cost and as a receipt, but count for nothing. */
export function insertEvents(events: readonly NewEvent[], at: string, rehearsal = false): Query<Receipt | null> {
  if (events.length === 0) return { sql: null, read: () => null };
  const token = randomInt(2 ** 48 - 1);
  const insert = insertOne(sql`insert into ${eventBatches} (token, at, count, events)
    values (${token}, ${toSqlTime(at)}, ${rehearsal ? 0 : events.length}, ${compress(JSON.stringify(events))})`);
  return { sql: insert.sql, read: (result) => ({ id: insert.read(result), token }) };
}

export function isCommitted({ id, token }: Receipt): Query<boolean> {
  return {
    sql: sql`select 1 from ${eventBatches} where id = ${id} and token = ${token}`,
    read: (rows) => (rows as unknown[]).length > 0,
  };
}
