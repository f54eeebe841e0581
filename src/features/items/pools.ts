import type { Draw, ItemSettings, Units } from "../../ledger/item.js";
import type { UnknownItem } from "../../ledger/refusals.js";
import { unknownItem } from "../../ledger/refusals.js";
import type { Items } from "../../ledger/routing.js";
import { drawsOf } from "../../ledger/routing.js";

export const MAX_POOL_DEPTH = 3;
/** Of one item, with the pools of its pools. */
const MAX_DRAWS = 250;
/** So that a cart's units stay whole numbers. */
const MAX_EACH = 100_000;

type Made = Pick<ItemSettings, "pools" | "unitCount" | "secret"> & { id?: number };

/** How many levels of pools the item has. */
export function depthOf({ pools }: Pick<ItemSettings, "pools">, items: Items): number {
  return Math.max(0, ...pools.map(({ itemId }) => 1 + depthOf(items.get(itemId) ?? { pools: [] }, items)));
}

/** `items` has the pools and theirs. */
export function resolvePools(pools: readonly Units[], items: Items): Draw[] | UnknownItem {
  const unknown = pools.find(({ sku }) => items.get(sku)?.rehearsal ?? true);
  if (unknown) return unknownItem(unknown.sku);
  return pools.map(({ sku, quantity }) => ({ itemId: items.get(sku)?.id as number, sku, each: quantity }));
}

/** Why an item cannot be made of these pools, in words that follow "pools". `above` is how many levels of tiers it has. */
export function faultInPools(item: Made, items: Items, above = 0): string | null {
  const draws = drawsOf(item, items);
  if (draws.some(({ itemId }) => itemId === item.id)) return "cannot lead back to the item itself";
  if (above + depthOf(item, items) > MAX_POOL_DEPTH) return `can be at most ${MAX_POOL_DEPTH} deep`;
  if (draws.length > MAX_DRAWS) return `can be at most ${MAX_DRAWS} in all, with the pools of pools`;
  if (draws.some(({ each }) => each > MAX_EACH)) return "can give at most 100,000 units each to one unit of the item";
  const seated = [
    { each: 1, of: item },
    ...draws.map(({ itemId, each }) => ({ each, of: items.get(itemId) as Made })),
  ].filter(({ of }) => of.unitCount !== null);
  if (seated.some(({ each }) => each !== seated[0]?.each))
    return "with named units must each give the same number, since a line has the same ids in all";
  return seated.length > 1 && seated.some(({ of }) => of.secret)
    ? "cannot mix secret codes with other named units"
    : null;
}

/** How many seats or codes one unit of the item has. 1 for an item that has none. */
export function seatsPerUnit(item: ItemSettings, items: Items): number {
  return drawsOf(item, items).find(({ itemId }) => (items.get(itemId)?.unitCount ?? null) !== null)?.each ?? 1;
}
