import { unitInput } from "../../../features/seats/new-units.js";
import { groupBy } from "../../../ledger/group-by.js";
import type { FileError } from "../file-errors.js";
import { errorAt, type FileUnit, nameOf } from "./file-unit.js";
import { doubtAbout, type Numbering, parseSeatNumber, placesByNumber, type SeatNumber } from "./places-by-number.js";
import { alongRow, doublesBack, median, type Point, placesAlong, stepsOf } from "./places-by-position.js";

type Drawn = Point & { seat: FileUnit };

const hasPlace = ({ unit }: FileUnit): boolean => typeof unit.place === "number";
const hasPosition = ({ unit }: FileUnit): boolean => typeof unit.x === "number" && typeof unit.y === "number";
const positionOf = ({ unit }: FileUnit): string => `${unit.x} ${unit.y}`;
const numberOf = ({ seat, unit }: FileUnit): string => seat ?? String(unit.place ?? "");

/** Gives each seat its `place`, by which the gateway knows who sits next to whom. */
export function placeSeats(units: readonly FileUnit[], numbering: Numbering | undefined): FileError[] {
  const seats = units.filter((each) => each.unit.row || each.seat !== undefined || hasPlace(each));
  const errors: FileError[][] = [];
  for (const section of groupBy(seats, ({ unit }) => unit.section).values()) {
    const drawn: (readonly Drawn[])[] = [];
    for (const row of rowsOf(section)) {
      if (row.some((each) => hasPlace(each) && (each.seat !== undefined || hasPosition(each)))) {
        const message = "It is empty or no number, though other seats of this row have a place.";
        errors.push(row.filter((each) => !hasPlace(each)).map((each) => errorAt(each, "place", message)));
      } else if (!numbering && isDrawn(row)) {
        drawn.push(alongRow(row.map((seat) => ({ x: seat.unit.x as number, y: seat.unit.y as number, seat }))));
      } else if (!numbering && isDrawn(row.filter(hasPosition))) {
        const message = "The seat lacks x or y, though other seats of this row have them.";
        errors.push(row.filter((each) => !hasPosition(each)).map((each) => errorAt(each, "x", message)));
      } else {
        errors.push(placeByNumber(row, numbering));
      }
    }
    const usualStep = median(drawn.flatMap(stepsOf));
    for (const row of drawn) errors.push(placeByPosition(row, usualStep));
  }
  return errors.flat();
}

/** Items share a row, as price bands do, unless they have the same seats, as two nights in one hall do. */
function rowsOf(section: readonly FileUnit[]): FileUnit[][] {
  return [...groupBy(section, ({ unit }) => unit.row).values()].flatMap((row) => {
    const distinct = new Set(row.map((seat) => (hasPosition(seat) ? positionOf(seat) : numberOf(seat))));
    return distinct.size === row.length ? [row] : [...groupBy(row, ({ sku }) => sku).values()];
  });
}

/** A generated plan may put every seat at 0, 0. */
function isDrawn(row: readonly FileUnit[]): boolean {
  return row.every(hasPosition) && (row.length === 1 || new Set(row.map(positionOf)).size > 1);
}

function placeByPosition(row: readonly Drawn[], usualStep: number): FileError[] {
  const places = placesAlong(row, usualStep);
  for (const [at, { seat }] of row.entries()) seat.unit.place = places[at] as number;
  const stacked = [...groupBy(row, ({ seat }) => positionOf(seat)).values()].flatMap(([first, ...later]) =>
    later.map(({ seat }) => errorAt(seat, "x", `${nameOf((first as Drawn).seat)} is at the same position.`)),
  );
  if (stacked.length > 0 || !doublesBack(row, places)) return stacked;
  const message =
    "The seats of this row form no line, so their neighbours are unknown. Give each bench or side a row of its own, " +
    "list the seats in their order round the table, or pass --numbering to go by their numbers.";
  return [errorAt((row[0] as Drawn).seat, "x", message)];
}

function placeByNumber(row: readonly FileUnit[], numbering: Numbering | undefined): FileError[] {
  const columnOf = ({ seat }: FileUnit): string => (seat === undefined ? "place" : "seat");
  const numbers = row.map((seat) => parseSeatNumber(numberOf(seat), seat.seat === undefined ? null : seat.unit.row));
  const unclear = row.filter((_, at) => !numbers[at]);
  if (unclear.length > 0) {
    const message =
      "The seat has no number such as 12 or 12a, so its neighbours are unknown. Give a place, or x and y.";
    return unclear.map((seat) => errorAt(seat, columnOf(seat), message));
  }
  const [first] = row as [FileUnit];
  const doubt = numbering ? null : doubtAbout(numbers as SeatNumber[]);
  if (doubt) return [errorAt(first, columnOf(first), doubt)];
  const places = placesByNumber(numbers as SeatNumber[], numbering ?? "consecutive");
  if (!places.every((place) => unitInput.shape.place.safeParse(place).success))
    return [errorAt(first, columnOf(first), "The numbers of this row are too high. Give each seat a place as well.")];
  for (const [at, { unit }] of row.entries()) unit.place = places[at] as number;
  return [];
}
