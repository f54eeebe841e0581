import type { Claim, Draw, ItemSettings } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { Items } from "../../../ledger/routing.js";
import { claimsAmong, drawsOf, itemsBy } from "../../../ledger/routing.js";
import { refundLines } from "../../sales/commands/refund.js";
import { countForLimits } from "../../sales/limits.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import type { StoredLine, StoredReservation } from "../../sales/reservation.js";
import { liveLines, liveQuantityOf, unitsIn } from "../../sales/reservation.js";
import { changeStatus, moveUnits, report, updateReservation } from "../../sales/reservation-changes.js";
import { seatingOf } from "../../seats/seating.js";

export type Cancel = OnReservation & { kind: "cancel"; itemId: number };

/** Releases a hold on a cancelled item whole, or refunds those of a sale's lines that draw on it. */
export const cancel = onReservation<Cancel, { ok: true; did: "released" | "refunded" | null }>({
  traffic: "changes",

  decide(ledger, stored, { itemId }, claims) {
    const item = claims.find((claim) => claim.item.id === itemId)?.item;
    if (item?.ended !== "cancelled") return { ok: true, did: null };
    const items = itemsBy(claims.map((claim) => claim.item));
    const touched = stored.lines.filter((line) => unitsIn([line], itemId) > 0);
    const shared = touched.filter((line) => losesOnlyShare(line, item, items));
    const wanted = liveLines(touched.filter((line) => !shared.includes(line)));
    const [{ status }, eventsBefore] = [stored, ledger.events.length];
    if (status === "held") changeStatus(ledger, stored, "released", claims);
    else if (status === "confirmed") {
      for (const line of shared) refundShare(ledger, stored, line, item, claims);
      if (wanted.length > 0) refundLines(ledger, stored, { wanted, restock: true }, claims);
    }
    const events = ledger.events.slice(eventsBefore).filter(({ reservationId }) => reservationId);
    for (const { data } of events) Object.assign(data, { cancelled: item.sku, paidBy: stored.transfer?.paidBy });
    return { ok: true, did: events.length === 0 ? null : status === "held" ? "released" : "refunded" };
  },
});

/**
 * A season goes on without one night, and a bundle without one part. A ticket type is nothing without its seats, and an
 * item with stock of its own is nothing without its pools.
 */
function losesOnlyShare(line: StoredLine, cancelled: ItemSettings, items: Items): boolean {
  const own = items.get(line.itemId) as ItemSettings;
  const isDrawnOn = (pool: ItemSettings, by: ItemSettings): boolean =>
    drawsOf(by, items).some(({ itemId }) => itemId === pool.id);
  const others = (line.pools ?? [])
    .map(({ itemId }) => items.get(itemId) as ItemSettings)
    .filter((pool) => pool.id !== cancelled.id && !pool.unlimited);
  if (own.id === cancelled.id || others.some((pool) => isDrawnOn(cancelled, pool))) return false;
  const siblings = others.filter((pool) => !isDrawnOn(pool, cancelled));
  return cancelled.unitCount === null
    ? own.unlimited && siblings.length > 0
    : siblings.some(({ unitCount }) => unitCount !== null);
}

/** The line gives up the cancelled pool, and what it has taken through that. */
function refundShare(
  ledger: Ledger,
  stored: StoredReservation,
  line: StoredLine,
  cancelled: ItemSettings,
  claims: readonly Claim[],
): void {
  const { pools = [], poolOrdinals } = line;
  const own = pools.find(({ itemId }) => itemId === cancelled.id) as Draw;
  const through = drawsOf(cancelled, itemsBy(claims.map(({ item }) => item)));
  const lostOf = (pool: Draw): number =>
    pool === own
      ? own.each
      : Math.min(pool.each, own.each * (through.find(({ itemId }) => itemId === pool.itemId)?.each ?? 0));
  const lost = pools.map((pool) => ({ ...pool, each: lostOf(pool) })).filter(({ each }) => each > 0);
  const claimsOf = (quantity: number): Claim[] =>
    claimsAmong(stored.userId, [{ ...line, quantity, pools: lost }], claims).slice(1);
  const quantity = liveQuantityOf(line);
  moveUnits(ledger, stored, claimsOf(quantity), "sold", "available");
  countForLimits(ledger, stored, claimsOf(line.transferred ?? 0), -1);
  const { [cancelled.id]: seats, ...otherSeats } = poolOrdinals ?? {};
  if (seats) seatingOf(ledger, cancelled).giveBack(seats, !line.secret);
  const left = pools.map((pool) => ({ ...pool, each: pool.each - lostOf(pool) })).filter(({ each }) => each > 0);
  const rest = {
    ...line,
    pools: left,
    poolOrdinals: poolOrdinals && otherSeats,
    without: [...(line.without ?? []), cancelled.sku],
  };
  updateReservation(ledger, stored, { lines: stored.lines.map((each) => (each === line ? rest : each)) });
  const pooled = lost.map(({ sku, each }) => ({ sku, quantity: each * quantity }));
  report(ledger, "refunded", stored, stored.status, {
    lines: [],
    pools: pooled,
    shares: [{ sku: line.sku, quantity }],
    restock: true,
  });
}
