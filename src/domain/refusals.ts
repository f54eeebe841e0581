import { type Claim, type ItemSettings, type Shard, type StoredReservation, sumOf, toReservation } from "./records.js";
import type { Adjusted, Busy, NotOnSale, RefusalOf, UnknownItem } from "./types.js";

export function busy(reason: string): Busy {
  return { ok: false, code: "busy", message: `${reason} Nothing was changed; try again.` };
}

export function overloaded(retryAfterMs: number): Busy {
  return { ...busy("More buyers are waiting than can be served."), retryAfterMs };
}

export function unknownItem(sku: string): UnknownItem {
  return { ok: false, code: "unknown_item", message: `No item has the sku "${sku}".`, sku };
}

export function unknownReservation(): RefusalOf<"unknown_reservation"> {
  return { ok: false, code: "unknown_reservation", message: "No reservation has this id." };
}

export function itemExists(sku: string): RefusalOf<"item_exists"> {
  return { ok: false, code: "item_exists", message: `An item with the sku "${sku}" exists already.`, sku };
}

/** `shards` must be all of the item's shards. */
export function soldOut(sku: string, shards: readonly Shard[]): RefusalOf<"sold_out"> {
  const available = sumOf(shards, "available");
  const message = available === 0 ? `"${sku}" is sold out.` : `"${sku}" has only ${available} left.`;
  return { ok: false, code: "sold_out", message, sku, available, held: sumOf(shards, "held") };
}

export function insufficientStock(sku: string, available: number): Adjusted {
  const message = `"${sku}" has only ${available} available. Held and sold units cannot be withdrawn.`;
  return { ok: false, code: "insufficient_stock", message, sku, available };
}

export function adjustmentKeyReused(sku: string): Extract<Adjusted, { code: "key_reused" }> {
  const message = "This idempotency key has already adjusted the item by a different amount. Use a new key.";
  return { ok: false, code: "key_reused", message, sku };
}

export function limitReached(sku: string, limit: number, used: number): RefusalOf<"limit_reached"> {
  const message = `"${sku}" is limited to ${limit} per user, and this user has ${used}.`;
  return { ok: false, code: "limit_reached", message, sku, limit, used };
}

export function unitsRefusal<Code extends "units_taken" | "unknown_unit">(
  code: Code,
  sku: string,
  units: string[],
): RefusalOf<Code> {
  const message =
    code === "units_taken" ? `Some of these units of "${sku}" are taken.` : `"${sku}" lacks some of these units.`;
  return { ok: false, code, message, sku, units } as RefusalOf<Code>;
}

export function notTogether(sku: string, largest: number): RefusalOf<"not_together"> {
  return {
    ok: false,
    code: "not_together",
    message: `"${sku}" has no more than ${largest} as they were asked for.`,
    sku,
    largest,
  };
}

export function notYourTurn(sku: string, queue: string): RefusalOf<"not_your_turn"> {
  return {
    ok: false,
    code: "not_your_turn",
    message: `"${sku}" goes to those in the queue "${queue}" first.`,
    sku,
    queue,
  };
}

export function itemInQueue(sku: string, queue: string): RefusalOf<"item_in_queue"> {
  return {
    ok: false,
    code: "item_in_queue",
    message: `"${sku}" is under "${queue}", a queue of the same kind.`,
    sku,
    queue,
  };
}

export function unknownQueue(queue: string): RefusalOf<"unknown_queue"> {
  return { ok: false, code: "unknown_queue", message: `No queue has the name "${queue}".`, queue };
}

export function unknownEntry(queue: string): RefusalOf<"unknown_entry"> {
  return { ok: false, code: "unknown_entry", message: `The user has no entry in a queue "${queue}".`, queue };
}

export function queueExists(queue: string): RefusalOf<"queue_exists"> {
  return { ok: false, code: "queue_exists", message: `A queue with the name "${queue}" exists already.`, queue };
}

export function queueEnded(queue: string): RefusalOf<"queue_ended"> {
  return { ok: false, code: "queue_ended", message: `The queue "${queue}" has ended.`, queue };
}

export type SaleTimes = Pick<ItemSettings, "paused" | "opensAt" | "closesAt" | "ended">;

/** UTC ISO times sort as text. */
export function whyNotOnSale({ paused, opensAt, closesAt, ended }: SaleTimes, now: string): NotOnSale["code"] | null {
  if (ended) return "closed";
  if (paused) return "paused";
  if (opensAt !== null && now < opensAt) return "not_open";
  return closesAt !== null && now >= closesAt ? "closed" : null;
}

function notOnSale(item: ItemSettings, now: string): NotOnSale | null {
  const code = whyNotOnSale(item, now);
  if (code === null) return null;
  const { sku, opensAt } = item as ItemSettings & { opensAt: string };
  const [closesAt = now] = [item.closesAt ?? [], item.endedAt ?? []].flat().sort();
  if (code === "paused") return { ok: false, code, message: `The sale of "${sku}" is paused.`, sku };
  return code === "not_open"
    ? { ok: false, code, message: `The sale of "${sku}" opens at ${opensAt}.`, sku, opensAt }
    : { ok: false, code, message: `The sale of "${sku}" closed at ${closesAt}.`, sku, closesAt };
}

export function anyNotOnSale(claims: readonly Claim[], now: string): NotOnSale | null {
  for (const { item } of claims) {
    const refusal = notOnSale(item, now);
    if (refusal) return refusal;
  }
  return null;
}

const RESERVATION_MESSAGES = {
  already_paid: "The reservation was paid by another payment. Pay this one back.",
  refund_due: "The payment came after the units were given up. Pay it back.",
  over_refund: "The reservation has fewer units left to refund than were asked for.",
  key_reused: "This idempotency key has already won a different request. Use a new key.",
};

export function refusalAbout<Code extends keyof typeof RESERVATION_MESSAGES>(
  stored: StoredReservation,
  code: Code,
): RefusalOf<Code> {
  return {
    ok: false,
    code,
    message: RESERVATION_MESSAGES[code],
    reservation: toReservation(stored),
  } as RefusalOf<Code>;
}

export function invalidState(stored: StoredReservation, attempted: string): RefusalOf<"invalid_state"> {
  const message = `The reservation is ${stored.status}, so it cannot be ${attempted}.`;
  return { ok: false, code: "invalid_state", message, reservation: toReservation(stored) };
}
