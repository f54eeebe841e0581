import type { Item } from "../../ledger/item.js";

export const COUNTED_FIGURES = ["stock", "unsold"] as const;

/** What one of an item's figures should be. `unsold` is available plus held. */
export type StockCount = { figure: (typeof COUNTED_FIGURES)[number]; count: number };

export type Figures = Pick<Item, "available" | "held" | "sold">;

export function figureOf({ available, held, sold }: Figures, figure: StockCount["figure"]): number {
  return available + held + (figure === "stock" ? sold : 0);
}

/** Only available units can go. `short` is how many more have been promised than the count has. */
export function changeToReach({ figure, count }: StockCount, item: Figures): { delta: number; short: number } {
  const promised = figureOf(item, figure) - item.available;
  return { delta: Math.max(0, count - promised) - item.available, short: Math.max(0, promised - count) };
}

/** When a count was taken, and how many units the item and its allocations had by then sold or withdrawn for good. */
export type CountMoment = { at: string; itemId: number; gone: number };
