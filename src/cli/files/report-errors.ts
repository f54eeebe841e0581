import { printable, printJson } from "../terminal.js";
import { count } from "../words.js";
import { describeError, type FileError } from "./file-errors.js";

const MAX_ERRORS_SHOWN = 50;

export function printErrors(errors: readonly FileError[]): void {
  for (const error of errors) console.error(printable(describeError(error)));
}

/** Exits 1. */
export function refuseFile(errors: readonly FileError[], json: boolean | undefined, advice = ""): void {
  process.exitCode = 1;
  if (json) {
    printJson({ ok: false, errors });
    return;
  }
  printErrors(errors.slice(0, MAX_ERRORS_SHOWN));
  const more = errors.length > MAX_ERRORS_SHOWN ? " --json lists more." : "";
  console.error(`stockgate: The file has ${count(errors.length, "error")}, so nothing was imported.${more}${advice}`);
}
