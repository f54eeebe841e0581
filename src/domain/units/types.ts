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
