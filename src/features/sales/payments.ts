import type { Ledger } from "../../ledger/ledger.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import { refusalAbout } from "./refusals.js";
import type { StoredReservation } from "./reservation.js";
import { report, updateReservation } from "./reservation-changes.js";
import { RESERVATIONS } from "./storage/rows.js";
import { isPaid } from "./transitions.js";

/**
 * A payment that is being confirmed takes the place of one that `reserve` only named, which may have been declined.
 * Once one is confirmed, any other is refused for good, and reported once however often it arrives.
 */
export function takePayment(
  ledger: Ledger,
  stored: StoredReservation,
  paymentId: string | null,
): RefusalOf<"already_paid"> | null {
  const earlier = stored.paymentId;
  if (paymentId === null || paymentId === earlier) return null;
  if (stored.secondPayments?.includes(paymentId)) return refusalAbout(stored, "already_paid");

  if (earlier !== null && isPaid(stored.status)) {
    ledger.rows.update(RESERVATIONS, stored, { secondPayments: [...(stored.secondPayments ?? []), paymentId] });
    report(ledger, "paid_twice", stored, stored.status, { paymentId, firstPaymentId: earlier });
    return refusalAbout(stored, "already_paid");
  }
  if (earlier !== null)
    ledger.rows.update(RESERVATIONS, stored, { replacedPayments: [...(stored.replacedPayments ?? []), earlier] });
  updateReservation(ledger, stored, { paymentId });
  return null;
}
