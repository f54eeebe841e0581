import { stringify } from "csv-stringify/sync";
import { unzipSync, zipSync } from "fflate";
import readWorkbook, { readSheet, type SheetData, SheetNotFoundError } from "read-excel-file/node";
import { quote, type SheetFlags } from "./columns.js";
import { applyDigitFormats, readDigitFormats } from "./digit-formats.js";
import { tooLarge, UnreadableFile } from "./file-errors.js";
import { MAX_CELLS, MAX_LINES } from "./read-sheet.js";

const MAX_PARTS = 10_000;
/** A spreadsheet keeps no more digits of a number. */
const DIGITS = 15;
const ROW_OR_CELL = /<(?:\w+:)?(?:row|c)\s[^<>]*>/g;
const ADDRESS = /\sr\s*=\s*["']([^"'\d]*)([^"']*)/;
const FORMULA_WITHOUT_VALUE = /<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*<\/f>(?:<v ?\/>|<v><\/v>)?<\/c>/;

/** One sheet of an .xlsx file, as the CSV file that a spreadsheet would save. */
export async function workbookToCsv(
  bytes: Buffer,
  maxMiB: number,
  { sheet, header, column }: SheetFlags,
): Promise<Buffer> {
  let room = maxMiB * 2 ** 20;
  const use = (size: number): void => {
    room -= size;
    if (room < 0)
      throw new UnreadableFile({ message: `Unpacked, the workbook is larger than ${maxMiB} MiB. Split it.` });
  };
  const rows = await readRows(bytes, sheet, use).catch(explain);
  if (header === false && !column?.length) refuseColumns(rows);
  // Many cells may share one long text, so they are measured by themselves.
  room = maxMiB * 2 ** 20;
  const textOf = (cell: unknown): string => {
    // A spreadsheet's times have no zone.
    const text = cell instanceof Date ? cell.toISOString().slice(0, 19) : String(cell ?? "");
    use(text.length);
    return text;
  };
  return Buffer.from(
    stringify(
      rows.map((row) => row.map(textOf)),
      { quoted_match: /[;\t\r|]/ },
    ),
  );
}

/** Each whole line of a list is an id, so a code would be sold with the cell beside it. */
function refuseColumns(rows: SheetData<string>): void {
  const at = rows.findIndex((row) => row.filter((cell) => cell !== null).length > 1);
  const message = "It has several cells. Say which column has the ids, as in --column id=1.";
  if (at >= 0) throw new UnreadableFile({ row: at + 1, message });
}

async function readRows(
  bytes: Buffer,
  sheet: string | undefined,
  use: (size: number) => void,
): Promise<SheetData<string>> {
  const checked = repack(bytes, use);
  if (sheet !== undefined) return readSheet(checked, sheet, { parseNumber });
  const filled = (await readWorkbook(checked, { parseNumber })).filter(({ data }) => data.length > 0);
  if (filled.length <= 1) return filled[0]?.data ?? [];
  const names = filled.slice(0, 20).map((each) => quote(each.sheet));
  throw new UnreadableFile({ message: `The workbook has the sheets ${names.join(", ")}. Choose one with --sheet.` });
}

function explain(error: unknown): never {
  if (error instanceof UnreadableFile) throw error;
  // The library's own message may quote a cell.
  const message =
    error instanceof SheetNotFoundError
      ? `The workbook has no sheet ${quote(String(error.sheet))}. Leave out --sheet to see which it has.`
      : "The file is a damaged workbook, or another kind of archive. Save it again as .xlsx or as CSV.";
  throw new UnreadableFile({ message });
}

/** One that has lost digits is spelled as in a CSV file, and so refused like it. */
function parseNumber(text: string): string {
  const value = Number(Number(text).toPrecision(DIGITS));
  return Math.abs(value) < 10 ** DIGITS ? String(value) : value.toExponential().toUpperCase();
}

/** The reader has no limits of its own, so it gets only parts that have been measured. */
function repack(bytes: Buffer, use: (size: number) => void): Buffer {
  let [count, cells] = [0, 0];
  const parts = unzipSync(bytes, {
    filter({ name, size, originalSize }) {
      if (++count > MAX_PARTS) throw tooLarge(MAX_PARTS, "part");
      const isRead = /\.(xml|rels)$/.test(name);
      if (isRead) use(Math.max(size, originalSize));
      return isRead;
    },
  });
  const formats = readDigitFormats(new TextDecoder().decode(parts["xl/styles.xml"]));
  for (const [name, part] of Object.entries(parts)) {
    const xml = new TextDecoder().decode(part);
    if (!xml.includes("sheetData")) continue;
    cells += extentOf(xml);
    if (cells > MAX_CELLS) throw tooLarge(MAX_CELLS, "cell");
    const [, address] = FORMULA_WITHOUT_VALUE.exec(xml) ?? [];
    const message = `The formula in ${address} has no value yet. Open the workbook in a spreadsheet, and save it.`;
    if (address) throw new UnreadableFile({ message });
    // The reader would take an error such as #N/A for an empty cell, and the item would get a default.
    const withErrors = xml.replace(ROW_OR_CELL, (tag) => tag.replace(' t="e"', ' t="str"'));
    parts[name] = Buffer.from(applyDigitFormats(withErrors, formats, use));
  }
  return Buffer.from(zipSync(parts, { level: 0 }));
}

/** How many cells the reader would make: it fills the rectangle up to the last row and column with a value. */
function extentOf(xml: string): number {
  let [rows, filledRows, columns] = [0, 0, 0];
  for (const [tag] of xml.matchAll(ROW_OR_CELL)) {
    const [, letters = "", digits] = ADDRESS.exec(tag) ?? [];
    const row = Number(digits) || 0;
    rows = Math.max(rows, row);
    if (letters === "" || tag.endsWith("/>")) continue;
    filledRows = Math.max(filledRows, row);
    columns = Math.max(
      columns,
      [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0),
    );
  }
  if (rows > MAX_LINES) throw tooLarge(MAX_LINES, "line");
  return Math.max(rows, filledRows * columns);
}
