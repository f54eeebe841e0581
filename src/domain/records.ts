import type { Item, Reservation } from "./types.js";

/** An item's rules. They are current for as long as its shard rows carry the same `version`. */
export type ItemSettings = Pick<
  Item,
  "sku" | "shards" | "perUserLimit" | "opensAt" | "closesAt" | "paused" | "pools" | "category"
> & { id: number; version: number; rehearsal: boolean };

export type NewItem = Omit<ItemSettings, "id" | "version"> & { stock: number };

export type ShardKey = { itemId: number; shard: number };

/** `held` and `sold` are contributions to the item's sums, and may be negative on one row. */
export type Shard = ShardKey & {
  version: number;
  available: number;
  held: number;
  sold: number;
  /** Units taken by this shard's buyers since the last rebalance. */
  demand: number;
};

/** An item and all its shards, in shard order, from one snapshot. */
export type ItemState = { settings: ItemSettings; stock: number; shards: Shard[] };

export type StoredReservation = Reservation & {
  idempotencyKey: string;
  /** The request said `confirm: true`, which a retry must repeat. */
  confirmedAtOnce: boolean;
};

export type UserKey = { userId: string; idempotencyKey: string };
export type UserTotal = { itemId: number; userId: string; units: number };
export type Payment = { paymentId: string; reservationId: string };
export type StoredRefund = { reservationId: string; idempotencyKey: string; request: string };
export type Adjustment = { itemId: number; idempotencyKey: string; delta: number; reason: string | null };
export type NewEvent = { type: string; reservationId?: string; sku?: string; data: object };

export function sumOf(shards: readonly Shard[], figure: "available" | "held" | "sold" | "demand"): number {
  return shards.reduce((sum, shard) => sum + shard[figure], 0);
}

export function toItem({ settings, stock, shards }: ItemState): Item {
  return {
    sku: settings.sku,
    stock,
    available: sumOf(shards, "available"),
    held: sumOf(shards, "held"),
    sold: sumOf(shards, "sold"),
    shards: settings.shards,
    shardStock: shards.map((shard) => shard.available),
    perUserLimit: settings.perUserLimit,
    opensAt: settings.opensAt,
    closesAt: settings.closesAt,
    paused: settings.paused,
    pools: [...settings.pools],
    category: settings.category,
  };
}

export function toReservation(stored: StoredReservation): Reservation {
  return {
    id: stored.id,
    userId: stored.userId,
    status: stored.status,
    lines: stored.lines.map(({ sku, quantity, refunded }) => ({ sku, quantity, refunded })),
    createdAt: stored.createdAt,
    updatedAt: stored.updatedAt,
    confirmedAt: stored.confirmedAt,
    expiresAt: stored.expiresAt,
    paymentId: stored.paymentId,
    metadata: stored.metadata && structuredClone(stored.metadata),
  };
}

/** A map key for a pair. `first` never holds a control character, so no two pairs share one. */
export function pairKey(first: string | number, second: string | number): string {
  return `${first}\n${second}`;
}

export function userKeyOf({ userId, idempotencyKey }: UserKey): string {
  return pairKey(userId, idempotencyKey);
}

export function byUserKey(reservations: readonly StoredReservation[]): Map<string, StoredReservation> {
  return new Map(reservations.map((each) => [userKeyOf(each), each]));
}
