import type { NewEvent } from "../../ledger/events.js";
import type { Units } from "../../ledger/item.js";
import type { Reservation, ReservationLine, ReservationStatus } from "./types.js";

/** `ordinals` go with `units`, one for one. Once its item is archived, `formerSku` is what callers see. */
export type StoredLine = ReservationLine & { ordinals?: number[] | undefined; formerSku?: string };

export type StoredReservation = Omit<Reservation, "lines" | "secondPayments"> & {
  lines: StoredLine[];
  secondPayments: string[] | null;
  idempotencyKey: string;
  /** The request said `confirm: true`, which a retry must repeat. */
  confirmedAtOnce: boolean;
  /** The first item that it claims. The rest are in `otherClaims`. */
  itemId: number;
  /** The tag of the last forwarded call that changed it. */
  changedBy: number | null;
  /** Once its cart or its units have changed, the lines that a retry of `reserve` must repeat. */
  firstLines: StoredLine[] | null;
};

function toLine(line: StoredLine, showsSecrets: boolean): ReservationLine {
  const { quantity, refunded, units, secret } = line;
  const shown: ReservationLine = { sku: line.formerSku ?? line.sku, quantity, refunded };
  if (units && (showsSecrets || !secret)) Object.assign(shown, { units: [...units] }, secret && { secret });
  if (line.formerSku) shown.archived = true;
  return shown;
}

export function toEventLines(lines: StoredLine[]): ReservationLine[] {
  return lines.some(({ units, formerSku }) => units ?? formerSku) ? lines.map((line) => toLine(line, false)) : lines;
}

export function toReservation(stored: Reservation | StoredReservation): Reservation {
  const reservation: Reservation = {
    id: stored.id,
    userId: stored.userId,
    status: stored.status,
    lines: stored.lines.map((line) => toLine(line, stored.status === "confirmed")),
    createdAt: stored.createdAt,
    updatedAt: stored.updatedAt,
    confirmedAt: stored.confirmedAt,
    expiresAt: stored.expiresAt,
    paymentId: stored.paymentId,
    metadata: stored.metadata && structuredClone(stored.metadata),
  };
  if (stored.secondPayments) reservation.secondPayments = [...stored.secondPayments];
  return reservation;
}

/** The event `reservation.<type>`. */
export function toEvent(
  type: string,
  stored: StoredReservation,
  previousStatus: ReservationStatus | null,
  more?: object,
): NewEvent {
  const { userId, status, expiresAt, paymentId, metadata } = stored;
  const lines = toEventLines(stored.lines);
  const data = { userId, lines, previousStatus, status, expiresAt, paymentId, metadata, ...more };
  return { type: `reservation.${type}`, reservationId: stored.id, data };
}

export function unrefunded({ lines }: StoredReservation): Units[] {
  return lines.map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded }));
}
