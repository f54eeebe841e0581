import { likenessOf } from "../../../features/items/likeness.js";
import { unitInput } from "../../../features/seats/new-units.js";
import { groupBy } from "../../../ledger/group-by.js";
import { MAX_UNITS, name as nameRule } from "../../../ledger/values.js";
import { UsageError } from "../../settings.js";
import { decimal, flag, name, narrow, oneSpelling, wholeNumber } from "../cells.js";
import { namedColumns, readTable, type SheetFlags, type SheetKind, type Table } from "../columns.js";
import { type FileError, gather } from "../file-errors.js";
import { RowValues } from "../read-cells.js";
import { readColumns, readList } from "../read-sheet.js";
import { errorAt, type FileUnit, type UnitFile } from "./file-unit.js";
import { findNotes, strayRowCheck } from "./stray-rows.js";

export type UnitSheetFlags = SheetFlags & { sku?: string; secret?: boolean; allowSimilar?: boolean };

const LIMIT = { most: MAX_UNITS, noun: "unit" };
const label = (text: string): string => name(oneSpelling(text));

/** A spreadsheet may give a number decimals, or an exponent. */
function seatNumber(cell: string): string {
  const text = narrow(cell).replace(/^(\d+)[.,]0{1,2}$/, "$1");
  return label(/^\d([.,]\d+)?E\+0\d$/i.test(text) ? String(wholeNumber(text)) : text);
}

const READERS = {
  sku: name,
  id: name,
  section: label,
  row: seatNumber,
  seat: seatNumber,
  place: (text: string): number | string => (/^\d+ ?[a-z]+$/i.test(text) ? text : wholeNumber(text)),
  rank: wholeNumber,
  x: decimal,
  y: decimal,
  accessible: flag,
  label,
};
type Field = keyof typeof READERS;

const unitRow = unitInput.extend({ sku: nameRule, seat: nameRule.optional() });

function kindFor({ sku, secret }: UnitSheetFlags): SheetKind<Field> {
  const named: Field[] = secret ? ["id"] : ["id", "seat", "place"];
  return {
    readers: READERS,
    required: sku === undefined ? [["sku"], named] : [named],
    aliases: { code: "id", seatNumber: "seat" },
    passedOver: ["free"],
    limit: LIMIT,
    isSecret: secret,
    adviceOn: (missing) =>
      (missing.includes("sku") ? " --sku names the item for a file with no such column." : "") +
      (missing.includes("id") ? " --no-header reads a plain list of ids." : ""),
  };
}

export function readUnitSheet(bytes: Buffer, flags: UnitSheetFlags): UnitFile {
  const kind = kindFor(flags);
  const { header, columns, eachRow } =
    flags.header === false ? untitled(bytes, kind, flags) : readTable(bytes, kind, flags);
  if (flags.sku !== undefined && columns.includes("sku"))
    throw new UsageError("The file has a sku column. Leave out --sku, or pass --ignore sku as well.");
  const errors: FileError[] = [];
  const units: FileUnit[] = [];
  const checkForStray = strayRowCheck(header);
  eachRow((row) => {
    const stray = checkForStray(row);
    if (stray) return gather(errors, [stray]);
    const cells = new RowValues(row, columns, kind);
    const { seat: printed, ...values } = cells.values;
    let seat = printed as string | undefined;
    if (typeof values.place === "string" && seat === undefined) [seat, values.place] = [values.place, undefined];
    if (!columns.includes("id")) {
      const number = seat ?? values.place;
      if (number === undefined) cells.report(columns.includes("seat") ? "seat" : "place", "It is empty.");
      values.id = [values.section, values.row, number ?? "?"].filter((part) => part !== undefined).join("-");
    }
    const checked = cells.check(unitRow, { sku: flags.sku, ...values, seat });
    // A made-up id only repeats the faults of its parts.
    const blamesParts = !columns.includes("id") && cells.errors.length > 1;
    gather(
      errors,
      cells.errors.filter(({ column }) => !blamesParts || column !== "id"),
    );
    if (!checked) return;
    const { sku, seat: _seat, ...unit } = checked;
    if (seat !== undefined) unit.label ??= seat;
    units.push({ sku, unit, seat, where: { row: row.number } });
  });
  if (flags.secret) return { units, errors: errors.concat(findBlanks(units), findNotes(units)) };
  const misspelled = flags.allowSimilar ? [] : [...findMisspellings(units), ...findSplitRows(units)];
  return { units, errors: errors.concat(findBlanks(units), misspelled) };
}

/** `--column` then takes numbers for titles. Without it, each line is an id. */
function untitled(
  bytes: Buffer,
  kind: SheetKind<Field>,
  flags: SheetFlags,
): Omit<Table<Field>, "header"> & { header: null } {
  const named = namedColumns(kind, flags);
  if (named.size === 0) return { header: null, columns: ["id"], eachRow: readList(bytes, LIMIT) };
  const numbers = [...named.values()];
  if (!numbers.every((number) => /^[1-9]\d*$/.test(number)))
    throw new UsageError("With --no-header, --column takes a column's number, as in --column id=1.");
  const eachRow = readColumns(bytes, LIMIT);
  return {
    header: null,
    columns: [...named.keys()],
    eachRow: (visit) =>
      eachRow((row) => visit({ ...row, cells: numbers.map((at) => row.cells[Number(at) - 1] ?? "") })),
  };
}

const spelledTwice = (text: string | null | undefined, first: string | null | undefined): string =>
  `"${text}" is "${first}" in an earlier row${text?.normalize() === first?.normalize() ? ", with its accent encoded in another way" : ""}. ` +
  "Spell them alike, or pass --allow-similar if they are two.";

/** "Stalls" or "stalls." beside "stalls" would quietly become a second item, or a second section. */
function findMisspellings(units: readonly FileUnit[]): FileError[] {
  return (["sku", "section"] as const).flatMap((field) => {
    const spellings = groupBy(units, (each) => (field === "sku" ? each.sku : (each.unit.section ?? "")));
    const alike = groupBy(spellings, ([text]) => likenessOf(text));
    return [...alike.values()].flatMap(([first, ...others]) =>
      others.map(([text, [unit]]) => errorAt(unit as FileUnit, field, spelledTwice(text, first?.[0]))),
    );
  });
}

/** Row "a" beside row "A" would part neighbours. If they share a seat number, they really are two rows. */
function findSplitRows(units: readonly FileUnit[]): FileError[] {
  const seats = units.filter(({ unit }) => unit.row);
  const alike = groupBy(seats, ({ sku, unit }) => [sku, unit.section, likenessOf(unit.row ?? "")].join("\n"));
  return [...alike.values()].flatMap((row) => {
    const [first, ...others] = groupBy(row, ({ unit }) => unit.row);
    if (others.length === 0 || new Set(row.map(({ seat, unit }) => seat ?? unit.place)).size < row.length) return [];
    return others.map(([text, [unit]]) => errorAt(unit as FileUnit, "row", spelledTwice(text, first?.[0])));
  });
}

/** Merged cells are saved as one value and blanks below it, which would put those seats in a row of their own. */
function findBlanks(units: readonly FileUnit[]): FileError[] {
  const seats = units.filter(({ unit, seat }) => (seat ?? unit.place) !== undefined);
  return [...groupBy(seats, ({ sku }) => sku).values()].flatMap((ofItem) =>
    (["section", "row"] as const).flatMap((field) => {
      const blank = ofItem.filter(({ unit }) => unit[field] === undefined);
      const message = `It is empty, though other seats have a ${field}. If cells were merged, fill in each row.`;
      return blank.length === ofItem.length ? [] : blank.map((seat) => errorAt(seat, field, message));
    }),
  );
}
