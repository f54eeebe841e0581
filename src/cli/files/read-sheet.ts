import { CsvError, type Options, parse } from "csv-parse/sync";
import { countMarks } from "./count-marks.js";
import { tooLarge, UnreadableFile } from "./file-errors.js";

const MAX_ROWS_ABOVE_HEADER = 50;
const MAX_BYTES_TO_HEADER = 256 * 1024;
/** As many as a spreadsheet has. */
const MAX_COLUMNS = 16_384;
const MAX_ROW_BYTES = 1024 * 1024;
export const MAX_LINES = 2_000_000;
export const MAX_CELLS = 20_000_000;
const DELIMITERS = [",", ";", "\t", "|"];
/** The end of a Markdown code block, or the rule under the titles of a Markdown table. */
const MARKUP = /^(`{3,}|(:?-+:?\|)+:?-+:?)$/;
const QUOTE_IN_LIST =
  "A quotation mark opens this line and does not end it. If the file has columns, pass --column id=1.";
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
  const isMarkup = ({ cells }: Row): boolean =>
    (delimiter === "|" || cells[0]?.[0] === "`") && MARKUP.test(cells.filter(Boolean).join("|"));
  const eachRow = rowsBelow(header.number, bytes, options, limit);
  return { header, eachRow: (visit) => eachRow((row) => isMarkup(row) || visit(row)) };
}

/** The rows of a file without a header, cut at the separator that its first row has most of. All must be as long. */
export function readColumns(bytes: Buffer, limit: RowLimit): EachRow {
  refuseHugeSheet(bytes);
  const [first] = topRows(bytes)
    .filter(({ cells }) => cells.some(Boolean))
    .sort((a, b) => a.number - b.number || b.cells.length - a.cells.length);
  const eachRow = rowsBelow(0, bytes, { delimiter: first?.delimiter ?? "," }, limit);
  const message = "It has not as many cells as the first row. Put a cell that holds a separator in quotation marks.";
  return (visit) =>
    eachRow((row) => {
      if (row.cells.length !== first?.cells.length) throw new UnreadableFile({ row: row.number, message });
      visit(row);
    });
}

/** The lines of a plain list. Each is one cell, apart from the empty ones that a spreadsheet puts around it. */
export function readList(bytes: Buffer, limit: RowLimit): EachRow {
  refuseHugeSheet(bytes);
  // U+FFFF is no character, so nothing is cut.
  const eachLine = rowsBelow(0, bytes, { delimiter: "\uffff", quote: null }, limit);
  return (visit) =>
    eachLine(({ number, cells: parts }) => {
      const line = parts.join("\uffff");
      const start = line.search(/[^,;]/);
      if (start === -1) return;
      let end = line.length;
      while (",;".includes(line.charAt(end - 1))) end -= 1;
      const cell = line.slice(start, end).trim();
      const text = unquote(cell);
      if (cell[0] === '"' && text === cell) throw new UnreadableFile({ row: number, message: QUOTE_IN_LIST });
      const empty = (length: number): string[] => Array(Math.min(length, MAX_COLUMNS)).fill("");
      if (text !== "") visit({ number, cells: [...empty(start), text, ...empty(line.length - end)] });
    });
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
