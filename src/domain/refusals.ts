import { type ItemSettings, type Shard, type StoredReservation, sumOf, toReservation } from "./records.js";
import type { AdjustResult, Busy, Refusal, UnknownItem } from "./types.js";

export function busy(reason: string): Busy {
  return { ok: false, code: "busy", message: `${reason} Nothing was changed; try again.` };
}

export const OVERLOADED: Readonly<Busy> = busy("More buyers are waiting than can be served.");

export function unknownItem(sku: string): UnknownItem {
  return { ok: false, code: "unknown_item", message: `No item has the sku "${sku}".`, sku };
}

export function unknownReservation(): Refusal {
  return { ok: false, code: "unknown_reservation", message: "No reservation has this id." };
}

export function itemExists(sku: string): Refusal {
  return { ok: false, code: "item_exists", message: `An item with the sku "${sku}" exists already.`, sku };
}

/** `shards` must be all of the item's shards. */
export function soldOut(sku: string, shards: readonly Shard[]): Refusal {
  const available = sumOf(shards, "available");
  const message = available === 0 ? `"${sku}" is sold out.` : `"${sku}" has only ${available} left.`;
  return { ok: false, code: "sold_out", message, sku, available, held: sumOf(shards, "held") };
}

export function insufficientStock(sku: string, available: number): Refusal {
  const message = `"${sku}" has only ${available} available. Held and sold units cannot be withdrawn.`;
  return { ok: false, code: "insufficient_stock", message, sku, available };
}

export function adjustmentKeyReused(sku: string): AdjustResult {
  const message = "This idempotency key has already adjusted the item by a different amount. Use a new key.";
  return { ok: false, code: "key_reused", message, sku };
}

export function limitReached(sku: string, limit: number, used: number): Refusal {
  const message = `"${sku}" is limited to ${limit} per user, and this user has ${used}.`;
  return { ok: false, code: "limit_reached", message, sku, limit, used };
}

/** Why the item is not on sale at `now`, or null if it is. UTC ISO times sort as text. */
export function notOnSale({ sku, paused, opensAt, closesAt }: ItemSettings, now: string): Refusal | null {
  if (paused) return { ok: false, code: "paused", message: `The sale of "${sku}" is paused.`, sku };
  if (opensAt !== null && now < opensAt) {
    return { ok: false, code: "not_open", message: `The sale of "${sku}" opens at ${opensAt}.`, sku, opensAt };
  }
  if (closesAt !== null && now >= closesAt) {
    return { ok: false, code: "closed", message: `The sale of "${sku}" closed at ${closesAt}.`, sku, closesAt };
  }
  return null;
}

const RESERVATION_MESSAGES = {
  already_paid: "The reservation was paid by another payment. Pay this one back.",
  refund_due: "The payment came after the units were given up. Pay it back.",
  over_refund: "The reservation has fewer units left to refund than were asked for.",
  key_reused: "This idempotency key has already won a different request. Use a new key.",
};

export function refusalAbout(stored: StoredReservation, code: keyof typeof RESERVATION_MESSAGES): Refusal {
  return { ok: false, code, message: RESERVATION_MESSAGES[code], reservation: toReservation(stored) };
}

export function invalidState(stored: StoredReservation, attempted: string): Refusal {
  const message = `The reservation is ${stored.status}, so it cannot be ${attempted}.`;
  return { ok: false, code: "invalid_state", message, reservation: toReservation(stored) };
}
