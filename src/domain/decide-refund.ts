import type { Books } from "./books.js";
import type { Draw, Refund } from "./commands.js";
import { type StoredReservation, toReservation } from "./records.js";
import { invalidState, refusalAbout } from "./refusals.js";
import { drawsOf } from "./routing.js";
import { figureOf, nextStatus } from "./transitions.js";
import type { ReservationResult, Units } from "./types.js";

/** `draws` are those of the whole reservation. */
export function decideRefund(
  books: Books,
  stored: StoredReservation,
  refund: Refund,
  draws: readonly Draw[],
): ReservationResult {
  const request = describe(refund);
  const earlier = books.refundWith(stored.id, refund.idempotencyKey);
  if (earlier && earlier.request !== request) return refusalAbout(stored, "key_reused");
  if (earlier) return { ok: true, reservation: toReservation(stored), replayed: true };

  const left = stored.lines
    .map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded }))
    .filter((line) => line.quantity > 0);
  const wanted = refund.wanted ?? left;
  const from = stored.status;
  const to = nextStatus(from, "refund", { leavesNothing: () => covers(wanted, left) });
  if (to === null) return invalidState(stored, "refunded");
  if (left.length === 0 || !covers(left, wanted)) return refusalAbout(stored, "over_refund");

  // A payment that came too late has no units behind it.
  if (figureOf(from) === "sold") {
    const returned = drawsOf(stored.userId, wanted, new Map(draws.map(({ item }) => [item.sku, item])));
    if (!Array.isArray(returned)) return returned;
    if (refund.restock) books.move(stored.userId, returned, "sold", "available");
    else books.writeOff(stored.userId, returned);
  }
  const lines = stored.lines.map((line) => ({ ...line, refunded: line.refunded + quantityOf(wanted, line.sku) }));
  books.update(stored, { status: to, lines });
  books.addRefund({ reservationId: stored.id, idempotencyKey: refund.idempotencyKey, request });
  books.report("refunded", stored, from, { lines: wanted, restock: refund.restock });
  return { ok: true, reservation: toReservation(stored), replayed: false };
}

function quantityOf(lines: readonly Units[], sku: string): number {
  return lines.find((line) => line.sku === sku)?.quantity ?? 0;
}

function covers(lines: readonly Units[], others: readonly Units[]): boolean {
  return others.every(({ sku, quantity }) => quantityOf(lines, sku) >= quantity);
}

/** Stored, and compared with retries as text, so its form must never change. */
function describe({ wanted, restock }: Refund): string {
  const lines = wanted?.toSorted((a, b) => (a.sku < b.sku ? -1 : 1)).map(({ sku, quantity }) => [sku, quantity]);
  return JSON.stringify({ lines: lines ?? "all", restock });
}
