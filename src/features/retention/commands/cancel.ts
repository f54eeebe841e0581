import { claimsAmong } from "../../../ledger/routing.js";
import { archiveSkuOf } from "../../items/item-queries.js";
import { refundLines } from "../../sales/commands/refund.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import type { StoredLine } from "../../sales/reservation.js";
import { changeStatus } from "../../sales/reservation-changes.js";
import { RESERVATIONS } from "../../sales/storage/tables.js";

export type Cancel = OnReservation & { kind: "cancel"; itemId: number };

/** Releases a hold on a cancelled item whole, or refunds those of a sale's lines that draw on it. */
export const cancel = onReservation<Cancel, { ok: true; did: "released" | "refunded" | null }>({
  traffic: "changes",

  decide(ledger, stored, { itemId }, claims) {
    const item = claims.find((claim) => claim.item.id === itemId)?.item;
    if (item?.ended !== "cancelled") return { ok: true, did: null };
    const drawsOnItem = (line: StoredLine): boolean =>
      claimsAmong(stored.userId, [line], claims).some((claim) => claim.item === item);
    const wanted = stored.lines
      .filter((line) => line.quantity > line.refunded && drawsOnItem(line))
      .map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded, refunded: 0 }));
    const [{ status }, eventsBefore] = [stored, ledger.events.length];
    if (status === "held") changeStatus(ledger, stored, "released", claims);
    else if (status === "confirmed" && wanted.length > 0)
      refundLines(ledger, stored, { wanted, restock: true }, claims);
    const events = ledger.events.slice(eventsBefore).filter(({ reservationId }) => reservationId);
    for (const { data } of events) data.cancelled = item.sku;
    return { ok: true, did: events.length === 0 ? null : status === "held" ? "released" : "refunded" };
  },
});

export type RenameLines = OnReservation & { kind: "renameLines"; from: string; itemId: number };

/** Gives the lines of an item that is being archived a name that no other item can have. */
export const renameLines = onReservation<RenameLines, { ok: true }>({
  traffic: "changes",

  decide({ rows }, stored, { from, itemId }) {
    const lines = stored.lines.map((line) =>
      line.sku === from ? { ...line, sku: archiveSkuOf(itemId), formerSku: from } : line,
    );
    rows.update(RESERVATIONS, stored, { lines });
    return { ok: true };
  },
});
