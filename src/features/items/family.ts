import type { Engine } from "../../engine/engine.js";
import type { StockgateError } from "../../ledger/errors.js";
import { invalidRequest } from "../../ledger/errors.js";
import type { Claim, ItemSettings } from "../../ledger/item.js";
import { liveAllocationsOf } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Busy } from "../../ledger/refusals.js";
import { busy } from "../../ledger/refusals.js";
import { seatingOf } from "../seats/seating.js";

// A family is an item and its allocations. A seat that two of them had would be sold twice.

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
  seats: readonly { id: string }[],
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
    const ids = new Set(seatingOf(ledger, item).present.map(({ id }) => id));
    const at = seats.findIndex(({ id }) => ids.has(id));
    if (at >= 0) return invalidRequest(`${field}[${at}].id`, `is a unit of "${item.sku}". Move it from there`);
  }
  return null;
}
