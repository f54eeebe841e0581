import { invalidRequest, type StockgateError } from "../errors.js";
import type { UnitInput } from "../inputs.js";
import { MAX_UNITS } from "../values.js";
import { type PlanUnit, spotOf } from "./plan.js";
import type { Unit } from "./types.js";

/** `firstOrdinal` is the rank of the first that gives none. */
export function toUnits(inputs: readonly UnitInput[], firstOrdinal: number): Unit[] {
  return inputs.map(({ id, section, row, place, rank, x, y, accessible }, at) => ({
    id,
    section: section ?? null,
    row: row ?? null,
    place: place ?? null,
    rank: rank ?? firstOrdinal + at,
    x: x ?? null,
    y: y ?? null,
    accessible: accessible ?? false,
  }));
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
