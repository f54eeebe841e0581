import { crc32 } from "node:zlib";
import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { blockOf, isSameBlock } from "../../../platform/ids.js";
import { deleteByKey } from "../../../platform/mysql/by-key.js";
import type { Query } from "../../../platform/mysql/query.js";
import { select, write } from "../../../platform/mysql/query.js";
import type { Session } from "../../../platform/mysql/session.js";
import type { Batch } from "../../feed/batches.js";
import { isFirstEvent } from "../../feed/batches.js";
import type { StoredReservation } from "../reservation.js";
import { itemIdsOf } from "../reservation.js";
import type { ReservationData } from "../types.js";
import { notes, reservations } from "./tables.js";

/**
 * What a note says of the ids that it names, and what its value is. The numbers are stored.
 * A round writes the first two, once for each block. The others are built from the feed.
 */
export const NOTES = {
  /** The item's id. */
  item: 1,
  /** The deadline, in milliseconds since 1970, as for `expired`. */
  held: 2,
  expired: 3,
  confirmed: 4,
  released: 5,
  refund_due: 6,
  refunded: 7,
  /** The CRC-32 of the idempotency key, or of the payment's id. These name one reservation each. */
  key: 8,
  payment: 9,
} as const;

/** `ids` is the start of an id in hexadecimal, or all of it. */
export type Note = { kind: number; value: number; ids: string };

export const hexOf = (id: string): string => id.replaceAll("-", "");

export function insertNotes(some: Iterable<Note>): string | null {
  const rows = new Set(Array.from(some, ({ kind, value, ids }) => `(${kind},${value},x'${ids}')`));
  return rows.size === 0 ? null : `insert ignore into sg_notes (kind, value, ids) values ${[...rows].join()}`;
}

export function deleteNotes(some: readonly Note[]): Query<void> {
  return deleteByKey(
    notes,
    ["kind", "value", "ids"],
    some.map(({ kind, value, ids }) => [kind, value, Buffer.from(ids, "hex")]),
  );
}

export function selectNotes(rest: SQL): Query<Note[]> {
  return select(
    sql`select kind, value, lower(hex(ids)) as ids from ${notes} as note force index (primary) where ${rest}`,
    (row: Note) => row,
  );
}

/** Locks those of the notes that nobody else has locked, and returns them. */
export function lockFreeNotes(some: readonly Note[]): Query<Note[]> {
  const each = some.map(({ kind, value, ids }) => `kind = ${kind} and value = ${value} and note.ids = x'${ids}'`);
  return selectNotes(sql.raw(`${each.join(" or ")} for update skip locked`));
}

/** True of the reservations that any of these `ids` names. */
export function isAmong(starts: Iterable<string>): SQL {
  const ranges = Array.from(
    new Set(starts),
    (ids) => `id between x'${ids.padEnd(32, "0")}' and x'${ids.padEnd(32, "f")}'`,
  );
  return sql.raw(`(${ranges.join(" or ") || "false"})`);
}

/** What a round notes of the reservations that it has made or changed. A crowd's are alike, and share their notes. */
export function* notesOf(
  rows: readonly StoredReservation[],
  { items, deadlines }: Record<"items" | "deadlines", boolean>,
): Generator<Note> {
  let last: StoredReservation | undefined;
  const noted = new Set<number>();
  for (const row of rows) {
    const isNewBlock = !last || !isSameBlock(last.id, row.id);
    if (isNewBlock) noted.clear();
    if (items && (isNewBlock || row.lines !== last?.lines)) {
      for (const value of itemIdsOf(row.lines)) {
        if (noted.size < noted.add(value).size) yield { kind: NOTES.item, value, ids: blockOf(row.id) };
      }
    }
    const isNewDeadline = isNewBlock || row.expiresAt !== last?.expiresAt || row.status !== last.status;
    if (deadlines && row.status === "held" && isNewDeadline) yield statusNote(row.id, row);
    last = row;
  }
}

export function statusNote(id: string, { status, expiresAt }: Pick<StoredReservation, "status" | "expiresAt">): Note {
  return { kind: NOTES[status], value: expiresAt ? Date.parse(expiresAt) : 0, ids: blockOf(id) };
}

export const keyNote = ({ id, idempotencyKey }: StoredReservation): Note => ({
  kind: NOTES.key,
  value: crc32(idempotencyKey),
  ids: hexOf(id),
});

/** Builds the lookups by status, payment and key. No event has the key, so that comes from the row. */
export async function noteLookups(session: Session, batches: readonly Batch[]): Promise<void> {
  const [found, newBlocks] = [[] as Note[], new Set<string>()];
  for (const { events } of batches) {
    for (const event of events) {
      const { reservationId: id, data } = event;
      if (!id) continue;
      const { status, previousStatus, paymentId } = data as ReservationData;
      if (isFirstEvent(event)) newBlocks.add(blockOf(id));
      if ((status !== previousStatus || isFirstEvent(event)) && status !== "held")
        found.push(statusNote(id, data as ReservationData));
      if (paymentId !== null) found.push({ kind: NOTES.payment, value: crc32(paymentId), ids: hexOf(id) });
    }
  }
  await session.all([
    write(insertNotes(found)),
    write(sql`insert ignore into ${notes} (kind, value, ids)
      select ${NOTES.key}, crc32(idempotency_key), id from ${reservations} force index (primary) where ${isAmong(newBlocks)}`),
  ]);
}
