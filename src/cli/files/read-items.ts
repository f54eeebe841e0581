import { groupBy } from "../../domain/group-by.js";
import { createItemInput } from "../../domain/inputs.js";
import type { ImportedItem } from "../../inventory/import-items.js";
import { flag, name } from "./cells.js";
import { quote, readTable, type SheetFlags, type SheetKind, type Table } from "./columns.js";
import { errorsOf, type FileError } from "./file-errors.js";
import { CELL_READERS, FIGURES } from "./item-cells.js";
import { RowValues } from "./read-cells.js";
import { readBytes } from "./read-file.js";
import type { Row } from "./read-sheet.js";

const MAX_MIB = 32;
const PLACE_OF_STOCK = /location|warehouse|source|store|site|depot|fulfil|channel|\bbin\b/i;

type Field = keyof typeof CELL_READERS | "hasUnits";
export type ItemRow = Row & { input: ImportedItem };

/** `rows` are those without `errors`. `repeats` has an error for each of them whose sku an earlier one has. */
export type ItemSheet = { rows: ItemRow[]; errors: FileError[]; repeats: FileError[] };

const ITEMS: SheetKind<Field> = {
  readers: { ...CELL_READERS, hasUnits: flag },
  required: [["sku"], ["stock"]],
  passedOver: FIGURES,
  limit: { most: 100_000, noun: "item" },
};

/** Shopify puts an apostrophe before a sku of digits, so that a spreadsheet keeps its zeros. */
const FOREIGN_ITEMS: SheetKind<Field> = {
  ...ITEMS,
  readers: { ...ITEMS.readers, sku: (text) => name(text.replace(/^'(?=\d)/, "")) },
};

export async function readItems(file: string, flags: SheetFlags): Promise<ItemSheet> {
  const kind = flags.ignoreOthers ? FOREIGN_ITEMS : ITEMS;
  try {
    const table = readTable(await readBytes(file, MAX_MIB, flags.encoding), kind, flags);
    const errors: FileError[] = [];
    const rows = table.rows.flatMap((row) => {
      const cells = new RowValues(row, table.columns, kind);
      const { hasUnits, ...values } = cells.values;
      const input = cells.check(createItemInput, values);
      errors.push(...cells.errors);
      return input ? { ...row, input: typeof hasUnits === "boolean" ? { ...input, hasUnits } : input } : [];
    });
    if (endsInTotal(rows)) {
      const message = "This row adds up those above it. Remove it, or move it up if it is an item.";
      errors.push({ row: rows.pop()?.number, column: "sku", message });
    }
    return { rows, errors, repeats: findRepeats(rows, table) };
  } catch (error) {
    return { rows: [], errors: errorsOf(error), repeats: [] };
  }
}

function endsInTotal(rows: readonly ItemRow[]): boolean {
  const last = rows.at(-1)?.input;
  const above = rows.slice(0, -1).reduce((sum, row) => sum + (row.input.stock ?? 0), 0);
  return last?.stock === above && /^(grand )?(total|sum)s?:?$/i.test(last.sku);
}

function findRepeats(rows: readonly ItemRow[], { header }: Table<Field>): FileError[] {
  const places = header.cells.flatMap((title, index) => (PLACE_OF_STOCK.test(title) ? index : []));
  return [...groupBy(rows, ({ input }) => input.sku)].flatMap(([sku, same]) => {
    const [first, ...later] = same as [ItemRow, ...ItemRow[]];
    return later.map(({ number, cells }) => {
      const at = places.find((index) => cells[index] !== first.cells[index]);
      const cause =
        at === undefined
          ? "A sku may have one row. If the file has a row for each warehouse, add them up or export only one."
          : `The file has a row for each ${quote(header.cells[at] ?? "")}, such as ${quote(first.cells[at] ?? "")} and ` +
            `${quote(cells[at] ?? "")}. Add them up, or export only one.`;
      return { row: number, column: "sku", message: `Row ${first.number} has "${sku}" too. ${cause}` };
    });
  });
}
