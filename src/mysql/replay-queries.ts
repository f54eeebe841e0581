import { sql } from "drizzle-orm";
import { stringify as uuidText } from "uuid";
import type { Adjustment, StoredRefund } from "../domain/records.js";
import { list, type Query, type RowOf, select, toSqlTime, uuidBytes, valuesTable, write } from "./query.js";
import { adjustments, refunds } from "./schema.js";

// The rows by which a retried refund or adjustment is known.

/** Exact only while the reservations are locked. */
export function findRefunds(keys: readonly [reservationId: string, idempotencyKey: string][]): Query<StoredRefund[]> {
  const statement =
    keys.length === 0
      ? null
      : sql`select refund.* from ${valuesTable(keys.map(([id, key]) => [uuidBytes(id), key]))} as wanted (id, request_key)
          straight_join ${refunds} as refund force index (primary)
            on refund.reservation_id = wanted.id and refund.idempotency_key = wanted.request_key`;
  return select(statement, (row: { reservation_id: Buffer; idempotency_key: string; request: string }) => {
    return { reservationId: uuidText(row.reservation_id), idempotencyKey: row.idempotency_key, request: row.request };
  });
}

export function insertRefunds(added: readonly StoredRefund[], at: string): Query<void> {
  if (added.length === 0) return write(null);
  const rows = added.map((each) => [uuidBytes(each.reservationId), each.idempotencyKey, each.request, toSqlTime(at)]);
  return write(sql`insert into ${refunds} (reservation_id, idempotency_key, request, at) values ${list(rows)}`);
}

/** Exact only while the items' shards are locked. */
export function findAdjustments(keys: readonly [itemId: number, idempotencyKey: string][]): Query<Adjustment[]> {
  const statement =
    keys.length === 0
      ? null
      : sql`select adjustment.* from ${valuesTable(keys)} as wanted (id, request_key)
          straight_join ${adjustments} as adjustment force index (primary)
            on adjustment.item_id = wanted.id and adjustment.idempotency_key = wanted.request_key`;
  return select(statement, ({ item_id, idempotency_key, delta, reason }: RowOf<typeof adjustments>) => {
    return { itemId: item_id, idempotencyKey: idempotency_key, delta, reason };
  });
}

export function insertAdjustments(added: readonly Adjustment[], at: string): Query<void> {
  if (added.length === 0) return write(null);
  const rows = added.map((each) => [each.itemId, each.idempotencyKey, each.delta, each.reason, toSqlTime(at)]);
  return write(sql`insert into ${adjustments} (item_id, idempotency_key, delta, reason, at) values ${list(rows)}`);
}
