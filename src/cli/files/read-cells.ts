import type { z } from "zod";
import { UnclearCell } from "./cells.js";
import { type Column, quote, type SheetKind } from "./columns.js";
import type { FileError } from "./file-errors.js";
import { ENCODING_ADVICE } from "./read-file.js";
import type { Row } from "./read-sheet.js";

/** A row's values by field, and the first thing that is wrong with each of its cells. */
export class RowValues<Field extends string> {
  readonly values: Partial<Record<Field, unknown>> = {};
  readonly errors: FileError[] = [];

  constructor(
    private readonly row: Row,
    columns: readonly Column<Field>[],
    { readers, isSecret }: Pick<SheetKind<Field>, "readers" | "isSecret">,
  ) {
    const { cells } = row;
    const firstUntitled = cells.findIndex((text, index) => text !== "" && !columns[index]);
    for (const [index, text] of cells.entries()) {
      const column = columns[index];
      if (text === "" || column === "ignored" || (!column && index > firstUntitled)) continue;
      // An id may be a code even where nobody has said so.
      const shown = isSecret || column === "id" || (!column && "id" in readers) ? "The cell" : quote(text);
      if (!column) {
        this.report(`${index + 1}`, `${shown} is under no title. Does a cell before it hold an unquoted separator?`);
      } else if (text.includes("\ufffd")) {
        this.report(column, `${shown} has bytes that are not text. ${ENCODING_ADVICE}`);
      } else {
        try {
          this.values[column] = readers[column](text);
        } catch (error) {
          if (!(error instanceof UnclearCell)) throw error;
          // The advice on a number may repeat its digits.
          this.report(column, `${shown} ${isSecret && column !== "id" ? "cannot be read" : error.message}.`);
        }
      }
    }
    // One empty cell too many is harmless, unless the row could also be read as having a number like 1,500.
    if (this.errors.length > 0 || cells.length <= columns.length) return;
    const split = cells.findIndex((text, index) => /^\d{1,3},\d{3}$/.test(`${text},${cells[index + 1]}`));
    if (split === -1) return;
    const [column, number] = [columns[split], isSecret ? "this" : quote(cells.slice(split, split + 2).join())];
    const message = `The row has more cells than the header. Is ${number} one number?`;
    this.report(column && column !== "ignored" ? column : `${split + 1}`, message);
  }

  report(column: string, message: string): void {
    if (!this.errors.some((error) => error.column === column))
      this.errors.push({ row: this.row.number, column, message });
  }

  /** The input, if it keeps the library's rules and the row has no other fault. */
  check<Schema extends z.ZodType>(schema: Schema, input: object): z.output<Schema> | null {
    const result = schema.safeParse(input);
    for (const { path, message } of result.error?.issues ?? []) {
      const field = path[0] as string;
      this.report(field, Object(input)[field] === undefined ? "It is empty." : `It ${message}.`);
    }
    return result.success && this.errors.length === 0 ? result.data : null;
  }
}
