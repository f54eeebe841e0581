import type { Column } from "drizzle-orm";
import { npmVersion } from "drizzle-orm/version";
import { invalidRequest } from "../../../ledger/errors.js";

/** As `peerDependencies` has it. Only npm enforces that, and only unless told not to. */
const RANGE = "0.44.4 to 0.45.x";
const IN_RANGE = /^0\.(?:44\.[4-9]|45\.)/;

export function requireSupportedDrizzle(): void {
  if (!IN_RANGE.test(npmVersion)) throw invalidRequest("drizzle-orm", `must be ${RANGE}, and is ${npmVersion}`);
}

/**
 * A table may come from a second copy of Drizzle, and does not say from which. Drizzle 1 names column types in two
 * words and converts values with codecs, so its ids would go unchecked and its rows come back wrong.
 */
export function requireSupportedColumns(columns: Record<string, Column>, field: string): void {
  if (Object.values(columns).some((column) => column.dataType.includes(" ") || "codec" in column)) {
    throw invalidRequest(field, `must be made by drizzle-orm ${RANGE}, and was made by drizzle-orm 1 or later`);
  }
}
