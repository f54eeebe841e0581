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
  /** It joined after the time of the draw, and so comes after all who are in that. */
  isLatecomer: boolean;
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
  if (state === "waiting" && reason === "draw" && facts.isLatecomer) return inLine(facts);
  if (state === "waiting") return reason === "others_ahead" ? inLine(facts) : obstacleOf(facts);
  if (state === "granted" && grants === "turn") return inTurn(facts);
  // What became of the buyer's money matters more to them than why.
  if (order === "refunded" || order === "refund_due") return AFTER_ORDER[order];
  if (isCancelled && (state !== "left" || order === "released") && order !== "confirmed") return "cancelled";
  if (state === "granted") return order === "expired" ? "hold_expired" : "hold";
  if (order) return AFTER_ORDER[order];
  if (state === "left") return "left";
  if (state === "done") return "served";
  if (wasGranted) return grants === "turn" ? afterTurn(facts) : "hold_expired";
  return facts.hasEnded ? afterTheEnd(facts) : "not_served";
}

function inLine({ isStopped, isFirst }: Facts): Situation {
  if (isStopped) return "stopped";
  return isFirst ? "next" : "others_ahead";
}

/** The turn of a queue that has ended opens no other queue, and has no place to go back to. */
function inTurn(facts: Facts): Situation {
  const { reason, hasEnded, isFollowed, isCancelled } = facts;
  if (reason === "others_ahead" && !isFollowed) return "turn";
  if (!hasEnded || isCancelled || reason === "closed") return obstacleOf(facts);
  return isFollowed ? "next_queue" : "queue_ended";
}

/** That there is another way to buy matters more than the turn that ran out. */
function afterTurn(facts: Facts): Situation {
  const next = facts.hasEnded && afterTheEnd(facts);
  return next === "open_to_all" || next === "next_queue" ? next : "turn_expired";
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
