import type { Engine } from "../../engine/engine.js";
import type { StockgateError } from "../../ledger/errors.js";
import { invalidRequest } from "../../ledger/errors.js";
import type { Claim, ItemSettings } from "../../ledger/item.js";
import { liveAllocationsOf } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Busy } from "../../ledger/refusals.js";
import { busy } from "../../ledger/refusals.js";
import type { Stock } from "../../ledger/stock.js";
import type { PlanUnit } from "../seats/plan.js";
import { spotOf } from "../seats/plan.js";
import { withUnitsAdded } from "../seats/plan-token.js";
import { seatingOf } from "../seats/seating.js";
import { UNITS } from "../seats/tables.js";
import type { Unit } from "../seats/types.js";

// A family is an item and its allocations. A seat that two of them had would be sold twice.

type UnitKey = { itemId: number; ordinal: number };

/** Secret codes are unique over all items anyway. */
const hasSeats = ({ unitCount, secret }: ItemSettings): boolean => unitCount !== null && !secret;

/** The ids of the items to lock along with `sku` when it gains seats. `other` is locked already. */
export async function relativesOf({ catalog }: Engine, sku: string, other = sku): Promise<number[]> {
  const { settings } = await catalog.read([sku, other]);
  const item = settings.get(sku);
  if (!item || !hasSeats(item)) return [];
  const source = item.source ? (await catalog.read([item.source.itemId])).settings.get(item.source.itemId) : item;
  const family = source ? [source.id, ...liveAllocationsOf(source).map(({ itemId }) => itemId)] : [];
  return family.filter((id) => id !== item.id && id !== settings.get(other)?.id);
}

/** Why `gaining` cannot have these seats. `claims` has its relatives. */
export function clashInFamily(
  ledger: Ledger,
  field: string,
  seats: readonly PlanUnit[],
  gaining: ItemSettings,
  claims: readonly Claim[],
): StockgateError | Busy | null {
  if (seats.length === 0 || !hasSeats(gaining)) return null;
  const locked = new Map(claims.map(({ item }) => [item.id, ledger.stockOf(item).item]));
  const source = locked.get(gaining.source?.itemId ?? gaining.id);
  const family = [source, ...(source ? liveAllocationsOf(source) : []).map(({ itemId }) => locked.get(itemId))];
  for (const item of family) {
    if (!item) return busy("The item's allocations were changed meanwhile.");
    if (item.id === gaining.id) continue;
    const { present } = seatingOf(ledger, item);
    const [ids, spots] = [new Set(present.map(({ id }) => id)), new Set(present.map(spotOf))];
    for (const [at, seat] of seats.entries()) {
      if (ids.has(seat.id))
        return invalidRequest(`${field}[${at}].id`, `is a unit of "${item.sku}". Move it from there`);
      // The seat that is there could never be handed back.
      if (seat.place !== null && spots.has(spotOf(seat)))
        return invalidRequest(`${field}[${at}].place`, `is that of a seat of "${item.sku}"`);
    }
  }
  return null;
}

/** Returns the keys of the allocation's seats for which the source has no row as they are. */
function restoreSeats(ledger: Ledger, source: ItemSettings, allocation: ItemSettings): UnitKey[] {
  const giving = seatingOf(ledger, allocation);
  const fresh = seatingOf(ledger, source).restore(giving.present as Unit[]);
  return fresh.map(({ id }) => ({ itemId: allocation.id, ordinal: giving.plan.ordinalOf(id) as number }));
}

/** Declares what `retireSeats` reads. It changes `scratch`, which must be a ledger of its own. */
export function wantSeatsToRetire(scratch: Ledger, source: ItemSettings, allocation: ItemSettings): void {
  if (hasSeats(allocation)) for (const key of restoreSeats(scratch, source, allocation)) scratch.rows.want(UNITS, key);
}

/** The source keeps an archived allocation's seats as ones that are never free, so that none can be added again. */
export function retireSeats(ledger: Ledger, source: Stock, allocation: ItemSettings): void {
  if (!hasSeats(allocation)) return;
  const fresh = restoreSeats(ledger, source.item, allocation).map((key) => ledger.rows.find(UNITS, key) as Unit);
  const seating = seatingOf(ledger, source.item);
  seating.add(fresh);
  if (fresh.length > 0) source.update(withUnitsAdded(source.item, fresh));
  const retired = new Set(seatingOf(ledger, allocation).present.map(({ id }) => id));
  for (const id of retired) {
    const ordinal = seating.ordinalOf(id);
    if (ordinal !== undefined) seating.free.set(ordinal, false);
  }
  for (const { id, ordinal } of seating.added) if (retired.has(id)) seating.free.set(ordinal, false);
}
