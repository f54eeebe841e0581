import { invalidRequest, StockgateError } from "./errors.js";
import { toJson } from "./json.js";

const MAX_DATA_BYTES = 65_536;
/** So many bytes of data count as one claim, which keeps a round's data well within one statement. */
const BYTES_PER_CLAIM = 2048;

/** The writer that a command names. Its data stays text, so that each run of the writer gets a copy of its own. */
export type WriteRequest = { name: string; json: string };

/** What the writers of one round have to write, in the order of its calls. `subject` is what the call has changed. */
export type WriterWork = readonly (WriteRequest & { subject: { id: string } })[];

export function toWriteRequest(name: string, data: unknown): WriteRequest {
  const json = toJson(data ?? null, MAX_DATA_BYTES);
  if (json === null) throw invalidRequest("data", "must be plain JSON values, at most 64 KiB as JSON");
  return { name, json };
}

export function weightOf(write: WriteRequest | undefined): number {
  return write ? Math.floor(write.json.length / BYTES_PER_CLAIM) : 0;
}

/** A writer has thrown `error`, or has been cut off with it. The caller at fault gets that error itself. */
export class WriterFailure extends StockgateError {
  constructor(
    readonly error: unknown,
    readonly timedOut: boolean,
  ) {
    super("internal", "A writer failed.");
  }
}
