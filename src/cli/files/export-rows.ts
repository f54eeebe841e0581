import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rename, rm, stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { stringify } from "csv-stringify/sync";
import { codeOf } from "../../ledger/errors.js";
import { startProgress } from "../progress.js";
import { printable, withoutControls } from "../terminal.js";
import { count } from "../words.js";
import { guardFormulas } from "./formulas.js";

export type Export<Entry> = {
  noun: string;
  pages: AsyncIterable<Entry[]>;
  columns: string[];
  /** An entry's rows, by column. */
  rowsOf(entry: Entry): object[];
};

const CSV = { record_delimiter: "\r\n", quoted_match: /[\r\n]/ };

/** Streams CSV, or one JSON list, to the file or to standard output. */
export async function exportRows<Entry>(
  { noun, pages, columns, rowsOf }: Export<Entry>,
  file: string | undefined,
  json: boolean,
): Promise<void> {
  const progress = startProgress(`Exporting ${noun}s`);
  const asText = file === undefined && process.stdout.isTTY ? printable : withoutControls;
  const cast = { string: (cell: string): string => guardFormulas(asText(cell)), boolean: String };
  let total = 0;
  async function* chunks(): AsyncGenerator<string> {
    // Excel needs the byte-order mark to read UTF-8. In a pipe it is in the way.
    yield json ? "[" : stringify([columns], { ...CSV, bom: file !== undefined });
    for await (const entries of pages) {
      yield json
        ? entries.map((entry, index) => `${total + index ? "," : ""}\n${printable(JSON.stringify(entry))}`).join("")
        : stringify(entries.flatMap(rowsOf), { ...CSV, cast, columns });
      total += entries.length;
      progress.advanceTo(total);
    }
    if (json) yield "\n]\n";
  }
  try {
    await (file === undefined ? pipeline(chunks, process.stdout, { end: false }) : writeWhole(file, chunks()));
  } catch (error) {
    // The reader has had enough, as `head` does.
    if (codeOf(error) !== "EPIPE") throw error;
  } finally {
    progress.stop();
  }
  if (file !== undefined) console.error(`Wrote ${count(total, noun)} to ${printable(file)}.`);
}

/** An export that fails leaves an earlier file of that name as it was. */
async function writeWhole(file: string, chunks: AsyncIterable<string>): Promise<void> {
  const existing = await stat(file).catch(() => null);
  if (existing && !existing.isFile()) return pipeline(chunks, createWriteStream(file));
  const draft = `${file}.${randomUUID().slice(0, 8)}.part`;
  try {
    await pipeline(chunks, createWriteStream(draft, { mode: existing?.mode }));
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}
