import { groupBy } from "../../ledger/group-by.js";
import type { RouteLine } from "../../ledger/routing.js";
import type { Wish } from "../seats/types.js";
import type { Line } from "./inputs.js";
/** A line of a request, merged by sku. It has `wishes` if it says more of its units than their number. */
export type WantedLine = RouteLine & { refunded: number; wishes?: Wish[] };

export function mergeLines(lines: readonly Line[]): WantedLine[] {
  // An array that is pushed to takes room for 17, which most would keep unused for as long as their calls wait.
  if (lines.length === 1) return [mergeAlike(lines)];
  return Array.from(groupBy(lines, (line) => (line.anyOf ? line : line.sku)).values(), mergeAlike);
}

const quantityOf = ({ quantity, units }: Line): number => quantity ?? units?.length ?? 0;

function mergeAlike(lines: readonly Line[]): WantedLine {
  const { sku, anyOf } = lines[0] as Line;
  const merged: WantedLine = {
    sku: sku ?? (anyOf?.[0] as string),
    quantity: lines.reduce((sum, line) => sum + quantityOf(line), 0),
    refunded: 0,
  };
  if (anyOf) merged.anyOf = [...anyOf];
  if (
    lines.every(
      ({ units, together, sections, accessible }) => !(units ?? sections) && together !== false && !accessible,
    )
  )
    return merged;
  const wishes = lines.map((line) => ({
    quantity: quantityOf(line),
    units: line.units ?? null,
    together: line.together ?? true,
    sections: line.sections ?? null,
    accessible: line.accessible ?? false,
  }));
  return { ...merged, wishes };
}

/** For lines that are merged by sku. */
export function isSameCart(lines: readonly RouteLine[], others: readonly RouteLine[]): boolean {
  const textOf = (some: readonly RouteLine[]): string =>
    some
      .map(({ sku, anyOf, quantity }) => JSON.stringify([anyOf ?? sku, quantity]))
      .sort()
      .join();
  return textOf(lines) === textOf(others);
}

/** A choice may have fallen on an item that another line names. */
export function mergeWanted(lines: readonly WantedLine[]): WantedLine[] {
  return Array.from(groupBy(lines, ({ sku }) => sku).values(), ([first, ...alike]) => {
    const all = [first as WantedLine, ...alike];
    const quantity = all.reduce((sum, line) => sum + line.quantity, 0);
    const wishes = all.some((line) => line.wishes) && all.flatMap((line) => line.wishes ?? plainWish(line.quantity));
    return { ...(first as WantedLine), quantity, ...(wishes && { wishes }) };
  });
}

export function plainWish(quantity: number): Wish {
  return { quantity, units: null, together: true, sections: null, accessible: false };
}

/** Whether the lines need the same locks for the same units. */
export function isSameRoute(lines: readonly RouteLine[], others: readonly RouteLine[]): boolean {
  const isSame = ({ itemId, quantity, pools }: RouteLine, other: RouteLine | undefined): boolean =>
    itemId === other?.itemId && quantity === other?.quantity && JSON.stringify(pools) === JSON.stringify(other.pools);
  return lines === others || (lines.length === others.length && lines.every((line, at) => isSame(line, others[at])));
}

/** Stored as JSON, and compared with retries as text, so its form must never change. */
export function describeLines(lines: readonly WantedLine[]): unknown[] {
  return lines
    .toSorted((a, b) => (a.sku < b.sku ? -1 : 1))
    .map(({ sku, anyOf, quantity, wishes = [] }) => [anyOf ?? sku, quantity, ...wishes]);
}
