import { z } from "zod";
import { messageOf } from "../../../ledger/errors.js";
import { MAX_UNITS, name } from "../../../ledger/values.js";
import { oneSpelling } from "../cells.js";
import { countMarks } from "../count-marks.js";
import { gather, tooLarge, UnreadableFile } from "../file-errors.js";
import { ENCODING_ADVICE } from "../read-file.js";
import type { FileUnit, UnitFile } from "./file-unit.js";

/** Room for the most units that a file may have, each with its position. Parsing takes memory for each. */
const MAX_OBJECTS = 1_500_000;
const MAX_VALUES = 5_000_000;
/** On average. No object of a plan has half as many, and each new name of a field takes far more memory than a value. */
const MAX_FIELDS_OF_OBJECT = 30;
const MAX_NAME_BEFORE_NUMBER = 118;

const text = z
  .union([z.string(), z.number()], "must be text")
  .transform((value) => String(value).trim())
  .refine((value) => !value.includes("\ufffd"), `has bytes that are not text. ${ENCODING_ADVICE.slice(0, -1)}`);
const optionalName = text
  .nullish()
  .transform((value) => value || undefined)
  .pipe(name.optional());
const coordinate = z.number("must be a number from -1,000,000,000 to 1,000,000,000").min(-1e9).max(1e9);
const position = z.object({ x: coordinate, y: coordinate }, "must have x and y").nullish();
/** Its entries are checked one by one, since a schema would collect the errors of them all. */
const list = z.custom<unknown[]>(Array.isArray, "must be a list, as in a pretix seating plan");
const objectOf = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> =>
  z.object(shape, "must be an object");

const PLAN = objectOf({ zones: list });
const ZONE = objectOf({ name: optionalName, position, rows: list });
const ROW = objectOf({ row_number: optionalName, position, seats: list });
const SEAT = objectOf({ seat_guid: text.pipe(name), seat_number: optionalName, category: optionalName, position });

/** Sums of fractions leave noise in the last digits. */
const rounded = (value: number): number => Math.round(value * 1000) / 1000;

/** Each category is an item, unless `sku` names one for all, and each zone a section. */
export function readPretixPlan(bytes: Buffer, sku: string | undefined): UnitFile {
  const countOf = countMarks(bytes);
  if (countOf("{[") > MAX_OBJECTS) throw tooLarge(MAX_OBJECTS, "JSON object");
  if (countOf(",") > MAX_VALUES) throw tooLarge(MAX_VALUES, "JSON value");
  if (countOf(":") > MAX_FIELDS_OF_OBJECT * countOf("{") + 10_000)
    throw new UnreadableFile({ message: "Its objects have far more fields than those of a pretix seating plan." });
  const json = Object(parseJson(new TextDecoder().decode(bytes)));
  const { units, errors }: UnitFile = { units: [], errors: [] };

  function check<Schema extends z.ZodType>(schema: Schema, value: unknown, at: string[]): z.output<Schema> | undefined {
    const { data, error } = schema.safeParse(value);
    for (const { path, message } of error?.issues ?? [])
      gather(errors, [{ path: [...at, ...path].join("."), message: `It ${message}.` }]);
    return data;
  }
  function* each<Schema extends z.ZodType>(
    schema: Schema,
    values: readonly unknown[],
    listPath: string,
  ): Generator<[z.output<Schema>, string, number]> {
    for (const [at, value] of values.entries()) {
      const path = `${listPath}[${at}]`;
      const data = check(schema, value, [path]);
      if (data) yield [data, path, at];
    }
  }

  const sectionOf = sectionNamer();
  // pretix's API wraps the plan.
  for (const [zone, zonePath, zoneAt] of each(ZONE, check(PLAN, json.layout ?? json, [])?.zones ?? [], "zones")) {
    const rows = [...each(ROW, zone.rows, `${zonePath}.rows`)];
    const section = sectionOf(
      oneSpelling(zone.name ?? `Zone ${zoneAt + 1}`),
      rows.map(([row]) => row.row_number),
      zoneAt,
    );
    for (const [row, rowPath] of rows) {
      if (units.length + row.seats.length > MAX_UNITS) throw tooLarge(MAX_UNITS, "unit");
      for (const [seat, path] of each(SEAT, row.seats, `${rowPath}.seats`)) {
        const along = (axis: "x" | "y"): number =>
          rounded([zone, row, seat].reduce((sum, level) => sum + (level.position?.[axis] ?? 0), 0));
        const unit: FileUnit["unit"] = {
          id: seat.seat_guid,
          section,
          row: row.row_number ? oneSpelling(row.row_number) : null,
        };
        if (seat.seat_number) unit.label = seat.seat_number;
        if (seat.position) Object.assign(unit, { x: along("x"), y: along("y") });
        const item = sku ?? seat.category;
        if (item) units.push({ sku: item, unit, seat: seat.seat_number ?? "", where: { path } });
        else gather(errors, [{ path, message: "The seat has no category. Give it one, or name one item with --sku." }]);
      }
    }
  }
  return { units, errors };
}

/** Zones of one name are one section, unless that would join two rows. The later zone then has its number added. */
function sectionNamer(): (zone: string, rows: (string | undefined)[], zoneAt: number) => string {
  const taken = new Set<string>();
  return (zone, rows, zoneAt) => {
    const keys = rows.map((row = "") => `${zone}\n${oneSpelling(row)}`);
    const joinsRows = keys.some((key) => taken.has(key));
    for (const key of keys) taken.add(key);
    return joinsRows ? `${zone.slice(0, MAX_NAME_BEFORE_NUMBER)} (${zoneAt + 1})` : zone;
  };
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    // The parser's own message quotes the file.
    const [, at] = /at position (\d+)/.exec(messageOf(error)) ?? [];
    const line = at === undefined ? "" : ` at line ${countMarks(Buffer.from(json.slice(0, Number(at))))("\n") + 1}`;
    const advice = "Download the plan again. If it is not in UTF-8, name its encoding with --encoding.";
    throw new UnreadableFile({ message: `The file is not valid JSON${line}. ${advice}` });
  }
}
