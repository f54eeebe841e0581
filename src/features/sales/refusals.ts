import type { Limit } from "../../ledger/item.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import { type StoredReservation, toReservation } from "./reservation.js";
export function unknownReservation(): RefusalOf<"unknown_reservation"> {
  return { ok: false, code: "unknown_reservation", message: "No reservation has this id." };
}

export function limitReached(
  sku: string,
  { by, max: limit, windowMs }: Limit,
  used: number,
): RefusalOf<"limit_reached"> {
  const within = windowMs ? ` within ${windowMs.toLocaleString("en-US")} ms` : "";
  const message = `"${sku}" is limited to ${limit} per ${by}${within}, and this ${by} has ${used}.`;
  return { ok: false, code: "limit_reached", message, sku, by, limit, used };
}

export function poolOnly(sku: string): RefusalOf<"pool_only"> {
  return { ok: false, code: "pool_only", message: `"${sku}" is sold only through the items that draw on it.`, sku };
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
