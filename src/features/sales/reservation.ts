import type { NewEvent } from "../../ledger/events.js";
import type { Claim, Draw, Units } from "../../ledger/item.js";
import type { Reservation, ReservationLine, ReservationStatus } from "./types.js";

/**
 * A line says what it took, by item id, so that neither an archive nor a change of pools affects it. Lines are shared
 * between reservations, and so are never changed in place. `ordinals` go with `units`, one for one.
 */
export type StoredLine = Readonly<
  ReservationLine & {
    itemId: number;
    pools?: readonly Draw[] | undefined;
    ordinals?: number[] | undefined;
    /** The same for each pool that has named units, by its id. */
    poolOrdinals?: Record<number, number[]> | undefined;
    /** Only in `firstLines`. */
    anyOf?: readonly string[];
  }
>;

export type StoredReservation = Omit<Reservation, "lines" | "secondPayments" | "transferredFrom"> & {
  identities: readonly string[] | null;
  /** `paidBy` is the first of a chain of transfers. */
  transfer: { from: string; paidBy: string } | null;
  passesLimits: boolean;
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
  { sku, quantity, refunded, units, secret, archived, transferred, without }: StoredLine,
  showsSecrets: boolean,
): ReservationLine {
  const shown: ReservationLine = { sku, quantity, refunded };
  if (units && (showsSecrets || !secret)) Object.assign(shown, { units: [...units] }, secret && { secret });
  if (archived) shown.archived = true;
  if (transferred) shown.transferred = transferred;
  if (without) shown.without = [...without];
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

/** The same without archived pools, whose skus may be other items' by now. */
export function livePoolUnitsOf(lines: readonly StoredLine[], claims: readonly Claim[]): Units[] | undefined {
  const isInUse = ({ itemId }: Draw): boolean =>
    claims.some(({ item }) => item.id === itemId && item.ended !== "archived");
  return poolUnitsOf(lines.map((line) => ({ ...line, pools: line.pools?.filter(isInUse) })));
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
  if (stored.transfer) reservation.transferredFrom = stored.transfer.from;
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

/** The units that the reservation still has. */
export const liveQuantityOf = ({ quantity, refunded, transferred = 0 }: StoredLine): number =>
  quantity - refunded - transferred;

/** Units that were given away go on counting towards the giver's limits. */
export const countedQuantityOf = ({ quantity, refunded }: StoredLine): number => quantity - refunded;

/** What is left of the lines, as lines of their own. */
export function liveLines(lines: readonly StoredLine[]): StoredLine[] {
  return lines.flatMap((line) => {
    const { transferred: _transferred, ...rest } = line;
    return liveQuantityOf(line) > 0 ? { ...rest, quantity: liveQuantityOf(line), refunded: 0 } : [];
  });
}

export function countedLines({ lines }: Pick<StoredReservation, "lines">): StoredLine[] {
  return lines.map((line) => ({ ...line, quantity: countedQuantityOf(line) }));
}

/** The line's named units, for each item that they are of. */
export function seatsOf({ itemId, ordinals, poolOrdinals }: StoredLine): [itemId: number, ordinals: number[]][] {
  const ofPools = Object.entries(poolOrdinals ?? {}).map(([id, some]): [number, number[]] => [Number(id), some]);
  return ordinals ? [[itemId, ordinals], ...ofPools] : ofPools;
}

/** The line with only some of its named units. */
export function withUnits(line: StoredLine, isKept: (id: string) => boolean): StoredLine {
  const { units, ordinals, poolOrdinals } = line;
  if (!units) return line;
  const kept = <Value>(values: Value[]): Value[] => values.filter((_, at) => isKept(units[at] as string));
  const ofPools =
    poolOrdinals && Object.fromEntries(Object.entries(poolOrdinals).map(([id, some]) => [id, kept(some)]));
  return { ...line, units: kept(units), ordinals: ordinals && kept(ordinals), poolOrdinals: ofPools };
}

export function itemIdsOf(lines: readonly StoredLine[]): number[] {
  const ids: number[] = [];
  for (const { itemId, pools } of lines) {
    ids.push(itemId);
    if (pools) for (const pool of pools) ids.push(pool.itemId);
  }
  return ids;
}

/** How many of the item's units the lines have, directly or through pools. */
export function unitsIn(lines: readonly StoredLine[], itemId: number, quantityOf = liveQuantityOf): number {
  return lines.reduce((sum, line) => {
    const each = line.itemId === itemId ? 1 : (line.pools?.find((pool) => pool.itemId === itemId)?.each ?? 0);
    return sum + each * quantityOf(line);
  }, 0);
}

export function markArchived(lines: readonly StoredLine[], itemIds: readonly number[]): readonly StoredLine[] {
  return itemIds.length === 0
    ? lines
    : lines.map((line) => (itemIds.includes(line.itemId) ? { ...line, archived: true } : line));
}

/** The named units of the item that the lines have. */
export function ordinalsIn(lines: readonly StoredLine[], itemId: number): number[] {
  return lines.flatMap((line) => (line.itemId === itemId ? line.ordinals : line.poolOrdinals?.[itemId]) ?? []);
}
