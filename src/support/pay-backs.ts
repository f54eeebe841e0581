import { type SQL, sql } from "drizzle-orm";
import { byOf } from "../domain/attribution.js";
import { toRefund } from "../domain/commands/refund.js";
import { type StoredReservation, toEvent, toReservation } from "../domain/records.js";
import { unknownReservation } from "../domain/refusals.js";
import type { PayBack, PayBackPage, PayBackQuery, SettleInput, SettleResult } from "../domain/support.js";
import type { AnyRow } from "../domain/tables.js";
import type { OwedLine } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE, DEFAULT_WAIT_MS } from "../domain/values.js";
import type { Engine } from "../engine/engine.js";
import { announce } from "../feed/announce.js";
import { catchUp } from "../feed/feed-index.js";
import type { Pace } from "../feed/pace.js";
import { deletePayBacks, OWN_PAYMENT } from "../feed/pay-back-queries.js";
import { list, type Query, select, toIsoTime, uuidBytes } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { layoutOf } from "../store/layout.js";
import { readRows } from "../store/row-queries.js";
import { payBacks, reservations } from "../store/schema.js";

/** The same for every attempt, so that a repeat is a replay. */
const SETTLING_KEY = "stockgate:settle";

type Row = AnyRow & { second_payment_id: string; cause: PayBack["cause"]; since: string; owed: string | null };

function selectPayBacks(condition: SQL, limit?: number): Query<PayBack[]> {
  return select(
    sql`select due.second_payment_id, due.cause, due.since, cast(due.lines as char) as owed, reservation.* from ${payBacks} as due
      straight_join ${reservations} as reservation on reservation.id = due.reservation_id
      where ${condition} order by due.reservation_id, due.second_payment_id ${limit ? sql`limit ${limit}` : undefined}`,
    (row: Row) => {
      const reservation = toReservation(layoutOf("reservations").read(row));
      const paymentId = row.second_payment_id || reservation.paymentId;
      const lines: OwedLine[] = row.owed
        ? JSON.parse(row.owed)
        : reservation.lines.map(({ sku, quantity }) => ({ sku, quantity }));
      return { paymentId, cause: row.cause, lines, since: toIsoTime(row.since), reservation };
    },
  );
}

export function findPayBacksOf(ids: readonly string[]): Query<PayBack[]> {
  return selectPayBacks(ids.length > 0 ? sql`due.reservation_id in (${list(ids.map(uuidBytes))})` : sql`false`);
}

const secondIdOf = ({ cause, paymentId }: PayBack): string => (cause === "second_payment" && paymentId) || OWN_PAYMENT;

/** In order of reservation. A cursor is the key of the page's last row, in hexadecimal. */
export async function pageOfPayBacks(pace: Pace, query: PayBackQuery): Promise<PayBackPage> {
  await catchUp(pace);
  const [limit, cursor] = [query.limit ?? DEFAULT_PAGE_SIZE, Buffer.from(query.after ?? "", "hex")];
  const [id, secondId] = [cursor.subarray(0, 16), cursor.subarray(16).toString()];
  const isLater = sql`(due.reservation_id > ${id} or due.reservation_id = ${id} and due.second_payment_id > ${secondId})`;
  const found = await pace.pool.one(selectPayBacks(isLater, limit + 1));
  const last = found.length > limit ? found[limit - 1] : undefined;
  const next = last && Buffer.concat([uuidBytes(last.reservation.id), Buffer.from(secondIdOf(last))]).toString("hex");
  return { payments: found.slice(0, limit), next: next ?? null };
}

/** Takes a payment off the list. A reservation that is `refund_due` becomes `refunded`. */
export async function settle(pace: Pace, engine: Engine, id: string, input: SettleInput): Promise<SettleResult> {
  await catchUp(pace);
  const result = await pace.transact((session) => markAsPaidBack(session, id, input));
  if (result) return result;
  const refund = toRefund({ ...byOf(input), idempotencyKey: SETTLING_KEY, all: true });
  const refunded = await engine.change(id, refund, DEFAULT_WAIT_MS);
  if (refunded.ok || !("reservation" in refunded)) return refunded;
  // Somebody else has refunded it meanwhile.
  return { ok: true, reservation: refunded.reservation, replayed: true };
}

/** Null if it takes a refund. The reservation's row guards its payments. */
async function markAsPaidBack(session: Session, id: string, input: SettleInput): Promise<SettleResult | null> {
  const [{ rows }, due] = await session.all([
    readRows({ index: "reservations", keys: [{ id }] }, DEFAULT_WAIT_MS),
    findPayBacksOf([id]),
  ]);
  const [stored] = rows as StoredReservation[];
  if (!stored) return unknownReservation();
  const [reservation, paymentId] = [toReservation(stored), input.paymentId ?? stored.paymentId];
  const isOwn = paymentId === stored.paymentId;
  if (isOwn && stored.status === "refund_due") return null;

  const payment = due.find((each) => each.paymentId === paymentId);
  if (!payment) {
    const wasDue = isOwn
      ? stored.lines.some(({ refunded }) => refunded > 0)
      : stored.secondPayments?.includes(paymentId ?? "");
    if (wasDue) return { ok: true, reservation, replayed: true };
    const message = "This payment is not one to pay back. To settle a second payment, give its id.";
    return { ok: false, code: "invalid_state", message, reservation };
  }
  await session.one(deletePayBacks([[uuidBytes(id), secondIdOf(payment)]]));
  const { cause, lines } = payment;
  await announce(session, toEvent("paid_back", stored, stored.status, { paymentId, cause, lines, ...byOf(input) }));
  return { ok: true, reservation, replayed: false };
}
