import { CsvError, type Options, parse } from "csv-parse/sync";
import { UnreadableFile } from "./file-errors.js";

const MAX_ROWS_ABOVE_HEADER = 50;
const DELIMITERS = [",", ";", "\t"];
const LENIENT: Options = {
  bom: true,
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  relax_quotes: true,
  trim: true,
};

/** `number` counts from 1, as a spreadsheet does. */
export type Row = { number: number; cells: string[] };
export type RowLimit = { most: number; noun: string };

/** The rows that could be the header, as each separator would cut them. */
export function topRows(bytes: Buffer): { delimiter: string; cells: string[] }[] {
  return DELIMITERS.flatMap((delimiter) =>
    parse(bytes, { ...LENIENT, delimiter, to: MAX_ROWS_ABOVE_HEADER + 1, skip_records_with_error: true }).map(
      (cells) => ({ delimiter, cells }),
    ),
  );
}

/** The header and the rows below it that are not empty. The header is the first row that `isHeader` accepts. */
export function readSheet(bytes: Buffer, isHeader: (cells: string[]) => boolean, limit: RowLimit): Row[] | null {
  const { delimiter } = topRows(bytes).find(({ cells }) => isHeader(cells)) ?? {};
  if (delimiter === undefined) return null;
  const rows = (delimiter === "\t" && unquotedRows(bytes, limit)) || readRows(bytes, { delimiter }, limit);
  return within(limit, rows.slice(rows.findIndex((row) => isHeader(row.cells))), 1);
}

/** The rows of a file without a header, cut at any separator. */
export function readList(bytes: Buffer, limit: RowLimit): Row[] {
  return within(limit, readRows(bytes, { delimiter: DELIMITERS }, limit), 0);
}

/**
 * Reports such as Amazon's never quote, so a name may start with a quotation mark that nothing ends. That is how a
 * file was written if every line has as many tabs as the next. Null for any other.
 */
function unquotedRows(bytes: Buffer, limit: RowLimit): Row[] | null {
  const rows = readRows(bytes, { delimiter: "\t", quote: false }, limit);
  if (rows.some(({ cells }) => cells.length !== rows[0]?.cells.length)) return null;
  const unquote = (cell: string): string =>
    /^"[^"]*(""[^"]*)*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;
  return rows.map(({ number, cells }) => ({ number, cells: cells.map(unquote) })).filter(hasText);
}

const hasText = ({ cells }: Row): boolean => cells.some(Boolean);

function within({ most, noun }: RowLimit, rows: Row[], spare: number): Row[] {
  if (rows.length <= most + spare) return rows;
  throw new UnreadableFile({ message: `The file has more than ${most.toLocaleString("en-US")} ${noun}s. Split it.` });
}

function readRows(bytes: Buffer, options: Options, limit: RowLimit): Row[] {
  const rows: Row[] = [];
  let number = 0;
  const keep = (cells: string[]): null => {
    const row = { number: ++number, cells: cells.map((cell) => cell.trim()) };
    if (hasText(row)) rows.push(row);
    within(limit, rows, MAX_ROWS_ABOVE_HEADER + 1);
    return null;
  };
  try {
    parse(bytes, { ...LENIENT, ...options, on_record: keep });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new UnreadableFile({ row: number + 1, message: "A quotation mark opens a cell here, and none ends it." });
  }
  return rows;
}
