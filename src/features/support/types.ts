import type { z } from "zod";
import type { TypedEvent } from "../../ledger/events.js";
import { attribution } from "../../ledger/events.js";
import type { RefusalOf, UnknownItem } from "../../ledger/refusals.js";
import { fields, flag, key, list, name, oneOf, pageSize, text, time, units } from "../../ledger/values.js";
import type { Changed, OwedLine, PayBackCause, Reservation, ReservationData } from "../sales/types.js";
import { isTimeZone, PERIODS } from "./periods.js";

export const MATCHED_FIELDS = ["id", "userId", "idempotencyKey", "paymentId"] as const;

/** A payment with no sale behind it. */
export type PayBack = {
  paymentId: string | null;
  cause: PayBackCause;
  /** What the money is owed for. */
  lines: OwedLine[];
  since: string;
  reservation: Reservation;
};

export type PayBackPage = { payments: PayBack[]; next: string | null };

export type Match = {
  matchedBy: (typeof MATCHED_FIELDS)[number][];
  reservation: Reservation;
  history: TypedEvent[];
  toPayBack: Omit<PayBack, "reservation">[];
};

/** Newest first. `more` says that older ones were left out. */
export type Matches = { matches: Match[]; more: boolean };

export type SettleResult = Changed | RefusalOf<"busy" | "unknown_reservation" | "invalid_state">;

export const payBackQuery = fields({
  after: text(/^[0-9a-f]{32}(?:[0-9a-f]{2}){0,1020}$/, "the `next` of an earlier page").nullish(),
  limit: pageSize.nullish(),
});

const owedLine = fields({ sku: name, quantity: units(1), cancelled: name.nullish(), share: flag.nullish() });

export const settleInput = fields({
  paymentId: key.nullish(),
  /** The pay-back's lines as they were listed. What a cancellation has added since then stays owed. */
  lines: list(owedLine, 0, 10_000).nullish(),
  ...attribution,
});

export type PayBackQuery = z.output<typeof payBackQuery>;
export type SettleInput = z.output<typeof settleInput>;

export const salesQuery = fields({
  from: time,
  to: time,
  skus: list(name, 1, 100).nullish(),
  per: oneOf(...PERIODS).nullish(),
  timeZone: name.refine(isTimeZone, "must name a time zone, such as Europe/London").nullish(),
});

export type SalesQuery = z.output<typeof salesQuery>;

/** An item's units, with those that were taken through it as a pool, by when each thing happened to them. */
export type SalesRow = {
  sku: string;
  /** When the hour or day began, in UTC. Without `per` it is `from`. */
  start: string;
  held: number;
  sold: number;
  refunded: number;
  expired: number;
};

/** In order of `start`, and then of sku. There is no row where nothing happened. */
export type SalesSummary = { rows: SalesRow[] };

declare module "../../ledger/events.js" {
  interface EventData {
    "reservation.paid_back": Omit<ReservationData<OwedLine>, "pools"> & { cause: PayBackCause };
  }
}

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

/** Audits many items together, and gives a result for each sku, in order. */
export type AuditItems = (skus: readonly string[]) => Promise<AuditResult[]>;
