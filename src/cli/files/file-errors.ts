import { count } from "../words.js";

const MAX_ERRORS = 1000;

/** A row of a sheet, counted from 1 as a spreadsheet does, or a path into a JSON file. Neither for the whole file. */
export type Where = { row?: number | undefined; path?: string | undefined };
export type FileError = Where & { column?: string | undefined; message: string };

/** Faults that keep the whole file from being read, so that no row can be skipped to get past them. */
export class UnreadableFile extends Error {
  readonly errors: FileError[];

  constructor(...errors: FileError[]) {
    super(errors[0]?.message);
    this.errors = errors;
  }
}

export const tooLarge = (most: number, noun: string): UnreadableFile =>
  new UnreadableFile({ message: `The file has more than ${count(most, noun)}. Split it.` });

export class TooManyErrors extends UnreadableFile {}

/** Adds to the errors of a file, and ends its check once nobody would read any more. */
export function gather(errors: FileError[], more: readonly FileError[]): void {
  errors.push(...more);
  if (errors.length < MAX_ERRORS) return;
  throw new TooManyErrors(...errors, { message: "The rest of the file was not checked." });
}

/** For `catch`. */
export function errorsOf(error: unknown): FileError[] {
  if (error instanceof UnreadableFile) return error.errors;
  throw error;
}

export function describeError({ row, path, column, message }: FileError): string {
  if (row !== undefined) return `Row ${row}${column === undefined ? "" : `, column ${column}`}: ${message}`;
  return path === undefined ? message : `${path}: ${message}`;
}

export const byRow = (a: FileError, b: FileError): number => (a.row ?? Number.MAX_VALUE) - (b.row ?? Number.MAX_VALUE);
