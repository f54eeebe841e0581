import type { ReservationStatus } from "../sales/types.js";
import type { EntryState, Obstacle, QueueSettings, Situation } from "./types.js";

export type Facts = {
  state: EntryState;
  grants: QueueSettings["grants"];
  /** Why it would wait, if it did. */
  reason: Obstacle;
  /** Nobody waits before it. */
  isFirst: boolean;
  /** Of the reservation that it won or was granted. Null if there is none, or it has been pruned. */
  order: ReservationStatus | null;
  wasGranted: boolean;
  /** It took part in a raffle that has been drawn. */
  wasInRaffle: boolean;
  isCancelled: boolean;
  /** The queue makes no new grants. */
  isStopped: boolean;
  hasEnded: boolean;
  /** Another queue guards its items now. */
  isFollowed: boolean;
};

const AFTER_ORDER: Record<ReservationStatus, Situation> = {
  held: "awaiting_payment",
  confirmed: "bought",
  released: "released",
  expired: "hold_expired",
  refund_due: "refund_due",
  refunded: "refunded",
};

export function situationOf(facts: Facts): Situation {
  const { state, grants, reason, order, wasGranted, isCancelled } = facts;
  if (state === "waiting") return reason === "others_ahead" ? inLine(facts) : obstacleOf(facts);
  if (state === "granted" && grants === "turn") return reason === "others_ahead" ? "turn" : obstacleOf(facts);
  // What became of the buyer's money matters more to them than why.
  if (order === "refunded" || order === "refund_due") return AFTER_ORDER[order];
  if (isCancelled && (state !== "left" || order === "released") && order !== "confirmed") return "cancelled";
  if (state === "granted") return order === "expired" ? "hold_expired" : "hold";
  if (state === "left") return order === "released" ? "released" : "left";
  if (order) return AFTER_ORDER[order];
  if (state === "done") return "served";
  if (wasGranted) return grants === "turn" ? "turn_expired" : "hold_expired";
  return facts.hasEnded ? afterTheEnd(facts) : "not_served";
}

function inLine({ isStopped, isFirst }: Facts): Situation {
  if (isStopped) return "stopped";
  return isFirst ? "next" : "others_ahead";
}

function obstacleOf({ reason, grants, wasInRaffle, isCancelled }: Facts): Situation {
  if (isCancelled) return "cancelled";
  if (reason === "sold_out" && wasInRaffle) return "not_drawn";
  if (reason !== "too_few_units") return reason;
  return grants === "turn" ? "in_carts" : wasInRaffle ? "standby" : reason;
}

function afterTheEnd(facts: Facts): Situation {
  if (facts.reason === "sold_out" || facts.reason === "closed") return obstacleOf(facts);
  if (facts.isFollowed) return "next_queue";
  return facts.reason === "others_ahead" ? "open_to_all" : "queue_ended";
}
