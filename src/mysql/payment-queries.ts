import { sql } from "drizzle-orm";
import { stringify as uuidText } from "uuid";
import type { Payment } from "../domain/records.js";
import { list, type Query, select, uuidBytes, write } from "./query.js";
import { payments } from "./schema.js";

/** Every reservation that one of these payments was named for. */
export function findPayments(paymentIds: readonly string[]): Query<Payment[]> {
  const statement = sql`select * from ${payments} where payment_id in (${list(paymentIds)})`;
  return select(paymentIds.length === 0 ? null : statement, (row: { payment_id: string; reservation_id: Buffer }) => {
    return { paymentId: row.payment_id, reservationId: uuidText(row.reservation_id) };
  });
}

export function insertPayments(added: readonly Payment[]): Query<void> {
  if (added.length === 0) return write(null);
  const rows = added.map((payment) => [payment.paymentId, uuidBytes(payment.reservationId)]);
  return write(sql`insert into ${payments} (payment_id, reservation_id) values ${list(rows)}`);
}
