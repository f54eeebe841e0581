import type { RefusalOf } from "../../ledger/refusals.js";
export type CannotSeat = RefusalOf<"units_taken" | "unknown_unit" | "not_together">;

export function unitsRefusal<Code extends "units_taken" | "unknown_unit">(
  code: Code,
  sku: string,
  units: string[],
): RefusalOf<Code> {
  const message =
    code === "units_taken" ? `Some of these units of "${sku}" are taken.` : `"${sku}" lacks some of these units.`;
  return { ok: false, code, message, sku, units } as RefusalOf<Code>;
}

export function notTogether(sku: string, largest: number): RefusalOf<"not_together"> {
  return {
    ok: false,
    code: "not_together",
    message: `"${sku}" has no more than ${largest} as they were asked for.`,
    sku,
    largest,
  };
}

/** A seat or a code. */
export type Unit = {
  id: string;
  section: string | null;
  row: string | null;
  /** Seats are together when their places in one row run without a gap. */
  place: number | null;
  /** The lower, the better. */
  rank: number;
  x: number | null;
  y: number | null;
  accessible: boolean;
  /** What is printed on the seat, such as "12a". */
  label: string | null;
};

/** `ordinal` is its place in the order given. A stored unit never changes, so a gateway may remember it. */
export type StoredUnit = Unit & { itemId: number; ordinal: number };

/** What changes of an item's units, as bitmaps by ordinal in base64. Guarded by all the item's shards. */
export type UnitStates = { itemId: number; free: string; removed: string };

/** `version` changes when units are added or removed. A secret item's plan shows no units. */
export type UnitPlan = { units: Unit[]; version: string };

/** `free` is a base64 bitmap in the order of the plan that has this `version`, lowest bit first. */
export type Availability = { free: string; version: string };

/** What one line of an order asks of an item's units. */
export type Wish = {
  quantity: number;
  /** These or none. */
  units: readonly string[] | null;
  together: boolean;
  sections: readonly string[] | null;
  accessible: boolean;
};

declare module "../../ledger/refusals.js" {
  interface Refusals {
    units_taken: { sku: string; units: string[] };
    unknown_unit: { sku: string; units: string[] };
    not_together: { sku: string; largest: number };
  }
}
