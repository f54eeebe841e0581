import { z } from "zod";
import { messageOf } from "../../../domain/errors.js";
import { MAX_UNITS, name } from "../../../domain/values.js";
import { UnreadableFile } from "../file-errors.js";
import { ENCODING_ADVICE } from "../read-file.js";
import type { FileUnit, UnitFile } from "./file-unit.js";

const text = z
  .union([z.string(), z.number()], "must be text")
  .transform((value) => String(value).trim())
  .refine((value) => !value.includes("\ufffd"), `has bytes that are not text. ${ENCODING_ADVICE.slice(0, -1)}`);
const optionalName = text
  .nullish()
  .transform((value) => value || undefined)
  .pipe(name.optional());
const coordinate = z.number("must be a number");
const position = z.object({ x: coordinate, y: coordinate }, "must have x and y").nullish();
const listOf = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodArray<z.ZodObject<Shape>> =>
  z.array(z.object(shape, "must be an object"), "must be a list, as in a pretix seating plan");

const seats = listOf({ seat_guid: text.pipe(name), seat_number: optionalName, category: optionalName, position });
const rows = listOf({ row_number: optionalName, position, seats });
const plan = z.object({ zones: listOf({ name: optionalName, position, rows }) }, "must be an object");

/** Sums of fractions leave noise in the last digits. */
const rounded = (value: number): number => Math.round(value * 1000) / 1000;

/** Each category is an item, unless `sku` names one for all, and each zone a section. */
export function readPretixPlan(bytes: Buffer, sku: string | undefined): UnitFile {
  const json = Object(parseJson(new TextDecoder().decode(bytes)));
  // pretix's API wraps the plan.
  const { data, error } = plan.safeParse(json.layout ?? json);
  if (error) {
    const errors = error.issues.map(({ path, message }) => ({
      path: z.core.toDotPath(path),
      message: `It ${message}.`,
    }));
    return { units: [], errors };
  }

  const file: UnitFile = { units: [], errors: [] };
  for (const [zoneAt, zone] of data.zones.entries()) {
    const section = zone.name ?? `Zone ${zoneAt + 1}`;
    for (const [rowAt, row] of zone.rows.entries()) {
      for (const [seatAt, seat] of row.seats.entries()) {
        const path = `zones[${zoneAt}].rows[${rowAt}].seats[${seatAt}]`;
        const along = (axis: "x" | "y"): number =>
          rounded([zone, row, seat].reduce((sum, level) => sum + (level.position?.[axis] ?? 0), 0));
        const unit: FileUnit["unit"] = { id: seat.seat_guid, section, row: row.row_number ?? null };
        if (seat.position) Object.assign(unit, { x: along("x"), y: along("y") });
        const item = sku ?? seat.category;
        if (item) file.units.push({ sku: item, unit, seat: seat.seat_number ?? "", where: { path } });
        else file.errors.push({ path, message: "The seat has no category. Give it one, or name one item with --sku." });
      }
    }
  }
  if (file.units.length <= MAX_UNITS) return file;
  throw new UnreadableFile({ message: "The file has more than 500,000 units. Split it." });
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    // The parser's own message quotes the file.
    const [, at] = /at position (\d+)/.exec(messageOf(error)) ?? [];
    const line = at === undefined ? "" : ` at line ${json.slice(0, Number(at)).split("\n").length}`;
    const advice = "Download the plan again. If it is not in UTF-8, name its encoding with --encoding.";
    throw new UnreadableFile({ message: `The file is not valid JSON${line}. ${advice}` });
  }
}
