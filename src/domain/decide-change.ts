import type { Books } from "./books.js";
import type { ChangeCommand, Draw } from "./commands.js";
import { decideRefund } from "./decide-refund.js";
import { type StoredReservation, toReservation } from "./records.js";
import { invalidState, refusalAbout, unknownReservation } from "./refusals.js";
import { figureOf, nextStatus } from "./transitions.js";
import type { Refusal, ReservationResult } from "./types.js";

const ATTEMPTED = { confirm: "confirmed", release: "released", expire: "expired", extend: "extended" };

export function decideChange(books: Books, command: ChangeCommand, draws: readonly Draw[]): ReservationResult {
  const stored = books.byId.get(command.reservationId);
  if (!stored) return unknownReservation();
  if (command.kind === "refund") return decideRefund(books, stored, command, draws);
  const alreadyPaid = command.kind === "confirm" && takePayment(books, stored, command.paymentId);
  if (alreadyPaid) return alreadyPaid;

  const from = stored.status;
  const to = nextStatus(from, command.kind, {
    isOverdue: () => stored.expiresAt !== null && stored.expiresAt <= books.now,
    // The buyer chose while the sale was open, so its opening and closing times do not apply.
    canTakeStockAgain: () => !draws.some((draw) => draw.item.paused) && !books.refusalToTake(stored.userId, draws),
  });
  if (to === null) return invalidState(stored, ATTEMPTED[command.kind]);
  if (command.kind === "extend") return extend(books, stored, command.holdMs);

  if (to !== from) {
    books.move(stored.userId, draws, figureOf(from), figureOf(to));
    books.update(stored, {
      status: to,
      confirmedAt: to === "confirmed" ? books.now : stored.confirmedAt,
      expiresAt: to === "expired" ? stored.expiresAt : null,
    });
    books.report(to, stored, from);
  }
  if (command.kind === "confirm" && to === "refund_due") return refusalAbout(stored, "refund_due");
  return { ok: true, reservation: toReservation(stored), replayed: to === from };
}

function extend(books: Books, stored: StoredReservation, holdMs: number): ReservationResult {
  const expiresAt = books.deadlineIn(holdMs);
  const isLater = expiresAt > (stored.expiresAt ?? "");
  if (isLater) {
    books.update(stored, { expiresAt });
    books.report("extended", stored, stored.status);
  }
  return { ok: true, reservation: toReservation(stored), replayed: !isLater };
}

/** Keeps the first payment named. Any other is refused, and reported once however often it arrives. */
export function takePayment(books: Books, stored: StoredReservation, paymentId: string | null): Refusal | null {
  if (paymentId === null || paymentId === stored.paymentId) return null;
  const isNew = books.addPayment(stored.id, paymentId);
  if (stored.paymentId === null) {
    books.update(stored, { paymentId });
    return null;
  }
  if (isNew) books.report("paid_twice", stored, stored.status, { paymentId, firstPaymentId: stored.paymentId });
  return refusalAbout(stored, "already_paid");
}
