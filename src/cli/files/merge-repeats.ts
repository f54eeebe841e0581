import { isDeepStrictEqual } from "node:util";
import type { ImportedItem } from "../../features/items/import/import-items.js";
import { groupBy } from "../../ledger/group-by.js";
import { MAX_STOCK } from "../../ledger/values.js";
import type { FileError } from "./file-errors.js";

/** What the rows of one sku each have: all of its stock, or a part. */
export type Repeats = "same" | "sum";

/** Leaves one row for each sku, or none where its rows cannot all be counted. */
export function mergeRepeats<Row extends { number: number; input: ImportedItem }>(
  all: readonly Row[],
  repeats: Repeats,
  inBadRows: ReadonlySet<unknown>,
): { rows: Row[]; errors: FileError[] } {
  const rows: Row[] = [];
  const errors: FileError[] = [];
  const compared = ({ input }: Row): object => (repeats === "sum" ? { ...input, stock: 0 } : input);
  for (const [sku, same] of groupBy(all, ({ input }) => input.sku)) {
    const first = same[0] as Row;
    const odd = same.find((row) => !isDeepStrictEqual(compared(row), compared(first)));
    const sum = same.reduce((total, { input }) => total + (input.stock ?? 0), 0);
    const isSummed = repeats === "sum" && !first.input.unlimited;
    const fault =
      (odd && `Rows ${first.number} and ${odd.number} differ in what they say of "${sku}".`) ||
      (isSummed && inBadRows.has(sku) && `Another row of "${sku}" has an error, so its sum is unknown.`) ||
      (isSummed && sum > MAX_STOCK && `The rows of "${sku}" add up to more than an item can have.`);
    if (fault) for (const { number } of same) errors.push({ row: number, column: "sku", message: fault });
    else rows.push(isSummed ? { ...first, input: { ...first.input, stock: sum } } : first);
  }
  return { rows, errors };
}
