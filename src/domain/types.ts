export const ITEM_STATES = ["on_sale", "sold_out", "paused", "not_open", "closed"] as const;

export type Item = {
  sku: string;
  /** Always `available + held + sold`. */
  stock: number;
  available: number;
  held: number;
  sold: number;
  /** The units by which it stays above its last count. Those that come back pay this off before they go on sale. */
  short: number;
  /** The units that a buyer could take now, given its pools. 0 unless it is on sale. */
  sellable: number;
  /** Given its pools, and by the database's clock. */
  state: (typeof ITEM_STATES)[number];
  shards: number;
  /** Available units, by shard. */
  shardStock: number[];
  /** The most units that one user may have held or sold. */
  perUserLimit: number | null;
  opensAt: string | null;
  closesAt: string | null;
  paused: boolean;
  /** Set from `cancel` until `reopen`. Meanwhile the item is `closed`, whatever its settings say. */
  cancelledAt: string | null;
  /** Items that each unit of this one also draws on. */
  pools: string[];
  category: string | null;
  /** The longest that a hold on it may last, from its creation. */
  maxHoldMs: number | null;
  /** Its units are seats or codes, each with an id. */
  hasUnits: boolean;
  /** Its units' ids are shown only on a confirmed reservation. */
  secret: boolean;
};

export type ItemPage = { items: Item[]; next: string | null };

export const RESERVATION_STATUSES = ["held", "confirmed", "released", "expired", "refund_due", "refunded"] as const;
export type ReservationStatus = (typeof RESERVATION_STATUSES)[number];

export type Units = { sku: string; quantity: number };
/**
 * `units` are the ids of its seats or codes, less those that have been refunded. `secret` goes with codes.
 * `archived` says that the sku no longer names the item that was bought.
 */
export type ReservationLine = Units & { refunded: number; units?: string[]; secret?: true; archived?: true };

export const PAY_BACK_CAUSES = ["late", "second_payment", "cancelled"] as const;
export type PayBackCause = (typeof PAY_BACK_CAUSES)[number];

/** Units that were paid for and not delivered. `cancelled` is the sku whose cancellation took them. */
export type OwedLine = Units & { cancelled?: string };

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
  /** Payments that came after it was paid, and were refused. Absent if there is none. */
  secondPayments?: string[];
  metadata: object | null;
};

export type ReservationPage = { reservations: Reservation[]; next: string | null };

type Refused<Code extends string, Details = object> = Code extends string
  ? { ok: false; code: Code; message: string } & Details
  : never;

/** In an overload, `retryAfterMs` says how long to stay away. */
export type Busy = Refused<"busy", { retryAfterMs?: number }>;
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
  | Refused<"invalid_state" | "already_paid" | "refund_due" | "over_refund", { reservation: Reservation }>
  | Refused<"key_reused", { reservation: Reservation }>
  | Refused<"not_your_turn" | "item_in_queue", { sku: string; queue: string }>
  | Refused<"unknown_queue" | "unknown_entry" | "queue_exists" | "queue_ended", { queue: string }>
  | Refused<"units_taken" | "unknown_unit", { sku: string; units: string[] }>
  | Refused<"not_together", { sku: string; largest: number }>;

export type RefusalOf<Code extends Refusal["code"]> = Extract<Refusal, { code: Code }>;

export type ItemResult = { ok: true; item: Item; replayed: boolean } | Refusal;
/** What `adjust` really answers. */
export type Adjusted = Exclude<ItemResult, { code: "key_reused" }> | Refused<"key_reused", { sku: string }>;
export type AdjustResult = ItemResult | Adjusted;
/** `short` is how many more units are held or sold than the count has, and so by how much the figure stays above it. */
export type SetStockResult =
  { ok: true; item: Item; short: number; replayed: boolean } | Extract<Adjusted, { ok: false }>;
export type Changed = { ok: true; reservation: Reservation; replayed: boolean };

/** Holds the result of any write to a reservation. Each call's own type names only the refusals that it can give. */
export type ReservationResult = Changed | Refusal;

export type NotOnSale = RefusalOf<"paused" | "not_open" | "closed">;
export type CannotSeat = RefusalOf<"units_taken" | "unknown_unit" | "not_together">;
export type CannotTake = RefusalOf<"sold_out" | "limit_reached" | "not_your_turn"> | CannotSeat;
type ChangeResult = Changed | RefusalOf<"busy" | "unknown_reservation" | "invalid_state">;

export type ReserveResult =
  | Changed
  | NotOnSale
  | CannotTake
  | RefusalOf<"busy" | "unknown_item" | "invalid_state" | "already_paid" | "key_reused">;
export type ConfirmResult = ChangeResult | RefusalOf<"already_paid" | "refund_due">;
export type ReleaseResult = ChangeResult;
/** Only with `revive` can it lack stock. */
export type ExtendResult = ChangeResult | NotOnSale | CannotTake;
export type AmendResult = ChangeResult | NotOnSale | CannotTake | RefusalOf<"unknown_item" | "key_reused">;
export type RefundResult = ChangeResult | RefusalOf<"over_refund" | "key_reused">;
/** `moved` counts the units that changed shard. */
export type RebalanceResult = { ok: true; moved: number } | Refusal;

export const AUDIT_CHECKS = [
  "exists",
  "balance",
  "negative",
  "shards",
  "held",
  "sold",
  "user_totals",
  "units",
] as const;
export type AuditProblem = { check: (typeof AUDIT_CHECKS)[number]; message: string };
export type Audit = { ok: boolean; problems: AuditProblem[] };
export type AuditResult = Audit | (UnknownItem & Audit);
