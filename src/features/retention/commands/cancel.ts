import { refundLines } from "../../sales/commands/refund.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import { unitsIn, unrefunded } from "../../sales/reservation.js";
import { changeStatus } from "../../sales/reservation-changes.js";

export type Cancel = OnReservation & { kind: "cancel"; itemId: number };

/** Releases a hold on a cancelled item whole, or refunds those of a sale's lines that draw on it. */
export const cancel = onReservation<Cancel, { ok: true; did: "released" | "refunded" | null }>({
  traffic: "changes",

  decide(ledger, stored, { itemId }, claims) {
    const item = claims.find((claim) => claim.item.id === itemId)?.item;
    if (item?.ended !== "cancelled") return { ok: true, did: null };
    const wanted = unrefunded(stored).filter((line) => unitsIn([line], itemId) > 0);
    const [{ status }, eventsBefore] = [stored, ledger.events.length];
    if (status === "held") changeStatus(ledger, stored, "released", claims);
    else if (status === "confirmed" && wanted.length > 0)
      refundLines(ledger, stored, { wanted, restock: true }, claims);
    const events = ledger.events.slice(eventsBefore).filter(({ reservationId }) => reservationId);
    for (const { data } of events) data.cancelled = item.sku;
    return { ok: true, did: events.length === 0 ? null : status === "held" ? "released" : "refunded" };
  },
});
