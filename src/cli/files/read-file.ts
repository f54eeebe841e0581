import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { codeOf } from "../../ledger/errors.js";
import { UsageError } from "../settings.js";
import type { SheetFlags } from "./columns.js";
import { UnreadableFile } from "./file-errors.js";

const MIB = 1024 * 1024;
const ZIP_START = Buffer.from("PK\x03\x04");
export const ENCODING_ADVICE = "Save the file in UTF-8, or name its encoding, as in --encoding windows-1252.";

/** The file's bytes. With `encoding`, they have been turned into UTF-8, and those of a workbook into CSV. */
export async function readBytes(file: string, maxMiB: number, flags: SheetFlags): Promise<Buffer> {
  const { encoding, sheet } = flags;
  const maxBytes = maxMiB * MIB;
  const bytes = await buffer(createReadStream(file, { end: maxBytes, highWaterMark: MIB })).catch((error: unknown) => {
    throw new UsageError(`Cannot read ${file} (${codeOf(error)}).`);
  });
  if (bytes.length > maxBytes)
    throw new UnreadableFile({ message: `The file is larger than ${maxMiB} MiB. Split it.` });
  if (bytes.subarray(0, ZIP_START.length).equals(ZIP_START))
    return (await import("./read-workbook.js")).workbookToCsv(bytes, maxMiB, flags);
  if (sheet !== undefined) throw new UsageError("--sheet is for an .xlsx workbook, and the file is not one.");
  return encoding === undefined ? bytes : Buffer.from(new TextDecoder(encoding).decode(bytes));
}
