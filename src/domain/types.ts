export type Item = {
  sku: string;
  /** Always `available + held + sold`. */
  stock: number;
  available: number;
  held: number;
  sold: number;
  shards: number;
  /** Available units, by shard. */
  shardStock: number[];
  /** The most units that one user may have held or sold. */
  perUserLimit: number | null;
  opensAt: string | null;
  closesAt: string | null;
  paused: boolean;
  /** Items that each unit of this one also draws on. */
  pools: string[];
  category: string | null;
};

export type ItemPage = { items: Item[]; next: string | null };

export const RESERVATION_STATUSES = ["held", "confirmed", "released", "expired", "refund_due", "refunded"] as const;
export type ReservationStatus = (typeof RESERVATION_STATUSES)[number];

export type Units = { sku: string; quantity: number };
export type ReservationLine = Units & { refunded: number };

export type Reservation = {
  id: string;
  userId: string;
  status: ReservationStatus;
  lines: ReservationLine[];
  createdAt: string;
  updatedAt: string;
  confirmedAt: string | null;
  /** The hold's deadline while it is `held` or `expired`; otherwise null. */
  expiresAt: string | null;
  paymentId: string | null;
  metadata: object | null;
};

export type ReservationPage = { reservations: Reservation[]; next: string | null };

export type Event = {
  /** Its place in the feed, in decimal digits. It serves as a cursor too. */
  id: string;
  at: string;
  /** Such as `reservation.held` or `item.adjusted`. More types may come. */
  type: string;
  reservationId?: string;
  sku?: string;
  data: Record<string, unknown>;
};

/** `next` is a cursor on an empty page too: ask again with it later. */
export type EventPage = { events: Event[]; next: string };

type Refused<Code extends string, Details = object> = { ok: false; code: Code; message: string } & Details;

export type Busy = Refused<"busy">;
export type UnknownItem = Refused<"unknown_item", { sku: string }>;

/** An ordinary "no". The call moved no stock. */
export type Refusal =
  | Busy
  | UnknownItem
  | Refused<"unknown_reservation">
  | Refused<"sold_out", { sku: string; available: number; held: number }>
  | Refused<"limit_reached", { sku: string; limit: number; used: number }>
  | Refused<"not_open", { sku: string; opensAt: string }>
  | Refused<"closed", { sku: string; closesAt: string }>
  | Refused<"paused" | "item_exists", { sku: string }>
  | Refused<"insufficient_stock", { sku: string; available: number }>
  | Refused<
      "invalid_state" | "already_paid" | "refund_due" | "over_refund" | "key_reused",
      { reservation: Reservation }
    >;

export type ItemResult = { ok: true; item: Item; replayed: boolean } | Refusal;
export type AdjustResult = ItemResult | Refused<"key_reused", { sku: string }>;
export type ReservationResult = { ok: true; reservation: Reservation; replayed: boolean } | Refusal;
/** `moved` counts the units that changed shard. */
export type RebalanceResult = { ok: true; moved: number } | Refusal;

export const AUDIT_CHECKS = ["exists", "balance", "negative", "shards", "held", "sold", "user_totals"] as const;
export type AuditProblem = { check: (typeof AUDIT_CHECKS)[number]; message: string };
export type Audit = { ok: boolean; problems: AuditProblem[] };
export type AuditResult = Audit | (UnknownItem & Audit);
