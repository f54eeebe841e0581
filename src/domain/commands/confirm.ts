import type { CommandRules, OnReservation } from "../command-rules.js";
import { wantToTake } from "../ledger.js";
import { takePayment, wantPayment } from "../payments.js";
import { invalidState, refusalAbout, unknownReservation } from "../refusals.js";
import { changeStatus, findReservation, isOverdue, linesToRetake, wantReservation } from "../reservation-changes.js";
import { nextStatus } from "../transitions.js";
import type { ConfirmResult } from "../types.js";

export type Confirm = OnReservation & { kind: "confirm"; paymentId: string | null };

export const confirm: CommandRules<Confirm, ConfirmResult> = {
  traffic: "changes",
  inAnyOrder: true,
  reads: wantReservation,

  readsNext(rows, command, claims, { now }) {
    const stored = findReservation(rows, command);
    if (!stored) return;
    wantPayment(rows, stored, command.paymentId);
    // Only a late payment counts against the user's limit anew.
    if (stored.status === "expired" || isOverdue(stored, now)) wantToTake(rows, command.userId, claims);
  },

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    if (!stored) return unknownReservation();
    const { status: from, paymentId: paymentBefore } = stored;
    const alreadyPaid = takePayment(ledger, stored, command.paymentId);
    if (alreadyPaid) return alreadyPaid;

    // The buyer chose while the sale was open, so its opening and closing times do not apply.
    const lines =
      from === "expired" &&
      !claims.some(({ item }) => item.paused || item.ended) &&
      linesToRetake(ledger, stored, claims);
    if (Array.isArray(lines)) ledger.updateReservation(stored, { lines });
    const to = nextStatus(from, "confirm", { canTakeStockAgain: () => Array.isArray(lines) });
    // A change of status reports the payment with it.
    if (stored.paymentId !== paymentBefore && (to ?? from) === from) ledger.report("payment_added", stored, from);
    if (to === null) return invalidState(stored, "confirmed");
    const result = changeStatus(ledger, stored, to, claims);
    return to === "refund_due" ? refusalAbout(stored, "refund_due") : result;
  },
};
