import { byRow, errorsOf, type FileError, gather } from "../file-errors.js";
import { readBytes } from "../read-file.js";
import { errorAt, type FileUnit, nameOf, type UnitFile } from "./file-unit.js";
import { placeSeats } from "./place-seats.js";
import type { Numbering } from "./places-by-number.js";
import { readPretixPlan } from "./read-pretix.js";
import { readUnitSheet, type UnitSheetFlags } from "./read-unit-sheet.js";

const MAX_MIB = 128;
const JSON_START = /^\s*\{\s*"/;

export type UnitFileFlags = UnitSheetFlags & { numbering?: Numbering };

/** Reads a CSV file, a workbook or a pretix seating plan, and works out each seat's place. */
export async function readUnitFile(file: string, flags: UnitFileFlags): Promise<UnitFile> {
  try {
    const bytes = await readBytes(file, MAX_MIB, flags);
    const isPlan = /\.json$/i.test(file) || JSON_START.test(bytes.toString("utf8", 0, 1000));
    const { units, errors } = isPlan ? readPretixPlan(bytes, flags.sku) : readUnitSheet(bytes, flags);
    if (errors.length > 0) return { units, errors: errors.sort(byRow) };
    if (units.length === 0) return { units, errors: [{ message: "The file has no units." }] };
    const unplaced = placeSeats(units, flags.numbering);
    if (unplaced.length > 0) return { units, errors: unplaced.sort(byRow) };
    // Two nights may have the same seats, but a code in two items would be sold twice.
    for (const repeat of findRepeats(units, isPlan || flags.secret === true)) gather(errors, [repeat]);
    return { units, errors };
  } catch (error) {
    return { units: [], errors: errorsOf(error) };
  }
}

function* findRepeats(units: readonly FileUnit[], acrossItems: boolean): Generator<FileError> {
  const firsts = new Map<string, FileUnit>();
  const earlierThan = (each: FileUnit, ...key: unknown[]): FileUnit | undefined => {
    const text = key.join("\n");
    const first = firsts.get(text);
    if (!first) firsts.set(text, each);
    return first;
  };
  for (const each of units) {
    const { id, section, row, place } = each.unit;
    const sameId = earlierThan(each, acrossItems ? "" : each.sku, id);
    const sameSpot = typeof place === "number" && earlierThan(each, each.sku, section, row, place);
    if (sameSpot) {
      const cause = section ? "" : " If row names repeat from block to block, add a section column.";
      const column = each.seat === undefined ? "place" : "seat";
      yield errorAt(each, column, `${nameOf(sameSpot)} is the same seat of the same row.${cause}`);
    }
    if (sameSpot || !sameId) continue;
    const differs = (["section", "row"] as const).find((field) => sameId.unit[field] !== each.unit[field]);
    const advice = each.where.row ? " Pass --ignore id to have ids made of section, row and seat." : "";
    const cause = differs ? `, in another ${differs}.${advice}` : ".";
    yield errorAt(each, "id", `${nameOf(sameId)} has the same id${cause}`);
  }
}
