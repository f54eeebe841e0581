import type { Units } from "../../ledger/item.js";
import type { NotOnSale, Refusal, RefusalOf } from "../../ledger/refusals.js";
import type { AnySchema, LockTransaction, NoSchema } from "../../platform/mysql/user/user-drizzle.js";
import type { CannotSeat } from "../seats/types.js";

export const RESERVATION_STATUSES = ["held", "confirmed", "released", "expired", "refund_due", "refunded"] as const;
export type ReservationStatus = (typeof RESERVATION_STATUSES)[number];

/**
 * `units` are the ids of its seats or codes, less those that have been refunded. `secret` goes with codes.
 * `archived` says that the sku no longer names the item that was bought.
 */
export type ReservationLine = Units & {
  refunded: number;
  units?: string[];
  secret?: true;
  archived?: true;
  /** How many of its units have gone to other users. Absent if none has. */
  transferred?: number;
  /** The pools that were cancelled, and whose share has been refunded. */
  without?: string[];
};

export const PAY_BACK_CAUSES = ["late", "second_payment", "cancelled"] as const;
export type PayBackCause = (typeof PAY_BACK_CAUSES)[number];

/** Units that were paid for and not delivered. `cancelled` is the sku whose cancellation took them. */
export type OwedLine = Units & {
  cancelled?: string;
  /** Only the share of `cancelled` is owed, and not the line's whole price. */
  share?: true;
};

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
  /** The reservation whose units it has received. Absent for one that was bought. */
  transferredFrom?: string;
  metadata: object | null;
};

export type ReservationPage = { reservations: Reservation[]; next: string | null };

export type Changed = { ok: true; reservation: Reservation; replayed: boolean };

/** Holds the result of any write to a reservation. Each call's own type names only the refusals that it can give. */
export type ReservationResult = Changed | Refusal;

export type CannotTake =
  RefusalOf<"sold_out" | "limit_reached" | "not_your_turn" | "pool_only" | "unknown_item"> | CannotSeat;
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
export type ExchangeResult = AmendResult;
export type TransferResult =
  | (Changed & { received: Reservation })
  | RefusalOf<
      "busy" | "unknown_reservation" | "invalid_state" | "over_refund" | "key_reused" | "limit_reached" | "closed"
    >;
export type RefundResult = ChangeResult | RefusalOf<"over_refund" | "key_reused">;

export type ReservationData<Line = ReservationLine> = {
  userId: string;
  lines: Line[];
  /** What the lines take of their pools in all. Absent if they have none. */
  pools?: Units[];
  previousStatus: ReservationStatus | null;
  status: ReservationStatus;
  expiresAt: string | null;
  paymentId: string | null;
  metadata: object | null;
};

declare module "../../ledger/events.js" {
  interface EventData {
    "reservation.held": ReservationData;
    "reservation.confirmed": ReservationData;
    "reservation.released": ReservationData & { cancelled?: string };
    "reservation.expired": ReservationData;
    "reservation.refund_due": ReservationData;
    "reservation.extended": ReservationData;
    "reservation.revived": ReservationData;
    "reservation.payment_added": ReservationData;
    "reservation.amended": ReservationData & { previousLines: ReservationLine[]; previousPools?: Units[] };
    "reservation.refunded": ReservationData<Omit<ReservationLine, "refunded">> & {
      restock: boolean;
      cancelled?: string;
      /** What is paid back of lines that the buyer keeps, such as one night of a season. */
      shares?: Units[];
      /** The reservation that has the payment, if these units were a gift. */
      paidBy?: string;
    };
    "reservation.exchanged": ReservationData & { previousLines: ReservationLine[]; previousPools?: Units[] };
    "reservation.transferred": ReservationData<Omit<ReservationLine, "refunded">> & { receivedId: string };
    "reservation.received": ReservationData & { transferredFrom: string };
    "reservation.paid_twice": ReservationData & { paymentId: string; firstPaymentId: string };
  }
}

declare module "../../ledger/refusals.js" {
  interface Refusals {
    unknown_reservation: object;
    pool_only: { sku: string };
    limit_reached: { sku: string; by: string; limit: number; used: number };
    not_your_turn: { sku: string; queue: string };
    invalid_state: { reservation: Reservation };
    already_paid: { reservation: Reservation };
    refund_due: { reservation: Reservation };
    over_refund: { reservation: Reservation };
    key_reused: { reservation: Reservation };
  }
}

/** One call that named a writer: its reservation as the call left it, and its `data`. */
export type WriterChange<Data = unknown> = { reservation: Reservation; data: Data };

/**
 * Writes your rows in the transaction of the calls that named it. It may run again after a rollback, and in any gateway
 * that has a writer of this name, so it must write only through `tx`.
 */
export type Writer<Data = unknown, Schema extends AnySchema = NoSchema> = {
  // As a method, a writer of any one kind of data counts as a `Writer<unknown>`.
  write(tx: LockTransaction<Schema>, changes: WriterChange<Data>[]): unknown;
}["write"];
