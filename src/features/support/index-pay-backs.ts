import { sql } from "drizzle-orm";
import type { EventData, NewEvent } from "../../ledger/events.js";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { list, type Query, toSqlTime, uuidBytes, write } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import type { Batch } from "../feed/batches.js";
import type { OwedLine } from "../sales/types.js";
import { payBacks } from "./tables.js";
import type { PayBack } from "./types.js";

/** In the place of a second payment's id. */
export const OWN_PAYMENT = "";

type Key = [reservationId: Buffer, secondPaymentId: string];

function causeIn({ type, data }: NewEvent): PayBack["cause"] | null {
  if (type === "reservation.paid_twice") return "second_payment";
  if (type === "reservation.refunded") return data.cancelled ? "cancelled" : null;
  const isAfterRefund = type === "reservation.payment_added" && data.status === "refunded";
  return type === "reservation.refund_due" || isAfterRefund ? "late" : null;
}

function cancelledLinesIn({ data }: NewEvent): string | null {
  const { lines, shares, cancelled } = data as EventData["reservation.refunded"];
  if (!cancelled) return null;
  const owed = (shares ?? lines).map(({ sku, quantity, ...line }): OwedLine => {
    return { sku, quantity, cancelled, ...((shares || "without" in line) && { share: true }) };
  });
  return JSON.stringify(owed);
}

function settlesLatePayment({ type, data }: NewEvent): boolean {
  return type === "reservation.refunded" && data.previousStatus === "refund_due" && data.status === "refunded";
}

export function deletePayBacks(keys: readonly Key[]): Query<void> {
  return deleteByKey(payBacks, ["reservation_id", "second_payment_id"], keys);
}

/** A late payment is settled once, and after it has come. So the deletes can follow all the inserts. */
export async function notePayBacks(session: Session, batches: readonly Batch[]): Promise<void> {
  const due: [...Key, PayBack["cause"], since: string, lines: string | null][] = [];
  const settled: Key[] = [];
  for (const { at, events } of batches) {
    for (const event of events) {
      const [id, cause] = [(event.data.paidBy ?? event.reservationId) as string, causeIn(event)];
      const isSecond = cause === "second_payment";

      if (cause)
        due.push([
          uuidBytes(id),
          isSecond ? String(event.data.paymentId) : OWN_PAYMENT,
          cause,
          toSqlTime(at),
          cancelledLinesIn(event),
        ]);
      else if (settlesLatePayment(event)) settled.push([uuidBytes(id), OWN_PAYMENT]);
    }
  }
  // Each cancellation adds to what is owed on the payment.
  const insert = sql`insert into ${payBacks} (reservation_id, second_payment_id, cause, since, \`lines\`)
    values ${list(due)} as given
    on duplicate key update \`lines\` = coalesce(json_merge_preserve(${payBacks.lines}, given.lines), ${payBacks.lines})`;
  await session.all([write(due.length > 0 ? insert : null), deletePayBacks(settled)]);
}
