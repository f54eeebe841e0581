import type { WantedLine } from "../sales/cart.js";
import { mergeLines, mergeWanted } from "../sales/cart.js";
import type { Line } from "../sales/inputs.js";
import type { QueueItem, StoredQueue } from "./types.js";

/** Every purchase of a waiting list's items may look at each choice of each cart. */
export const MAX_CHOICES = 100;

export function countChoices(lines: readonly Line[]): number {
  return lines.reduce((count, { anyOf }) => count * (anyOf?.length ?? 1), 1);
}

/** The carts that would serve an entry, from its first choice to its last. None of them has `anyOf`. */
export function choicesOf(lines: readonly Line[]): WantedLine[][] {
  const merged = mergeLines(lines);
  if (merged.every(({ anyOf }) => !anyOf)) return [merged];
  let carts: WantedLine[][] = [[]];
  for (const { anyOf, ...line } of merged)
    carts = carts.flatMap((cart) => (anyOf ?? [line.sku]).map((sku) => [...cart, { ...line, sku }]));
  return carts.map(mergeWanted);
}

/** The units that a cart needs of each item and pool. */
export function needsOf(
  { items }: StoredQueue,
  cart: readonly Pick<WantedLine, "sku" | "quantity">[],
): Map<QueueItem, number> {
  const needs = new Map<QueueItem, number>();
  for (const { sku, quantity } of cart) {
    const { pools = [], each } = items.find((item) => item.sku === sku) ?? {};
    for (const item of items) {
      const units = item.sku === sku ? 1 : pools.includes(item.sku) && (each?.[pools.indexOf(item.sku)] ?? 1);
      if (units) needs.set(item, (needs.get(item) ?? 0) + quantity * units);
    }
  }
  return needs;
}

/** How many units some items can sell together. `needs` has what one unit of each takes, and `left` is used up. */
export function sellableTogether<Key>(left: Map<Key, number>, needs: readonly (readonly [Key, number])[][]): number {
  let units = 0;
  for (const needed of needs) {
    const sellable = Math.min(...needed.map(([item, each]) => Math.floor((left.get(item) ?? 0) / each)));
    for (const [item, each] of needed) left.set(item, (left.get(item) ?? 0) - sellable * each);
    units += sellable;
  }
  return units;
}
