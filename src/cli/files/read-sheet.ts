import { CsvError, type Options, parse } from "csv-parse/sync";
import { countMarks } from "./count-marks.js";
import { tooLarge, UnreadableFile } from "./file-errors.js";

const MAX_ROWS_ABOVE_HEADER = 50;
const MAX_BYTES_TO_HEADER = 256 * 1024;
/** As many as a spreadsheet has. */
const MAX_COLUMNS = 16_384;
const MAX_ROW_BYTES = 1024 * 1024;
const MAX_LINES = 2_000_000;
const MAX_CELLS = 20_000_000;
const DELIMITERS = [",", ";", "\t"];
const LENIENT: Options = {
  bom: true,
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  relax_quotes: true,
  trim: true,
  // Empty cells add nothing to a record's size, so those past the last column are read as one.
  ignore_last_delimiters: MAX_COLUMNS + 1,
  max_record_size: MAX_ROW_BYTES,
};

/** `number` counts from 1, as a spreadsheet does. */
export type Row = { number: number; cells: string[] };
export type RowLimit = { most: number; noun: string };
/** Hands over the rows that are not empty one by one, so that only what is wanted of them stays in memory. */
export type EachRow = (visit: (row: Row) => void) => void;

/** The rows that could be the header, as each separator would cut them. */
export function topRows(bytes: Buffer): (Row & { delimiter: string })[] {
  const top = bytes.subarray(0, MAX_BYTES_TO_HEADER);
  return DELIMITERS.flatMap((delimiter) =>
    parse(top, { ...LENIENT, delimiter, to: MAX_ROWS_ABOVE_HEADER + 1, skip_records_with_error: true }).map(
      (cells, at) => ({ delimiter, number: at + 1, cells: cells.map((cell) => cell.trim()) }),
    ),
  );
}

/** The header is the first row that `isHeader` accepts, and `eachRow` has those below it. */
export function readSheet(
  bytes: Buffer,
  isHeader: (cells: string[]) => boolean,
  limit: RowLimit,
): { header: Row; eachRow: EachRow } | null {
  refuseHugeSheet(bytes);
  const header = topRows(bytes).find(({ cells }) => isHeader(cells));
  if (!header) return null;
  const { delimiter } = header;
  const options = delimiter === "\t" && isUnquoted(bytes) ? { delimiter, quote: false } : { delimiter };
  return { header, eachRow: rowsBelow(header.number, bytes, options, limit) };
}

/** The rows of a file without a header, cut at any separator. */
export function readList(bytes: Buffer, limit: RowLimit): EachRow {
  refuseHugeSheet(bytes);
  return rowsBelow(0, bytes, { delimiter: DELIMITERS }, limit);
}

function refuseHugeSheet(bytes: Buffer): void {
  const countOf = countMarks(bytes);
  if (Math.max(countOf("\n"), countOf("\r")) > MAX_LINES) throw tooLarge(MAX_LINES, "line");
  if (countOf(DELIMITERS.join("")) > MAX_CELLS) throw tooLarge(MAX_CELLS, "cell");
}

/**
 * Reports such as Amazon's never quote, so a name may start with a quotation mark that nothing ends. That is how a
 * file was written if every line has as many tabs as the next.
 */
function isUnquoted(bytes: Buffer): boolean {
  if (!bytes.includes('"')) return false;
  const widths = new Set<number>();
  readRows(bytes, { delimiter: "\t", quote: false }, ({ cells }) => widths.add(cells.length));
  return widths.size === 1;
}

const unquote = (cell: string): string =>
  /^"[^"]*(""[^"]*)*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;

function rowsBelow(above: number, bytes: Buffer, options: Options, { most, noun }: RowLimit): EachRow {
  return (visit) => {
    let seen = 0;
    readRows(bytes, options, (row) => {
      if (options.quote === false) row.cells = row.cells.map(unquote);
      if (row.number <= above || !row.cells.some(Boolean)) return;
      if (++seen > most) throw tooLarge(most, noun);
      visit(row);
    });
  };
}

function readRows(bytes: Buffer, options: Options, visit: (row: Row) => void): void {
  let records = 0;
  const onRecord: Options["on_record"] = (record, { empty_lines: emptyLines }) => {
    const row = { number: ++records + emptyLines, cells: record.map((cell) => cell.trim()) };
    if (record.length > MAX_COLUMNS)
      throw new UnreadableFile({ row: row.number, message: "It has more than 16,384 cells." });
    if (row.cells.some(Boolean)) visit(row);
    return null;
  };
  try {
    parse(bytes, { ...LENIENT, ...options, skip_empty_lines: true, on_record: onRecord });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const message =
      error.code === "CSV_MAX_RECORD_SIZE"
        ? "It is longer than 1 MiB, or a quotation mark opens a cell here and none ends it."
        : "A quotation mark opens a cell here, and none ends it.";
    throw new UnreadableFile({ row: records + Number(error.empty_lines) + 1, message });
  }
}
