import type { CommandRules, OnReservation } from "../command-rules.js";
import type { StoredLine } from "../records.js";
import { changeStatus, findReservation } from "../reservation-changes.js";
import { claimsAmong } from "../routing.js";
import { type Refund, refund } from "./refund.js";

export type Cancel = OnReservation & { kind: "cancel"; itemId: number };

function refundOf({ itemId, ...command }: Cancel, wanted: Refund["wanted"]): Refund {
  return { ...command, kind: "refund", idempotencyKey: `stockgate:cancel:${itemId}`, wanted, restock: true };
}

/** Releases a hold on a cancelled item whole, or refunds those of a sale's lines that draw on it. */
export const cancel: CommandRules<Cancel, { ok: true; did: "released" | "refunded" | null }> = {
  traffic: "changes",

  reads: (rows, command, claims) => refund.reads?.(rows, refundOf(command, null), claims),

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    const item = claims.find((claim) => claim.item.id === command.itemId)?.item;
    if (!stored || item?.ended !== "cancelled") return { ok: true, did: null };
    const drawsOnItem = (line: StoredLine): boolean =>
      claimsAmong(stored.userId, [line], claims).some((claim) => claim.item === item);
    const left = stored.lines
      .filter((line) => line.quantity > line.refunded && drawsOnItem(line))
      .map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded, refunded: 0 }));

    const [{ status }, eventsBefore] = [stored, ledger.events.length];
    if (status === "held") changeStatus(ledger, stored, "released", claims);
    else if (status === "confirmed" && left.length > 0) refund.decide(ledger, refundOf(command, left), claims);
    const events = ledger.events.slice(eventsBefore).filter(({ reservationId }) => reservationId);
    for (const { data } of events) data.cancelled = item.sku;
    return { ok: true, did: events.length === 0 ? null : status === "held" ? "released" : "refunded" };
  },
};
