import { groupBy } from "../../ledger/group-by.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import { refundLines } from "../sales/commands/refund.js";
import type { OnReservation } from "../sales/on-reservation.js";
import { changed, onReservation } from "../sales/on-reservation.js";
import type { StoredReservation } from "../sales/reservation.js";
import { toReservation } from "../sales/reservation.js";
import { report } from "../sales/reservation-changes.js";
import type { Changed, OwedLine, Reservation } from "../sales/types.js";
import { OWN_PAYMENT } from "./index-pay-backs.js";
import type { StoredPayBack } from "./tables.js";
import { PAY_BACKS } from "./tables.js";
import type { PayBack, SettleInput } from "./types.js";

type PaidLine = NonNullable<SettleInput["lines"]>[number];

export type Settle = OnReservation & { kind: "settle"; paymentId: string | null; paid?: PaidLine[] | null };

const keyOf = (
  stored: StoredReservation,
  { paymentId }: Settle,
): Pick<StoredPayBack, "reservationId" | "secondPaymentId"> => {
  return {
    reservationId: stored.id,
    secondPaymentId: paymentId === null || paymentId === stored.paymentId ? OWN_PAYMENT : paymentId,
  };
};

/** Takes a payment off the list. A reservation that is `refund_due` becomes `refunded`. */
const settle = onReservation<Settle, Changed | RefusalOf<"invalid_state">>({
  traffic: "changes",
  readsNext: (rows, stored, command) => rows.want(PAY_BACKS, keyOf(stored, command)),

  decide(ledger, stored, command, claims) {
    const key = keyOf(stored, command);
    const isOwn = key.secondPaymentId === OWN_PAYMENT;
    if (isOwn && stored.status === "refund_due") {
      return refundLines(ledger, stored, { wanted: null, restock: false }, claims) as Changed;
    }
    const due = ledger.rows.find(PAY_BACKS, key);
    if (!due) {
      const paidBy = isOwn && stored.paymentId === null && stored.transfer?.paidBy;
      const wasDue = isOwn
        ? stored.lines.some(({ refunded, transferred, without }) => refunded > 0 || transferred || without)
        : stored.secondPayments?.includes(key.secondPaymentId);
      if (wasDue && !paidBy) return changed(stored, true);
      const message = paidBy
        ? `This reservation was a gift. What is owed for it is owed on reservation ${paidBy}.`
        : "This payment is not one to pay back. To settle a second payment, give its id.";
      return { ok: false, code: "invalid_state", message, reservation: toReservation(stored) };
    }
    const { paymentId, cause, lines: owed } = toPayBack(due, toReservation(stored));
    // Only cancellations add to what a payment owes, so any other is settled whole.
    const rest = due.lines && command.paid ? owedWithout(owed, command.paid) : [];
    const lines = owedWithout(owed, rest);
    if (rest.length === 0) ledger.rows.remove(PAY_BACKS, due);
    else if (lines.length === 0) return changed(stored, true);
    else ledger.rows.update(PAY_BACKS, due, { lines: rest });
    report(ledger, "paid_back", stored, stored.status, { paymentId, cause, lines, pools: undefined });
    return changed(stored, false);
  },
});

export function toPayBack({ secondPaymentId, cause, since, lines }: StoredPayBack, reservation: Reservation): PayBack {
  // Refunds pay a late payment back in parts. A second payment is owed whole.
  const isInParts = reservation.status === "refund_due" && secondPaymentId === OWN_PAYMENT;
  const left = reservation.lines.map(({ sku, quantity, refunded }) => ({
    sku,
    quantity: quantity - (isInParts ? refunded : 0),
  }));
  const owed = lines ? mergeOwed(lines) : left.filter(({ quantity }) => quantity > 0);
  return { paymentId: secondPaymentId || reservation.paymentId, cause, lines: owed, since, reservation };
}

const debtOf = ({ sku, cancelled, share }: PaidLine): string =>
  JSON.stringify([sku, cancelled ?? null, Boolean(share)]);

function owedWithout(owed: readonly OwedLine[], paid: readonly PaidLine[]): OwedLine[] {
  const alike = groupBy(paid, debtOf);
  return owed.flatMap((line) => {
    const quantity = (alike.get(debtOf(line)) ?? []).reduce((left, each) => left - each.quantity, line.quantity);
    return quantity > 0 ? { ...line, quantity } : [];
  });
}

/** A sale and each gift that was made from it add a line of their own. */
function mergeOwed(lines: readonly OwedLine[]): OwedLine[] {
  const alike = groupBy(lines, debtOf);
  return Array.from(alike.values(), (some) => ({
    ...(some[0] as OwedLine),
    quantity: some.reduce((sum, { quantity }) => sum + quantity, 0),
  }));
}

export const SUPPORT_COMMANDS = { settle };

type Own = typeof SUPPORT_COMMANDS;
declare module "../../ledger/rulebook.js" {
  interface Commands extends Own {}
}
