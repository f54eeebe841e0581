import { z } from "zod";
import type { ImportedItem } from "../../features/items/import/import-items.js";
import { createItemInput } from "../../features/items/inputs.js";
import { groupBy } from "../../ledger/group-by.js";
import { name as nameRule, units } from "../../ledger/values.js";
import { name } from "./cells.js";
import { quote, readTable, type SheetFlags, type SheetKind } from "./columns.js";
import { byRow, errorsOf, type FileError, gather, TooManyErrors } from "./file-errors.js";
import { CELL_READERS, FACT_READERS, FIGURES } from "./item-cells.js";
import { mergeRepeats, type Repeats } from "./merge-repeats.js";
import { RowValues } from "./read-cells.js";
import { readBytes } from "./read-file.js";

const MAX_MIB = 32;
const MAX_ERRORS_OF_SKIPPED_ROW = 3;
const REPEATS_ADVICE =
  "Pass --repeats sum if each row has a part of the stock, or --repeats same if each has all of it.";
const MAX_PLACES = 10;
const PLACE_OF_STOCK = /location|warehouse|source|store|site|depot|fulfil|channel|\bbin\b/i;

type Field = keyof typeof CELL_READERS | keyof typeof FACT_READERS;
/** `places` are its cells that may say where the stock lies. */
export type ItemRow = { number: number; input: ImportedItem; places: string[] };

/** `rows` are those without `errors`. `repeats` has an error for each of them whose sku an earlier one has. */
export type ItemSheet = { rows: ItemRow[]; errors: FileError[]; repeats: FileError[] };

const FACTS = z
  .object({ hasUnits: z.boolean(), allocatedFrom: nameRule, allocated: units(0), cancelled: z.boolean() })
  .partial();

const ITEMS: SheetKind<Field> = {
  readers: { ...CELL_READERS, ...FACT_READERS },
  required: [["sku"], ["stock", "unlimited"]],
  passedOver: FIGURES,
  limit: { most: 100_000, noun: "item" },
};

/** Shopify puts an apostrophe before a sku of digits, so that a spreadsheet keeps its zeros. */
const FOREIGN_ITEMS: SheetKind<Field> = {
  ...ITEMS,
  readers: { ...ITEMS.readers, sku: (text) => name(text.replace(/^'(?=\d)/, "")) },
};

export async function readItems(
  file: string,
  flags: SheetFlags & { skipBadRows?: boolean; repeats?: Repeats },
): Promise<ItemSheet> {
  const kind = flags.ignoreOthers ? FOREIGN_ITEMS : ITEMS;
  const rows: ItemRow[] = [];
  try {
    const { header, columns, eachRow } = readTable(await readBytes(file, MAX_MIB, flags), kind, flags);
    const placeColumns = header.cells.flatMap((title, index) => (PLACE_OF_STOCK.test(title) ? index : []));
    const placesIn = (cells: string[]): string[] => placeColumns.slice(0, MAX_PLACES).map((at) => cells[at] ?? "");
    const errors: FileError[] = [];
    const inBadRows = new Set<unknown>();
    eachRow((row) => {
      const cells = new RowValues(row, columns, kind);
      const { hasUnits, allocatedFrom, allocated, cancelled, ...values } = cells.values;
      const facts = cells.check(FACTS, { hasUnits, allocatedFrom, allocated, cancelled });
      const checked = cells.check(createItemInput, values);
      if (!(checked && facts)) inBadRows.add(values.sku);
      if (checked && facts) {
        const stated = Object.entries(facts).filter(([, value]) => value !== undefined);
        rows.push({
          number: row.number,
          input: { ...checked, ...Object.fromEntries(stated) },
          places: placesIn(row.cells),
        });
      } else if (flags.skipBadRows) errors.push(...cells.errors.slice(0, MAX_ERRORS_OF_SKIPPED_ROW));
      else gather(errors, cells.errors);
    });
    if (endsInTotal(rows)) {
      const message = "This row adds up those above it. Remove it, or move it up if it is an item.";
      errors.push({ row: rows.pop()?.number, column: "sku", message });
    }
    if (flags.repeats) {
      const merged = mergeRepeats(rows, flags.repeats, inBadRows);
      return { rows: merged.rows, errors: errors.concat(merged.errors).sort(byRow), repeats: [] };
    }
    return { rows, errors, repeats: findRepeats(rows, placesIn(header.cells)) };
  } catch (error) {
    return { rows: error instanceof TooManyErrors ? rows : [], errors: errorsOf(error), repeats: [] };
  }
}

function endsInTotal(rows: readonly ItemRow[]): boolean {
  const last = rows.at(-1)?.input;
  const above = rows.slice(0, -1).reduce((sum, row) => sum + (row.input.stock ?? 0), 0);
  return last?.stock === above && /^(grand )?(total|sum)s?:?$/i.test(last.sku);
}

function findRepeats(rows: readonly ItemRow[], placeTitles: readonly string[]): FileError[] {
  return [...groupBy(rows, ({ input }) => input.sku)].flatMap(([sku, same]) => {
    const [first, ...later] = same as [ItemRow, ...ItemRow[]];
    return later.map(({ number, places }) => {
      const at = places.findIndex((place, index) => place !== first.places[index]);
      const cause =
        at === -1
          ? "The file may have a row for each warehouse."
          : `The file has a row for each ${quote(placeTitles[at] ?? "")}, such as ${quote(first.places[at] ?? "")} and ` +
            `${quote(places[at] ?? "")}.`;
      return {
        row: number,
        column: "sku",
        message: `Row ${first.number} has "${sku}" too. ${cause} ${REPEATS_ADVICE}`,
      };
    });
  });
}
