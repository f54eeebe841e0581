import { z } from "zod";
import { invalidRequest, type StockgateError } from "../../ledger/errors.js";
import { fields, flag, MAX_UNITS, name, wholeNumber } from "../../ledger/values.js";
import { type PlanUnit, spotOf } from "./plan.js";
import type { Unit } from "./types.js";

const coordinate = z.number("must be a number");

export const unitInput = fields({
  id: name,
  section: name.nullish(),
  row: name.nullish(),
  place: wholeNumber(0, 10 ** 9).nullish(),
  rank: wholeNumber(0, 10 ** 9).nullish(),
  x: coordinate.nullish(),
  y: coordinate.nullish(),
  accessible: flag.nullish(),
  label: name.nullish(),
});

export type UnitInput = z.output<typeof unitInput>;

/** `firstOrdinal` is the rank of the first that gives none. */
export function toUnits(inputs: readonly UnitInput[], firstOrdinal: number): Unit[] {
  return inputs.map(({ id, section, row, place, rank, x, y, accessible, label }, at) => ({
    id,
    section: section ?? null,
    row: row ?? null,
    place: place ?? null,
    rank: rank ?? firstOrdinal + at,
    x: x ?? null,
    y: y ?? null,
    accessible: accessible ?? false,
    label: label ?? null,
  }));
}

/** What a retry is compared by. A label that is not given is left out, as it is in the digests of earlier releases. */
export function asRequested(inputs: readonly UnitInput[]): object[] {
  return toUnits(inputs, 0).map((unit) => ({ ...unit, label: unit.label ?? undefined }));
}

/** A unit that comes back keeps what its input leaves out, except where it was drawn if it has moved. */
export function asBefore(input: UnitInput, former: Unit | undefined): UnitInput {
  if (!former) return input;
  const spot = {
    section: input.section ?? former.section,
    row: input.row ?? former.row,
    place: input.place ?? former.place,
  };
  const { x, y } = spotOf(spot) === spotOf(former) ? former : input;
  const [rank, accessible] = [input.rank ?? former.rank, input.accessible ?? former.accessible];
  return {
    id: input.id,
    ...spot,
    rank,
    x: input.x ?? x,
    y: input.y ?? y,
    accessible,
    label: input.label ?? former.label,
  };
}

/** Names the first new unit that has another's id or spot. The message shows no id, which may be a secret. */
export function clashIn(
  field: string,
  added: readonly Unit[],
  existing: readonly PlanUnit[] = [],
): StockgateError | null {
  if (added.length + existing.length > MAX_UNITS)
    return invalidRequest(field, "would give the item over 500,000 units");
  const ids = new Set(existing.map(({ id }) => id));
  const spots = new Set(added.some(({ place }) => place !== null) ? existing.map(spotOf) : []);
  for (const [at, unit] of added.entries()) {
    const spot = spotOf(unit);
    if (ids.has(unit.id)) return invalidRequest(`${field}[${at}].id`, "is that of another unit of the item");
    if (spot !== null && spots.has(spot))
      return invalidRequest(`${field}[${at}].place`, "is that of another seat in its row");
    ids.add(unit.id);
    spots.add(spot);
  }
  return null;
}
