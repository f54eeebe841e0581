import { type FileError, UnreadableFile } from "../file-errors.js";
import type { Row } from "../read-sheet.js";

const TITLE = /^(sku|id|([\p{L}\d]+[ _])*(code|key|voucher)s?):?$/iu;
const TOTAL = /^(grand |sub-?)?totals?(:.*| \d+)?$/i;
const MAX_ERRORS = 100;

/**
 * Any text can be an id, so a title or a sum among the units would be sold as one. Files that were joined repeat
 * their titles. `header` is null for a plain list. No message quotes a row, which may be a code after all.
 */
export function refuseStrayRows(rows: readonly Row[], header: Row | null): void {
  const textOf = ({ cells }: Row): string => cells.filter(Boolean).join("\n").toLowerCase();
  const titles = header && textOf(header);
  const errors = rows.flatMap((row): FileError[] => {
    const first = row.cells.find(Boolean) ?? "";
    const refuse = (what: string, advice = ""): FileError[] => [
      { row: row.number, message: `This looks like ${what}, which would be sold as a unit. Remove it${advice}.` },
    ];
    if (TOTAL.test(first)) return refuse("a total");
    if (header ? textOf(row) !== titles : !TITLE.test(first)) return [];
    return refuse("a title", !header && row === rows[0] ? ", or leave out --no-header" : "");
  });
  if (errors.length > 0) throw new UnreadableFile(...errors.slice(0, MAX_ERRORS));
}
