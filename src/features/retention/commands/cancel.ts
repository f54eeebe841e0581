import type { Claim, Draw, ItemSettings } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { Items } from "../../../ledger/routing.js";
import { claimsAmong, drawsOf, itemsBy } from "../../../ledger/routing.js";
import { refundLines } from "../../sales/commands/refund.js";
import { countForLimits } from "../../sales/limits.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import type { StoredLine, StoredReservation } from "../../sales/reservation.js";
import { liveLines, livePoolUnitsOf, liveQuantityOf, unitsIn } from "../../sales/reservation.js";
import { changeStatus, moveUnits, report, updateReservation } from "../../sales/reservation-changes.js";
import { seatingOf } from "../../seats/seating.js";

/** For an archived allocation, which cannot be cancelled itself, `source` is the sku that has been. */
export type Cancel = OnReservation & { kind: "cancel"; itemId: number; source?: string };

/** Releases a hold on a cancelled item whole, or refunds those of a sale's lines that draw on it. */
export const cancel = onReservation<Cancel, { ok: true; did: "released" | "refunded" | null }>({
  traffic: "changes",

  decide(ledger, stored, { itemId, source }, claims) {
    const item = claims.find((claim) => claim.item.id === itemId)?.item;
    if (item?.ended !== (source === undefined ? "cancelled" : "archived")) return { ok: true, did: null };
    const items = itemsBy(claims.map((claim) => claim.item));
    const touched = stored.lines.filter((line) => unitsIn([line], itemId) > 0);
    const shares = new Map(touched.map((line) => [line, shareLostBy(line, item, items)]));
    const wanted = liveLines(touched.filter((line) => !shares.get(line)));
    const [{ status }, eventsBefore] = [stored, ledger.events.length];
    if (status === "held") changeStatus(ledger, stored, "released", claims);
    else if (status === "confirmed") {
      for (const [line, lost] of shares) if (lost) refundShare(ledger, stored, line, lost, item.sku, claims);
      if (wanted.length > 0) refundLines(ledger, stored, { wanted, restock: true }, claims);
    }
    const events = ledger.events.slice(eventsBefore).filter(({ reservationId }) => reservationId);
    for (const { data } of events)
      Object.assign(data, { cancelled: source ?? item.sku, paidBy: stored.transfer?.paidBy });
    return { ok: true, did: events.length === 0 ? null : status === "held" ? "released" : "refunded" };
  },
});

/**
 * What each unit of the line gives up, or null if the line is refunded whole. A season goes on without one night, and a
 * bundle without one part. A ticket type is nothing without its seats, and an item with stock of its own is nothing
 * without its pools.
 */
function shareLostBy(line: StoredLine, cancelled: ItemSettings, items: Items): Draw[] | null {
  const { pools = [] } = line;
  const direct = pools.find(({ itemId }) => itemId === cancelled.id);
  if (!direct) return null;
  const itemOf = ({ itemId }: Pick<Draw, "itemId">): ItemSettings => items.get(itemId) as ItemSettings;
  const hasUnits = (pool: Draw): boolean => itemOf(pool).unitCount !== null;
  const takenBy = (by: Draw, pool: Draw): number =>
    drawsOf(itemOf(by), items).find(({ itemId }) => itemId === pool.itemId)?.each ?? 0;

  const above = pools.filter((pool) => takenBy(pool, direct) > 0);
  const siblings = pools.filter(
    (pool) => pool !== direct && !itemOf(pool).unlimited && !above.includes(pool) && takenBy(direct, pool) === 0,
  );
  // The night's own ticket type goes with it, but a weekend is for other nights too.
  const staying = above.filter((pool) => siblings.some((sibling) => takenBy(pool, sibling) > 0));
  if (staying.some((pool) => !itemOf(pool).unlimited)) return null;
  const lostOf = (pool: Draw): number =>
    pool === direct || (above.includes(pool) && !staying.includes(pool))
      ? pool.each
      : Math.min(pool.each, direct.each * takenBy(direct, pool));

  const lost = pools.filter((pool) => lostOf(pool) > 0);
  // A line has the same ids in all its seated pools, so it can leave one only whole, and must keep them in another.
  const goesOn = lost.some(hasUnits)
    ? siblings.some(hasUnits) && lost.filter(hasUnits).every((pool) => lostOf(pool) === pool.each)
    : itemOf(line).unlimited && siblings.length > 0;
  return goesOn ? lost.map((pool) => ({ ...pool, each: lostOf(pool) })) : null;
}

function refundShare(
  ledger: Ledger,
  stored: StoredReservation,
  line: StoredLine,
  lost: readonly Draw[],
  cancelledSku: string,
  claims: readonly Claim[],
): void {
  const claimsOf = (quantity: number): Claim[] =>
    claimsAmong(stored.userId, [{ ...line, quantity, pools: lost }], claims).slice(1);
  const quantity = liveQuantityOf(line);
  moveUnits(ledger, stored, claimsOf(quantity), "sold", "available");
  countForLimits(ledger, stored, claimsOf(line.transferred ?? 0), -1);
  const poolOrdinals = line.poolOrdinals && { ...line.poolOrdinals };
  for (const { item } of claimsOf(quantity)) {
    const seats = poolOrdinals?.[item.id];
    if (seats) seatingOf(ledger, item).giveBack(seats, true);
    delete poolOrdinals?.[item.id];
  }
  const pools = (line.pools ?? [])
    .map((pool) => ({ ...pool, each: pool.each - (lost.find(({ itemId }) => itemId === pool.itemId)?.each ?? 0) }))
    .filter(({ each }) => each > 0);
  const rest = { ...line, pools, poolOrdinals, without: [...(line.without ?? []), cancelledSku] };
  updateReservation(ledger, stored, { lines: stored.lines.map((each) => (each === line ? rest : each)) });
  report(ledger, "refunded", stored, stored.status, {
    lines: [],
    pools: livePoolUnitsOf([{ ...line, quantity, pools: lost }], claims),
    shares: [{ sku: line.sku, quantity }],
    restock: true,
  });
}
