import type { OnReservation } from "../on-reservation.js";
import { FORWARDED, onReservation } from "../on-reservation.js";
import { takePayment } from "../payments.js";
import { invalidState, refusalAbout } from "../refusals.js";
import { changeStatus, isOverdue, report, updateReservation } from "../reservation-changes.js";
import { linesToTake, retakingOf, wantToTake } from "../taking.js";
import { nextStatus } from "../transitions.js";
import type { ConfirmResult } from "../types.js";

export type Confirm = OnReservation & { kind: "confirm"; paymentId: string | null };

export const confirm = onReservation<Confirm, ConfirmResult>(
  {
    traffic: "changes",
    inAnyOrder: true,

    readsNext(rows, stored, command, claims, { now }) {
      // Only a late payment counts against the user's limit anew.
      if (stored.status === "expired" || isOverdue(stored, now)) wantToTake(rows, command.userId, claims);
    },

    decide(ledger, stored, command, claims) {
      const { status: from, paymentId: paymentBefore } = stored;
      const alreadyPaid = takePayment(ledger, stored, command.paymentId);
      if (alreadyPaid) return alreadyPaid;

      // The buyer chose while the sale was open, so its opening and closing times do not apply.
      const lines = from === "expired" && linesToTake(ledger, retakingOf(stored, claims, ["times"]));
      if (Array.isArray(lines)) updateReservation(ledger, stored, { lines });
      const to = nextStatus(from, "confirm", { canTakeStockAgain: () => Array.isArray(lines) });
      // A change of status reports the payment with it.
      if (stored.paymentId !== paymentBefore && (to ?? from) === from) report(ledger, "payment_added", stored, from);
      if (to === null) return invalidState(stored, "confirmed");
      const result = changeStatus(ledger, stored, to, claims);
      return to === "refund_due" ? refusalAbout(stored, "refund_due") : result;
    },
  },
  FORWARDED,
);
