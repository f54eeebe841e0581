import { type CreateItemInput, createItemInput } from "../domain/inputs.js";
import { CELL_READERS, FIGURES, UnclearCell } from "./item-cells.js";
import { type Row, readSheet, UnreadableSheet } from "./read-sheet.js";

const MAX_ITEMS = 100_000;
const MAX_QUOTED_CHARACTERS = 40;

type Field = keyof CreateItemInput;
export type SheetError = { row?: number | undefined; column?: string | undefined; message: string };
export type ItemSheet = { rows: { number: number; input: CreateItemInput }[]; errors: SheetError[] };

const FIELDS = Object.keys(CELL_READERS) as Field[];

/** "Per user limit", "per_user_limit" and "perUserLimit" are one title. */
const plain = (title: string): string => title.toLowerCase().replace(/[\s_-]/g, "");
const quote = (text: string): string => `"${text.slice(0, MAX_QUOTED_CHARACTERS)}"`;

export async function readItems(file: string, ignored: readonly string[]): Promise<ItemSheet> {
  const errors: SheetError[] = [];
  try {
    const isHeader = (cells: string[]): boolean => ["sku", "stock"].every((title) => cells.map(plain).includes(title));
    const [header, ...body] = (await readSheet(file, isHeader)) ?? [];
    if (!header) throw new UnreadableSheet("No row near the top has the titles sku and stock. Is this a CSV file?");
    if (body.length > MAX_ITEMS) throw new UnreadableSheet("The file has more than 100,000 items. Split it.");
    const columns = readHeader(header, [...FIGURES, ...ignored].map(plain), errors);
    if (errors.length > 0) return { rows: [], errors };
    const rows = body.flatMap((row) => readRow(row, columns, errors));
    return { rows, errors: [...errors, ...findTotalRow(rows)] };
  } catch (error) {
    if (!(error instanceof UnreadableSheet)) throw error;
    return { rows: [], errors: [{ row: error.row, message: error.message }] };
  }
}

/** What each column holds. One with no title must be empty. */
type Column = Field | "ignored" | undefined;

function readHeader({ number, cells }: Row, ignored: readonly string[], errors: SheetError[]): Column[] {
  const titles = cells.map(plain);
  return titles.map((title, index) => {
    if (title === "") return undefined;
    if (ignored.includes(title)) return "ignored";
    const field = FIELDS.find((each) => plain(each) === title);
    const report = (message: string): number => errors.push({ row: number, column: cells[index], message });
    if (!field) report(`This is none of ${FIELDS.join(", ")}. Rename it, or leave it out with --ignore.`);
    else if (titles.indexOf(title) !== index) report("Two columns have this title.");
    return field;
  });
}

function readRow({ number, cells }: Row, columns: readonly Column[], errors: SheetError[]): ItemSheet["rows"] {
  const faults = new Map<string, string>();
  const values: Partial<Record<Field, unknown>> = {};
  for (const [index, text] of cells.entries()) {
    const column = columns[index];
    if (text === "" || column === "ignored") continue;
    if (!column) {
      faults.set(
        String(index + 1),
        `${quote(text)} is under no title. Does a cell before it hold an unquoted separator?`,
      );
    } else if (text.includes("\ufffd")) {
      faults.set(column, `${quote(text)} is not in UTF-8. Save the file as "CSV UTF-8".`);
    } else {
      try {
        values[column] = CELL_READERS[column](text);
      } catch (error) {
        if (!(error instanceof UnclearCell)) throw error;
        faults.set(column, `${quote(text)} ${error.message}.`);
      }
    }
  }
  // One empty cell too many is harmless, unless the row could also be read as having a number like 1,500.
  const split = cells.findIndex((text, index) => /^\d{1,3},\d{3}$/.test(`${text},${cells[index + 1]}`));
  if (faults.size === 0 && cells.length > columns.length && split !== -1) {
    const number = quote(cells.slice(split, split + 2).join());
    faults.set(columns[split] ?? String(split + 1), `The row has more cells than the header. Is ${number} one number?`);
  }
  const result = createItemInput.safeParse(values);
  for (const { path, message } of result.error?.issues ?? []) {
    const field = path[0] as Field;
    if (!faults.has(field)) faults.set(field, field in values ? `It ${message}.` : "It is empty.");
  }
  for (const [column, message] of faults) errors.push({ row: number, column, message });
  return result.success && faults.size === 0 ? [{ number, input: result.data }] : [];
}

function findTotalRow(rows: ItemSheet["rows"]): SheetError[] {
  const last = rows.at(-1);
  const above = rows.slice(0, -1).reduce((sum, row) => sum + row.input.stock, 0);
  if (!last || last.input.stock !== above || !/^(grand )?(total|sum)s?:?$/i.test(last.input.sku)) return [];
  return [
    {
      row: last.number,
      column: "sku",
      message: "This row adds up those above it. Remove it, or move it up if it is an item.",
    },
  ];
}
