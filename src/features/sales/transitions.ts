import type { UnitState } from "../../ledger/stock.js";
import { type Rule, rulesFor } from "../../ledger/transition-rules.js";
import type { ReservationStatus } from "./types.js";

export type ReservationEvent = "confirm" | "release" | "expire" | "extend" | "refund";

/** What guards may ask. They are functions because most transitions never need the answer. */
export type Facts = {
  isOverdue?(): boolean;
  passesLimit?(): boolean;
  canTakeStockAgain?(): boolean;
  leavesNothing?(): boolean;
  mayRevive?(): boolean;
};

type Transition = Rule<ReservationStatus, ReservationEvent, (facts: Facts) => boolean | undefined>;

/** The first match applies. */
const TRANSITIONS: readonly Transition[] = [
  { from: "held", event: "confirm", to: "refund_due", guard: (facts) => facts.passesLimit?.() },
  { from: "held", event: "confirm", to: "confirmed" },
  { from: "held", event: "release", to: "released" },
  { from: "held", event: "expire", to: "expired", guard: (facts) => facts.isOverdue?.() },
  { from: "held", event: "extend", to: "held" },
  { from: "confirmed", event: "confirm", to: "confirmed" },
  { from: "confirmed", event: "refund", to: "refunded", guard: (facts) => facts.leavesNothing?.() },
  { from: "confirmed", event: "refund", to: "confirmed" },
  { from: "expired", event: "confirm", to: "confirmed", guard: (facts) => facts.canTakeStockAgain?.() },
  { from: "expired", event: "confirm", to: "refund_due" },
  { from: "expired", event: "extend", to: "held", guard: (facts) => facts.mayRevive?.() },
  { from: "expired", event: "release", to: "released" },
  { from: "released", event: "confirm", to: "refund_due" },
  { from: "released", event: "release", to: "released" },
  { from: "refund_due", event: "confirm", to: "refund_due" },
  { from: "refund_due", event: "release", to: "refund_due" },
  { from: "refund_due", event: "refund", to: "refunded", guard: (facts) => facts.leavesNothing?.() },
  { from: "refund_due", event: "refund", to: "refund_due" },
  { from: "refunded", event: "refund", to: "refunded" },
];

export function nextStatus(from: ReservationStatus, event: ReservationEvent, facts: Facts): ReservationStatus | null {
  return rulesFor(TRANSITIONS, from, event).find(({ guard }) => !guard || guard(facts))?.to ?? null;
}

/** The state of the units of a reservation in this status. */
export function unitStateOf(status: ReservationStatus): UnitState {
  if (status === "held") return "held";
  return status === "confirmed" ? "sold" : "available";
}

/** Whether a confirm has arrived, in time or not. */
export function isPaid(status: ReservationStatus): boolean {
  return status === "confirmed" || status === "refund_due" || status === "refunded";
}
