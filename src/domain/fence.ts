import type { Answer } from "./command.js";
import { StockgateError } from "./errors.js";
import type { Ledger } from "./ledger.js";

/**
 * Goes with a call that one gateway has forwarded to another. The owner may decide it only between `from` and `until`
 * by the database's clock, and under the row locks. So a sender that has heard nothing, and takes the same locks after
 * `until`, sees all that the owner will ever do.
 */
export type Fence = {
  /** The owner leaves this on a reservation that the call changes. */
  tag: number;
  from: string;
  until: string;
  /** Who is running the call. */
  side: "owner" | "sender";
};

export function mayDecide({ from, until, side }: Fence, now: string): boolean {
  return side === "owner" ? from <= now && now <= until : now > until;
}

/** For a call that an owner may have run, when no round could find out. `cause` is what kept the round from that. */
export function ownerWentSilent(cause?: StockgateError): StockgateError {
  const message =
    "The gateway that was serving this item went silent, and may have made the change. Send the same request again to find out.";
  return new StockgateError("outcome_unknown", message, { cause });
}

/** Follows the deciding of a fenced call. A sender's own work, which it did through the owner, is no replay. */
export function settleFence(ledger: Ledger, fence: Fence, answer: Answer | StockgateError): Answer | StockgateError {
  if (!("reservation" in answer)) return answer;
  const { rows, lastReported } = ledger;
  if (answer.ok && !answer.replayed) {
    if (lastReported) rows.update("reservations", lastReported, { changedBy: fence.tag });
    return answer;
  }
  // These two are the same however often they are asked for.
  if (fence.side === "owner" || (!answer.ok && ["refund_due", "already_paid"].includes(answer.code))) return answer;

  const stored = rows.loadedFrom("reservations").find(({ id }) => id === answer.reservation.id);
  const before = stored && rows.asRead("reservations", stored);
  if (!before || before.changedBy === null || before.updatedAt < fence.from) return answer;
  if (before.changedBy === fence.tag && answer.ok) return { ...answer, replayed: false };
  // A later change has hidden whether the owner ran this call.
  return ownerWentSilent();
}
