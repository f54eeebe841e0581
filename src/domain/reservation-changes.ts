import type { OnReservation } from "./command-rules.js";
import type { StockgateError } from "./errors.js";
import type { Ledger } from "./ledger.js";
import { followHold } from "./queues/entries.js";
import { type Claim, type StoredLine, type StoredReservation, toReservation } from "./records.js";
import type { Rows } from "./rows.js";
import { unitStateOf } from "./transitions.js";
import type { CannotTake, Changed, ReservationStatus } from "./types.js";
import { returnUnits, seatAgain, takeUnits } from "./units/lines.js";

// What the commands on reservations share.

export type Order = Pick<StoredReservation, "userId" | "idempotencyKey" | "paymentId" | "metadata"> & {
  holdMs: number;
  confirm: boolean;
};

export function wantReservation(rows: Rows, { reservationId }: Pick<OnReservation, "reservationId">): void {
  rows.want("reservations", { id: reservationId });
}

export function findReservation(
  rows: Rows,
  { reservationId }: Pick<OnReservation, "reservationId">,
): StoredReservation | undefined {
  return rows.find("reservations", { id: reservationId });
}

export function isOverdue({ expiresAt }: StoredReservation, now: string): boolean {
  return expiresAt !== null && expiresAt <= now;
}

export function createReservation(
  ledger: Ledger,
  command: Order,
  lines: StoredLine[],
  claims: readonly Claim[],
): StoredReservation {
  const { userId, idempotencyKey, confirm, paymentId } = command;
  const id = ledger.random.newId();
  const stored: StoredReservation = {
    id,
    userId,
    idempotencyKey,
    confirmedAtOnce: confirm,
    itemId: (claims[0] as Claim).item.id,
    status: confirm ? "confirmed" : "held",
    lines,
    createdAt: ledger.now,
    updatedAt: ledger.now,
    confirmedAt: confirm ? ledger.now : null,
    expiresAt: confirm ? null : ledger.deadlineOf(ledger.now, command.holdMs, claims),
    paymentId,
    metadata: command.metadata,
    changedBy: null,
    firstLines: null,
    secondPayments: null,
  };
  ledger.move(userId, claims, "available", unitStateOf(stored.status));
  takeUnits(ledger, lines, claims);
  ledger.rows.insert("reservations", stored);
  for (const { item } of claims) {
    if (item.id !== stored.itemId) ledger.rows.insert("otherClaims", { itemId: item.id, reservationId: id });
  }
  if (paymentId !== null) ledger.rows.save("payments", { paymentId, reservationId: id, superseded: false });
  ledger.report(stored.status, stored, null);
  return stored;
}

/** The lines with which an expired hold can have its units again, or why it cannot. It changes nothing. */
export function linesToRetake(
  ledger: Ledger,
  stored: StoredReservation,
  claims: readonly Claim[],
): StoredLine[] | CannotTake | StockgateError {
  return ledger.refusalToTake(stored.userId, claims, () => true) ?? seatAgain(ledger, stored.lines, claims);
}

/** Gives the reservation a status, with the move of units and the event that go with it. The same status is a replay. */
export function changeStatus(
  ledger: Ledger,
  stored: StoredReservation,
  to: ReservationStatus,
  claims: readonly Claim[],
): Changed {
  const from = stored.status;
  if (to !== from) {
    ledger.move(stored.userId, claims, unitStateOf(from), unitStateOf(to));
    const [hadUnits, hasUnits] = [from, to].map((status) => unitStateOf(status) !== "available");
    if (hasUnits && !hadUnits) takeUnits(ledger, stored.lines, claims);
    if (hadUnits && !hasUnits) returnUnits(ledger, stored.lines, claims);
    ledger.updateReservation(stored, {
      status: to,
      confirmedAt: to === "confirmed" ? ledger.now : stored.confirmedAt,
      expiresAt: to === "expired" ? stored.expiresAt : null,
    });
    ledger.report(to, stored, from);
    followHold(ledger, stored, claims);
  }
  return { ok: true, reservation: toReservation(stored), replayed: to === from };
}
