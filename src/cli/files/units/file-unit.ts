import type { UnitInput } from "../../../features/seats/new-units.js";
import type { FileError, Where } from "../file-errors.js";

/** A unit as a file has it. `seat` is the number that is printed on it, from which its place may follow. */
export type FileUnit = { sku: string; unit: UnitInput; seat?: string | undefined; where: Where };

export type UnitFile = { units: FileUnit[]; errors: FileError[] };

export const nameOf = ({ where }: FileUnit): string => where.path ?? `Row ${where.row}`;

export const errorAt = ({ where }: FileUnit, column: string | undefined, message: string): FileError => ({
  row: where.row,
  path: where.path,
  column,
  message,
});
