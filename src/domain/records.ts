import type { Item, Reservation, ReservationLine, ReservationStatus, Units } from "./types.js";
import type { Unit, Wish } from "./units/types.js";

/** An item's rules. They are current for as long as its shard rows carry the same `version`. */
export type ItemSettings = Pick<
  Item,
  | "sku"
  | "shards"
  | "perUserLimit"
  | "opensAt"
  | "closesAt"
  | "paused"
  | "pools"
  | "category"
  | "maxHoldMs"
  | "secret"
  | "short"
> & {
  id: number;
  version: number;
  rehearsal: boolean;
  /** The queues that have it as an item or as a pool. */
  queues: string[];
  /** How many named units it has ever had. Null for a plain item. */
  unitCount: number | null;
  /** Names its plan of units. It is random at first, and changes with each addition. */
  planToken: number | null;
  ended: "cancelled" | "archived" | null;
  endedAt: string | null;
  /** The figure whose count it is `short` of. */
  shortOf: "stock" | "unsold" | null;
};

export type NewItem = Omit<ItemSettings, "id" | "version" | "planToken" | "ended" | "endedAt" | "short" | "shortOf"> & {
  stock: number;
  units: Unit[] | null;
};

/** `held` and `sold` are contributions to the item's sums, and may be negative on one row. */
export type Shard = {
  itemId: number;
  shard: number;
  version: number;
  available: number;
  held: number;
  sold: number;
  /** Units taken by this shard's buyers since the last rebalance. */
  demand: number;
};

/** An item and all its shards, in shard order, from one snapshot. */
export type ItemState = { settings: ItemSettings; stock: number; shards: Shard[] };

/** `ordinals` go with `units`, one for one. Once its item is archived, `formerSku` is what callers see. */
export type StoredLine = ReservationLine & { ordinals?: number[] | undefined; formerSku?: string };

/** A line of a request, merged by sku. It has `wishes` if it says more of its units than their number. */
export type WantedLine = Units & { refunded: number; wishes?: Wish[] };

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

export type NewEvent = {
  type: string;
  reservationId?: string;
  sku?: string;
  data: { lines?: readonly Units[]; [field: string]: unknown };
};

/** The units that a command needs of one item, be it named in a line or a pool behind one. */
export type Claim = { item: ItemSettings; homeShard: number; units: number };

/** Shard numbers by item id. */
export type ShardSet = ReadonlyMap<number, ReadonlySet<number>>;

export function allShardsOf(items: readonly ItemSettings[]): ShardSet {
  return new Map(items.map(({ id, shards }) => [id, new Set(Array(shards).keys())]));
}

export function sumOf(shards: readonly Shard[], column: "available" | "held" | "sold" | "demand"): number {
  return shards.reduce((sum, shard) => sum + shard[column], 0);
}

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

/**
 * A failover or a restore can lose a change. The step is random, so that a process that remembers the lost settings does
 * not find their version on those of the next change.
 */
export function versionAfter(version: number, token: number): number {
  return (version + 1 + (token % 2 ** 20)) % 2 ** 30;
}

/**
 * The version that an item's shards carry. For an item with units it is not the item's own, so that a gateway of a
 * release that knows no units finds the rows outdated, and moves no stock.
 */
export function shardVersionOf({ version, unitCount }: ItemSettings): number {
  return unitCount === null ? version : version + 2 ** 31;
}

/** Its rounds need all its shards, and its callers keep their order. */
export function isSoldWhole({ queues, unitCount, short }: ItemSettings): boolean {
  return queues.length > 0 || unitCount !== null || short > 0;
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

/** A map key for a pair. `first` never holds a control character, so no two pairs share one. */
export function pairKey(first: string | number, second: string | number): string {
  return `${first}\n${second}`;
}
