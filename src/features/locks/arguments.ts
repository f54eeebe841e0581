import { invalidRequest } from "../../ledger/errors.js";
import { parse } from "../../ledger/parse.js";
import { type LockOptions, lockOptions } from "./lock-options.js";

export function requireCallback(callback: unknown): void {
  if (typeof callback !== "function") throw invalidRequest("callback", "must be a function");
}

export function parseOptions(options: unknown): LockOptions {
  return options == null ? {} : parse(lockOptions, options, "options");
}

/** Takes one value or a list of them, and gives each to `check` with the name that an error would call it by. */
export function oneOrMany<Value>(
  given: unknown,
  { field, most }: { field: string; most: number },
  check: (value: unknown, field: string) => Value,
): Value[] {
  if (!Array.isArray(given)) return [check(given, field)];
  if (given.length === 0 || given.length > most) throw invalidRequest(field, `must list 1 to ${most} entries`);
  return Array.from(given, (value, index) => check(value, `${field}[${index}]`));
}
