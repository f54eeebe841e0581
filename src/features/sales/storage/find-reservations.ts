import { crc32 } from "node:zlib";
import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { blockOf } from "../../../platform/ids.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { layoutOf } from "../../../platform/mysql/layout.js";
import type { Query } from "../../../platform/mysql/query.js";
import { list, query, select, uuidBytes } from "../../../platform/mysql/query.js";
import { readRows } from "../../../platform/mysql/row-queries.js";
import { readSalt } from "../../feed/salt.js";
import { items } from "../../items/tables.js";
import type { StoredReservation } from "../reservation.js";
import { itemIdsOf, markArchived, toReservation } from "../reservation.js";
import type { Reservation, ReservationStatus } from "../types.js";
import type { Ask } from "./deadlines.js";
import { NOTES_AT_ONCE, notesToBeginWith } from "./deadlines.js";
import { keyDigest, userPrefix } from "./digests.js";
import { isAmong, NOTES } from "./notes.js";
import { RESERVATIONS } from "./rows.js";
import { keys, notes, reservations } from "./tables.js";

const ROWS_AT_ONCE = 1000;

export type Filters = {
  userId?: string | undefined;
  idempotencyKey?: string | undefined;
  paymentId?: string | undefined;
  itemId?: number | undefined;
  status?: ReservationStatus | undefined;
  hiddenItemIds?: readonly number[];
  from?: string | undefined;
  to?: string | undefined;
  /** The ids that `from` and `to` cannot be outside of, in hexadecimal. */
  ids?: { least: string; below: string } | undefined;
  newestFirst?: boolean;
  /** The id that the walk begins just past. */
  after?: string | undefined;
  /** How many the caller expects to need. */
  wanted?: number;
};

/** The filter whose notes or keys lead to the rows. The others only sift them. */
export type Lead = "userId" | "idempotencyKey" | "paymentId" | "itemId" | "status";

/** A query with the column `ids`. */
function sourceOf(
  lead: Lead,
  { userId = "", idempotencyKey, paymentId = "", itemId, status = "held" }: Filters,
  salt?: string,
): SQL {
  const noted = (kind: number, value?: number): SQL =>
    sql`select ids from ${notes} where kind = ${kind} ${value === undefined ? undefined : sql`and value = ${value}`}`;
  switch (lead) {
    case "userId": {
      const start = idempotencyKey === undefined ? userPrefix(salt, userId) : keyDigest(salt, userId, idempotencyKey);
      const [least, most] = ["0", "f"].map((filler) => Buffer.from(start.padEnd(24, filler), "hex"));
      return sql`select reservation_id as ids from ${keys} where digest between ${least} and ${most} and item_id = 0`;
    }
    case "idempotencyKey":
      return noted(NOTES.key, crc32(idempotencyKey ?? ""));
    case "paymentId":
      return noted(NOTES.payment, crc32(paymentId));
    case "itemId":
      return noted(NOTES.item, itemId);
    case "status":
      return noted(NOTES[status], status === "held" || status === "expired" ? undefined : 0);
  }
}

/** How many notes or keys a filter has. It stops counting at `most`. */
export function countLedBy(lead: Exclude<Lead, "userId">, filters: Filters, most: number): Query<number> {
  return query(
    sql`select count(*) as count from (${sourceOf(lead, filters)} limit ${most}) as some_rows`,
    (rows) => (rows as [{ count: number }])[0].count,
  );
}

export function matches(row: StoredReservation, filters: Filters): boolean {
  const { userId, idempotencyKey, paymentId, itemId, status, hiddenItemIds = [], from, to } = filters;
  const isOr = <Value>(wanted: Value | undefined, value: Value): boolean => wanted === undefined || wanted === value;
  return (
    isOr(userId, row.userId) &&
    isOr(idempotencyKey, row.idempotencyKey) &&
    isOr(status, row.status) &&
    (from === undefined || row.createdAt >= from) &&
    (to === undefined || row.createdAt < to) &&
    (paymentId === undefined || [row.paymentId, row.secondPayments, row.replacedPayments].flat().includes(paymentId)) &&
    (itemId === undefined || itemIdsOf(row.lines).includes(itemId)) &&
    !row.lines.some((line) => hiddenItemIds.includes(line.itemId))
  );
}

/** The reservations that match, in order of id, a few at a time. A step may have none. */
export async function* walkById(
  ask: Ask,
  lead: Lead | null,
  filters: Filters,
  columns = sql`*`,
): AsyncGenerator<StoredReservation[]> {
  const { ids: period, newestFirst, status, after } = filters;
  const [past, direction] = newestFirst ? [sql`<`, sql`desc`] : [sql`>`, sql`asc`];
  const bytes = (hex: string): Buffer => Buffer.from(hex, "hex");
  const inPeriod = (column: SQL): SQL | undefined =>
    period && sql`and ${column} >= ${bytes(period.least)} and ${column} < ${bytes(period.below)}`;
  const read = (where: SQL, limit?: SQL): Query<StoredReservation[]> =>
    select(
      sql`select ${columns} from ${reservations} force index (primary) where ${where} ${status && sql`and status = ${status}`}
        order by id ${direction} ${limit}`,
      layoutOf(RESERVATIONS).read,
    );
  const isPast = (id: string | undefined): SQL => (id ? sql`id ${past} ${uuidBytes(id)}` : sql`true`);

  // A block sorts before every id in it.
  let start = after && (newestFirst ? sql`ids < ${uuidBytes(after)}` : sql`ids >= ${bytes(blockOf(after))}`);
  let lastId = after;
  const salt = lead === "userId" ? await ask(readSalt) : undefined;
  const leadsToBlocks = lead === "itemId" || lead === "status";
  const first = leadsToBlocks
    ? notesToBeginWith(filters.wanted)
    : Math.min(NOTES_AT_ONCE.first, filters.wanted ?? Infinity);
  for (let limit = first; ; limit = Math.min(2 * limit, NOTES_AT_ONCE.most)) {
    let rows: StoredReservation[];
    let isLast: boolean;
    if (lead === null) {
      const most = Math.min(8 * limit, ROWS_AT_ONCE);
      rows = await ask(read(sql`${isPast(lastId)} ${inPeriod(sql`id`)}`, sql`limit ${most}`));
      [lastId, isLast] = [rows.at(-1)?.id, rows.length < most];
    } else {
      const some = await ask(
        select(
          sql`select ids from (${sourceOf(lead, filters, salt)}) as source where ${start || sql`true`} ${inPeriod(sql`ids`)}
            order by ids ${direction} limit ${limit}`,
          (row: { ids: Buffer }) => row.ids,
        ),
      );
      if (some.length === 0) return;
      rows = await ask(read(sql`${isAmong(some.map((ids) => ids.toString("hex")))} and ${isPast(after)}`));
      [start, isLast] = [sql`ids ${past} ${some.at(-1)}`, some.length < limit];
      if (rows.length > ROWS_AT_ONCE / 2) limit /= 2;
    }
    yield rows.filter((row) => matches(row, filters));
    if (isLast) return;
  }
}

/** As callers see them, which depends on whether their items have been archived since. */
export async function showReservations(
  pool: ConnectionPool,
  found: readonly StoredReservation[],
): Promise<Reservation[]> {
  const ids = [...new Set(found.flatMap(({ lines }) => lines.map(({ itemId }) => itemId)))];
  if (ids.length === 0) return [];
  const archived = await pool.one(
    select(
      sql`select id from ${items} where id in (${list(ids)}) and ended = 'archived'`,
      (row: { id: number }) => row.id,
    ),
  );
  return found.map((stored) => toReservation({ ...stored, lines: markArchived(stored.lines, archived) }));
}

export async function findReservations(pool: ConnectionPool, ids: readonly string[]): Promise<Reservation[]> {
  const { rows } = await pool.one(readRows({ index: RESERVATIONS, keys: ids.map((id) => ({ id })) }, "none"));
  return showReservations(pool, rows);
}
