import type { NewEvent } from "../../ledger/events.js";
import type { Draw, Units } from "../../ledger/item.js";
import type { Reservation, ReservationLine, ReservationStatus } from "./types.js";

/**
 * A line says what it took, by item id, so that neither an archive nor a change of pools affects it. Lines are shared
 * between reservations, and so are never changed in place. `ordinals` go with `units`, one for one.
 */
export type StoredLine = Readonly<
  ReservationLine & { itemId: number; pools?: readonly Draw[] | undefined; ordinals?: number[] | undefined }
>;

export type StoredReservation = Omit<Reservation, "lines" | "secondPayments"> & {
  lines: readonly StoredLine[];
  secondPayments: string[] | null;
  /** Those that a `reserve` only named, and in whose place another was confirmed. */
  replacedPayments: string[] | null;
  idempotencyKey: string;
  /** The request said `confirm: true`, which a retry must repeat. */
  confirmedAtOnce: boolean;
  /** The tag of the last forwarded call that changed it. */
  changedBy: number | null;
  /** Once its cart or its units have changed, the lines that a retry of `reserve` must repeat. */
  firstLines: readonly StoredLine[] | null;
};

function toLine(
  { sku, quantity, refunded, units, secret, archived }: StoredLine,
  showsSecrets: boolean,
): ReservationLine {
  const shown: ReservationLine = { sku, quantity, refunded };
  if (units && (showsSecrets || !secret)) Object.assign(shown, { units: [...units] }, secret && { secret });
  if (archived) shown.archived = true;
  return shown;
}

export function toEventLines(lines: readonly StoredLine[]): ReservationLine[] {
  return lines.map((line) => toLine(line, false));
}

/** What the lines take of their pools in all. Undefined if they have none. */
export function poolUnitsOf(lines: readonly StoredLine[]): Units[] | undefined {
  if (lines.every(({ pools }) => !pools)) return undefined;
  const totals = new Map<string, number>();
  for (const { quantity, pools = [] } of lines) {
    for (const { sku, each } of pools) totals.set(sku, (totals.get(sku) ?? 0) + each * quantity);
  }
  return Array.from(totals, ([sku, quantity]) => ({ sku, quantity }));
}

export function toReservation(stored: StoredReservation): Reservation {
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
  const [lines, pools] = [toEventLines(stored.lines), poolUnitsOf(stored.lines)];
  const data = { userId, lines, pools, previousStatus, status, expiresAt, paymentId, metadata };
  return { type: `reservation.${type}`, reservationId: stored.id, data: more ? Object.assign(data, more) : data };
}

export function unrefunded({ lines }: Pick<StoredReservation, "lines">): StoredLine[] {
  return lines.map((line) => ({ ...line, quantity: line.quantity - line.refunded, refunded: 0 }));
}

export function itemIdsOf(lines: readonly StoredLine[]): number[] {
  return lines.flatMap(({ itemId, pools = [] }) => [itemId, ...pools.map((pool) => pool.itemId)]);
}

/** How many of the item's units the lines have, directly or through pools. */
export function unitsIn(lines: readonly StoredLine[], itemId: number): number {
  return lines.reduce((sum, line) => {
    const each = line.itemId === itemId ? 1 : (line.pools?.find((pool) => pool.itemId === itemId)?.each ?? 0);
    return sum + each * (line.quantity - line.refunded);
  }, 0);
}

export function markArchived(lines: readonly StoredLine[], itemIds: readonly number[]): readonly StoredLine[] {
  return itemIds.length === 0
    ? lines
    : lines.map((line) => (itemIds.includes(line.itemId) ? { ...line, archived: true } : line));
}

/** The named units of the item that the lines have. */
export function ordinalsIn(lines: readonly StoredLine[], itemId: number): number[] {
  return lines.flatMap((line) => (line.itemId === itemId && line.ordinals) || []);
}
