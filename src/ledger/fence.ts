import { StockgateError } from "./errors.js";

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
