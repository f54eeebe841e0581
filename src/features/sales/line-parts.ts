import { invalidRequest, StockgateError } from "../../ledger/errors.js";
import type { Wish } from "../seats/types.js";
import type { WantedLine } from "./cart.js";
import type { StoredLine } from "./reservation.js";
import { liveLines, withUnits } from "./reservation.js";

// How a refund or a transfer takes a part of a reservation's lines.

/** The parts that are asked for, or all that is left. Null if the lines lack any of it, or have nothing left. */
export function partsOf(
  lines: readonly StoredLine[],
  wanted: readonly WantedLine[] | null,
): StoredLine[] | StockgateError | null {
  const left = liveLines(lines);
  const parts = wanted?.map((line) => partOf(left, line)) ?? left;
  const fault = parts.find((part) => part === null || part instanceof StockgateError);
  return fault !== undefined || left.length === 0 ? (fault ?? null) : (parts as StoredLine[]);
}

/** The units that it names, and then the last. */
function partOf(
  left: readonly StoredLine[],
  { sku, quantity: asked, wishes }: WantedLine,
): StoredLine | StockgateError | null {
  const line = left.find((each) => each.sku === sku);
  if (!line) return null;
  const { units = [] } = line;
  const each = Math.max(1, units.length / line.quantity);
  // Without a quantity, a line has counted its seats, and a family ticket has several.
  const countOf = (wish: Wish): number => (wish.units ? wish.units.length / each : wish.quantity);
  if (
    wishes?.some(
      (wish) =>
        !Number.isInteger(countOf(wish)) || (wish.units && ![countOf(wish), wish.units.length].includes(wish.quantity)),
    )
  ) {
    return invalidRequest("lines", `must name ${each} of its units for each of "${sku}"`);
  }
  const quantity = wishes?.reduce((sum, wish) => sum + countOf(wish), 0) ?? asked;
  const named = wishes?.flatMap((wish) => wish.units ?? []) ?? [];
  if (quantity > line.quantity || new Set(named).size < named.length || named.some((id) => !units.includes(id)))
    return null;
  const ids = new Set([...named, ...units.filter((id) => !named.includes(id)).reverse()].slice(0, quantity * each));
  return withUnits({ ...line, quantity }, (id) => ids.has(id));
}

export function linesWithout(
  lines: readonly StoredLine[],
  parts: readonly StoredLine[],
  how: "refunded" | "transferred",
): StoredLine[] {
  return lines.map((line) => {
    const part = parts.find(({ itemId }) => itemId === line.itemId);
    return part
      ? withUnits({ ...line, [how]: (line[how] ?? 0) + part.quantity }, (id) => !part.units?.includes(id))
      : line;
  });
}
