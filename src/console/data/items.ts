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
