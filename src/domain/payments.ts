import type { Ledger } from "./ledger.js";
import type { StoredReservation } from "./records.js";
import { refusalAbout } from "./refusals.js";
import type { Rows } from "./rows.js";
import { isPaid } from "./transitions.js";
import type { RefusalOf } from "./types.js";

/** Declares what `takePayment` reads. Only a second payment has to be looked for. */
export function wantPayment(rows: Rows, stored: StoredReservation, paymentId: string | null): void {
  if (paymentId === null || stored.paymentId === null || paymentId === stored.paymentId) return;
  rows.want("payments", { paymentId, reservationId: stored.id });
}

/**
 * A payment that is being confirmed takes the place of one that `reserve` only named, which may have been declined.
 * Once one is confirmed, any other is refused for good, and reported once however often it arrives.
 */
export function takePayment(
  ledger: Ledger,
  stored: StoredReservation,
  paymentId: string | null,
): RefusalOf<"already_paid"> | null {
  const { id: reservationId, paymentId: earlier } = stored;
  if (paymentId === null || paymentId === earlier) return null;
  if (earlier !== null && wasRefused(ledger.rows, stored, paymentId)) return refusalAbout(stored, "already_paid");
  ledger.rows.save("payments", { paymentId, reservationId, superseded: false });
  if (earlier !== null && isPaid(stored.status)) {
    ledger.rows.update("reservations", stored, { secondPayments: [...(stored.secondPayments ?? []), paymentId] });
    ledger.report("paid_twice", stored, stored.status, { paymentId, firstPaymentId: earlier });
    return refusalAbout(stored, "already_paid");
  }
  if (earlier !== null) ledger.rows.save("payments", { paymentId: earlier, reservationId, superseded: true });
  ledger.updateReservation(stored, { paymentId });
  return null;
}

function wasRefused(rows: Rows, stored: StoredReservation, paymentId: string): boolean {
  const key = { paymentId, reservationId: stored.id };
  // A reservation that had no payment when the round began has none but the round's own.
  const hadPayment = typeof rows.asRead("reservations", stored)?.paymentId === "string";
  const payment = rows.findSaved("payments", key) ?? (hadPayment ? rows.find("payments", key) : undefined);
  return payment?.superseded === false;
}
