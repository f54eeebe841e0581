import { type SQL, sql } from "drizzle-orm";
import { stringify as uuidText } from "uuid";
import type { Draw } from "../domain/commands.js";
import type { StoredReservation, UserKey } from "../domain/records.js";
import {
  list,
  type Query,
  type RowOf,
  select,
  selectRows,
  toIsoTime,
  toSqlTime,
  uuidBytes,
  valuesTable,
  waitAtMost,
  write,
} from "./query.js";
import { otherDraws, reservations } from "./schema.js";

export function toStored(row: Omit<RowOf<typeof reservations>, "id"> & { id: Buffer }): StoredReservation {
  return {
    id: uuidText(row.id),
    userId: row.user_id,
    idempotencyKey: row.idempotency_key,
    confirmedAtOnce: row.confirmed_at_once !== 0,
    status: row.status,
    lines: JSON.parse(row.lines),
    createdAt: toIsoTime(row.created_at),
    updatedAt: toIsoTime(row.updated_at),
    confirmedAt: toIsoTime(row.confirmed_at),
    expiresAt: toIsoTime(row.expires_at),
    paymentId: row.payment_id,
    metadata: row.metadata === null ? null : JSON.parse(row.metadata),
  };
}

function selectById(ids: readonly string[], hint?: SQL, lock?: SQL): Query<StoredReservation[]> {
  if (ids.length === 0) return select(null, toStored);
  return select(
    sql`select ${hint} * from ${reservations} force index (primary) where id in (${list(ids.map(uuidBytes))}) ${lock}`,
    toStored,
  );
}

export function findReservations(ids: readonly string[]): Query<StoredReservation[]> {
  return selectById(ids);
}

/** Lock the reservations' shards first. */
export function lockReservations(ids: readonly string[], waitMs: number): Query<StoredReservation[]> {
  return selectById(ids, waitAtMost(waitMs, ids.length), sql`for update`);
}

/** Fails at once if somebody else has one of them. */
export function lockReservationsNow(ids: readonly string[]): Query<StoredReservation[]> {
  return selectById(ids, undefined, sql`for update nowait`);
}

/** Those that nobody else has locked. */
export function findFreeReservations(ids: readonly string[]): Query<StoredReservation[]> {
  return selectById(ids, undefined, sql`for update skip locked`);
}

function selectByKey(keys: readonly UserKey[], hint?: SQL, lock?: SQL): Query<StoredReservation[]> {
  if (keys.length === 0) return select(null, toStored);
  return select(
    sql`select ${hint} stored_row.* from ${valuesTable(keys.map((key) => [key.userId, key.idempotencyKey]))}
      as wanted (user_id, idempotency_key)
      straight_join ${reservations} as stored_row force index (sg_reservations_user_key)
        on stored_row.user_id = wanted.user_id and stored_row.idempotency_key = wanted.idempotency_key ${lock}`,
    toStored,
  );
}

export function findReservationsByKey(keys: readonly UserKey[]): Query<StoredReservation[]> {
  return selectByKey(keys);
}

/** Waits for a key that another transaction has inserted. The INSERT would too, but its wait cannot be kept short. */
export function lockReservationsByKey(keys: readonly UserKey[], waitMs: number): Query<StoredReservation[]> {
  return selectByKey(keys, waitAtMost(waitMs, keys.length), sql`for update of stored_row`);
}

export function findFreeReservationsByKey(keys: readonly UserKey[]): Query<StoredReservation[]> {
  return selectByKey(keys, undefined, sql`for update of stored_row skip locked`);
}

export function insertReservations(created: ReadonlyMap<StoredReservation, readonly Draw[]>): Query<void>[] {
  if (created.size === 0) return [];
  const rows = [];
  const otherRows = [];
  for (const [stored, [first, ...others]] of created) {
    const id = uuidBytes(stored.id);
    rows.push([
      id,
      stored.userId,
      stored.idempotencyKey,
      stored.confirmedAtOnce,
      first?.item.id ?? null,
      stored.status,
      JSON.stringify(stored.lines),
      toSqlTime(stored.createdAt),
      toSqlTime(stored.updatedAt),
      toSqlTime(stored.confirmedAt),
      toSqlTime(stored.expiresAt),
      stored.paymentId,
      stored.metadata && JSON.stringify(stored.metadata),
    ]);
    for (const { item } of others) otherRows.push([item.id, id]);
  }
  return [
    write(sql`insert into ${reservations} (id, user_id, idempotency_key, confirmed_at_once, item_id, status, \`lines\`,
      created_at, updated_at, confirmed_at, expires_at, payment_id, metadata) ${selectRows(rows)}`),
    write(
      otherRows.length > 0 ? sql`insert into ${otherDraws} (item_id, reservation_id) values ${list(otherRows)}` : null,
    ),
  ];
}

export function updateReservations(updated: readonly StoredReservation[]): Query<void> {
  const [first] = updated;
  if (!first) return write(null);
  // Expiry comes in floods, and changes every row alike, which MySQL does faster without the join.
  if (updated.every(({ status, paymentId }) => status === "expired" && paymentId === null)) {
    return write(sql`update ${reservations} force index (primary)
      set status = 'expired', updated_at = ${toSqlTime(first.updatedAt)}
      where id in (${list(updated.map(({ id }) => uuidBytes(id)))})`);
  }
  const rows = updated.map((stored) => [
    uuidBytes(stored.id),
    stored.status,
    toSqlTime(stored.updatedAt),
    toSqlTime(stored.confirmedAt),
    toSqlTime(stored.expiresAt),
    stored.paymentId,
  ]);
  return write(sql`update ${valuesTable(rows)} as new (id, status, updated_at, confirmed_at, expires_at, payment_id)
    straight_join ${reservations} as old force index (primary) on old.id = new.id
    set old.status = new.status, old.updated_at = new.updated_at, old.confirmed_at = new.confirmed_at,
      old.expires_at = new.expires_at, old.payment_id = new.payment_id`);
}

/** Only refunds change a reservation's lines, so other updates need not send them. */
export function updateLines(refunded: readonly StoredReservation[]): Query<void> {
  if (refunded.length === 0) return write(null);
  const rows = refunded.map((stored) => [uuidBytes(stored.id), JSON.stringify(stored.lines)]);
  return write(sql`update ${valuesTable(rows)} as new (id, \`lines\`)
    straight_join ${reservations} as old force index (primary) on old.id = new.id set old.lines = new.lines`);
}
