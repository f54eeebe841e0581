import { identityMissing, refusalByLimits, wantToTake, withIdentities } from "../limits.js";
import type { OnReservation } from "../on-reservation.js";
import { FORWARDED, onReservation } from "../on-reservation.js";
import { takePayment } from "../payments.js";
import { invalidState, refusalAbout } from "../refusals.js";
import {
  addIdentities,
  changeStatus,
  identitiesNewTo,
  isOverdue,
  report,
  updateReservation,
} from "../reservation-changes.js";
import { linesToTake, retakingOf } from "../taking.js";
import { isPaid, nextStatus } from "../transitions.js";
import type { ConfirmResult } from "../types.js";

export type Confirm = OnReservation & {
  kind: "confirm";
  paymentId: string | null;
  identities?: string[] | null;
  metadata?: object | null;
};

export const confirm = onReservation<Confirm, ConfirmResult>(
  {
    traffic: "changes",
    inAnyOrder: true,

    readsNext(rows, stored, command, claims, { now }) {
      // Only a late payment counts against the user's limit anew.
      const isLate = stored.status === "expired" || isOverdue(stored, now);
      if (isLate || command.identities) wantToTake(rows, withIdentities(stored, command.identities ?? null), claims);
    },

    decide(ledger, stored, command, claims) {
      const { status: from, paymentId: paymentBefore } = stored;
      const isOpen = from === "held" || from === "expired";
      const added = identitiesNewTo(stored, isOpen ? command.identities : null);
      const isLimited = isOpen && !stored.passesLimits && claims.some(({ item }) => item.limits.length > 0);
      const missing = isLimited && identityMissing(withIdentities(stored, added), claims);
      if (missing) return missing;
      const alreadyPaid = takePayment(ledger, stored, command.paymentId);
      if (alreadyPaid) return alreadyPaid;

      const isOverLimit = isLimited && from === "held" && refusalByLimits(ledger, added, claims) !== null;
      if (!isOverLimit) addIdentities(ledger, stored, added, claims);
      if (command.metadata && !isPaid(from)) updateReservation(ledger, stored, { metadata: command.metadata });
      // The buyer chose while the sale was open, so its opening and closing times do not apply.
      const lines = from === "expired" && linesToTake(ledger, retakingOf(stored, claims, ["times"]));
      if (Array.isArray(lines)) updateReservation(ledger, stored, { lines });
      const to = nextStatus(from, "confirm", {
        canTakeStockAgain: () => Array.isArray(lines),
        passesLimit: () => isOverLimit,
      });
      // A change of status reports the payment with it.
      if (stored.paymentId !== paymentBefore && (to ?? from) === from) report(ledger, "payment_added", stored, from);
      if (to === null) return invalidState(stored, "confirmed");
      const result = changeStatus(ledger, stored, to, claims);
      return to === "refund_due" ? refusalAbout(stored, "refund_due") : result;
    },
  },
  FORWARDED,
);
