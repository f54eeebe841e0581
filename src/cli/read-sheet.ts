import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { CsvError, type Options, parse } from "csv-parse/sync";
import { codeOf } from "../domain/errors.js";
import { UsageError } from "./settings.js";

const MAX_BYTES = 32 * 1024 * 1024;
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

/** A fault that keeps the whole file from being read. */
export class UnreadableSheet extends Error {
  constructor(
    message: string,
    readonly row?: number,
  ) {
    super(message);
  }
}

/** The header and the rows below it that are not empty. The header is the first row that `isHeader` accepts. */
export async function readSheet(file: string, isHeader: (cells: string[]) => boolean): Promise<Row[] | null> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES })).catch((error: unknown) => {
    throw new UsageError(`Cannot read ${file} (${codeOf(error)}).`);
  });
  if (bytes.length > MAX_BYTES) throw new UnreadableSheet("The file is larger than 32 MiB. Split it.");

  for (const delimiter of DELIMITERS) {
    const top = parse(bytes, { ...LENIENT, delimiter, to: MAX_ROWS_ABOVE_HEADER + 1, skip_records_with_error: true });
    if (!top.some(isHeader)) continue;
    const rows = parseAll(bytes, delimiter).map((cells, index) => ({ number: index + 1, cells }));
    return rows.slice(rows.findIndex((row) => isHeader(row.cells))).filter((row) => row.cells.some(Boolean));
  }
  return null;
}

function parseAll(bytes: Buffer, delimiter: string): string[][] {
  try {
    return parse(bytes, { ...LENIENT, delimiter }).map((cells) => cells.map((cell) => cell.trim()));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new UnreadableSheet("A quotation mark opens a cell here, and none ends it.", Number(error.records) + 1);
  }
}
