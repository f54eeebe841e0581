import { hash } from "node:crypto";
import { invalidRequest, type StockgateError } from "../../ledger/errors.js";
import type { Rows } from "../../ledger/rows.js";
import type { UnitInput } from "./new-units.js";
import { CODES, REMOVED_CODES } from "./tables.js";

/** What stands for a secret code in the table of all items' codes, which outlasts the items. */
export const digestOf = (code: string): string => hash("sha256", code).slice(0, 32);

export function codeTaken(field: string, at: number): StockgateError {
  const advice = "Leave it out, or remove it from that item first if it is unsold";
  return invalidRequest(`${field}[${at}].id`, `is a code that another item has, or has sold. ${advice}`);
}

export function wantCodes(rows: Rows, codes: readonly string[]): void {
  for (const code of codes) rows.want(CODES, { digest: digestOf(code) });
}

function holderOf(rows: Rows, digest: string): number | undefined {
  const row = rows.find(CODES, { digest });
  return row?.removed ? undefined : row?.itemId;
}

/** A unit that is not secret and has no place may be another item's code, which it would then show to anybody. */
export const mayBeCode = ({ place }: { place?: number | null | undefined }): boolean => typeof place !== "number";

export function exposedCodeIn(rows: Rows, added: readonly UnitInput[]): StockgateError | null {
  const taken = added.findIndex((unit) => mayBeCode(unit) && holderOf(rows, digestOf(unit.id)) !== undefined);
  return taken === -1 ? null : codeTaken("add", taken);
}

/** Records which codes an item gains and gives up, unless another has one of the new ones. */
export function moveCodes(
  rows: Rows,
  itemId: number,
  added: readonly { id: string }[],
  removed: readonly string[],
): StockgateError | null {
  const gained = added.map(({ id }) => digestOf(id));
  const taken = gained.findIndex((digest) => (holderOf(rows, digest) ?? itemId) !== itemId);
  if (taken !== -1) return codeTaken("add", taken);

  for (const digest of removed.map(digestOf)) {
    const row = rows.find(CODES, { digest });
    if (row?.itemId === itemId) rows.update(CODES, row, { removed: true });
  }
  for (const digest of gained) {
    const row = rows.find(CODES, { digest });
    if (row && rows.asRead(CODES, row)?.removed) rows.remove(REMOVED_CODES, row);
    else if (row) rows.remove(CODES, row);
    rows.insert(CODES, { digest, itemId, removed: false });
  }
  return null;
}
