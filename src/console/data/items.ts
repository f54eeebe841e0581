import type { Item } from "stockgate";
import { get, url } from "./api.js";

/** So that a request's address stays within what a server takes. */
const SKUS_AT_ONCE = 20;

/** Those of the items that exist. */
export async function findItems(skus: readonly string[]): Promise<Item[]> {
  const found: (Item | null)[] = [];
  for (let start = 0; start < skus.length; start += SKUS_AT_ONCE) {
    const query = skus.slice(start, start + SKUS_AT_ONCE).map((sku) => url`sku=${sku}`);
    found.push(...(await get<{ items: (Item | null)[] }>(`v1/items?${query.join("&")}`)).items);
  }
  return found.filter((item) => item !== null);
}

export const poolsOf = ({ pools }: Item): { sku: string; quantity: number }[] =>
  pools.map((pool) => (typeof pool === "string" ? { sku: pool, quantity: 1 } : pool));

export type Part = { item: Item; each: number };

/** The items and all that they draw on, with how many units of each go with one of theirs. */
export async function findParts(skus: readonly string[]): Promise<Part[]> {
  const parts = new Map<string, Part>();
  let level = new Map(skus.map((sku) => [sku, 1]));
  while (level.size > 0) {
    const below = new Map<string, number>();
    for (const item of await findItems([...level.keys()])) {
      const each = level.get(item.sku) ?? 0;
      parts.set(item.sku, { item, each: each + (parts.get(item.sku)?.each ?? 0) });
      for (const { sku, quantity } of poolsOf(item)) below.set(sku, (below.get(sku) ?? 0) + each * quantity);
    }
    level = below;
  }
  return [...parts.values()];
}

export const hasSeats = ({ hasUnits, secret }: Item): boolean => hasUnits && !secret;
