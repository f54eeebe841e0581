import { groupBy } from "../../ledger/group-by.js";
import { Bitmap } from "./bitmap.js";
import type { Unit } from "./types.js";

export type PlanUnit = Omit<Unit, "x" | "y" | "label">;

/** Seats of one row whose places have no gap, in order of place. */
export type Strip = { ordinals: number[]; section: string | null; lowestRank: number };

type Row = Pick<Unit, "section" | "row">;

const rowText = ({ section, row }: Row): string => `${section ?? ""}\n${row ?? ""}`;

/** Two seats cannot share one. Null for a unit with no place. */
export function spotOf(unit: Row & Pick<Unit, "place">): string | null {
  return unit.place === null ? null : `${rowText(unit)}\n${unit.place}`;
}

/**
 * An item's units by ordinal, arranged for choosing. It knows nothing of which are free.
 * It keeps columns, and no object for each unit, since V8 lets its heap grow to several times what is kept there.
 */
export class Plan {
  readonly size: number;
  /** By their lowest rank. Empty if no unit has a place, and else every unit is in one. */
  readonly strips: Strip[];
  private readonly ids: string;
  private readonly idEnds: Uint32Array;
  private readonly rows: Row[] = [];
  private readonly rowNumbers: Uint32Array;
  /** NaN for a unit that has none. */
  private readonly places: Float64Array;
  private readonly ranks: Float64Array;
  private readonly accessible = new Bitmap();
  private ordinals: Map<string, number> | undefined;
  private ranked: Uint32Array | undefined;

  /** Of two units with one id or one spot, the earlier has been removed. */
  constructor(units: readonly PlanUnit[]) {
    this.size = units.length;
    this.strips = units.some(({ place }) => place !== null) ? stripsOf(units) : [];
    this.ids = units.map(({ id }) => id).join("");
    let idEnd = 0;
    this.idEnds = Uint32Array.from(units, ({ id }) => {
      idEnd += id.length;
      return idEnd;
    });
    this.places = Float64Array.from(units, ({ place }) => place ?? Number.NaN);
    this.ranks = Float64Array.from(units, ({ rank }) => rank);
    const numbers = new Map<string, number>();
    this.rowNumbers = Uint32Array.from(units, ({ section, row }) => {
      const text = rowText({ section, row });
      if (!numbers.has(text)) numbers.set(text, this.rows.push({ section, row }) - 1);
      return numbers.get(text) as number;
    });
    for (const [ordinal, { accessible }] of units.entries()) if (accessible) this.accessible.set(ordinal, true);
  }

  ordinalOf(id: string): number | undefined {
    // Most sales never name a unit.
    this.ordinals ??= new Map(Array.from({ length: this.size }, (_, ordinal) => [this.idOf(ordinal), ordinal]));
    return this.ordinals.get(id);
  }

  idOf(ordinal: number): string {
    return this.ids.slice(this.idEnds[ordinal - 1] ?? 0, this.idEnds[ordinal]);
  }

  rowOf(ordinal: number): Row {
    return this.rows[this.rowNumbers[ordinal] as number] as Row;
  }

  rankOf(ordinal: number): number {
    return this.ranks[ordinal] as number;
  }

  isAccessible(ordinal: number): boolean {
    return this.accessible.has(ordinal);
  }

  /** Every ordinal, best first. */
  get byRank(): Uint32Array {
    this.ranked ??= Uint32Array.from(this.ranks.keys()).sort((a, b) => this.rankOf(a) - this.rankOf(b) || a - b);
    return this.ranked;
  }

  toUnits(): PlanUnit[] {
    return Array.from(this.places, (place, ordinal) => ({
      id: this.idOf(ordinal),
      section: this.rowOf(ordinal).section,
      row: this.rowOf(ordinal).row,
      place: Number.isNaN(place) ? null : place,
      rank: this.rankOf(ordinal),
      accessible: this.isAccessible(ordinal),
    }));
  }
}

function stripsOf(units: readonly PlanUnit[]): Strip[] {
  const strips: Strip[] = [];
  const rows = groupBy(units.entries(), ([ordinal, unit]) => (unit.place === null ? ordinal : rowText(unit)));
  for (const seats of rows.values()) {
    const byPlace = new Map(seats.map((seat) => [seat[1].place ?? 0, seat]));
    let previous = Number.NaN;
    for (const [place, [ordinal, { section, rank }]] of [...byPlace].sort(([a], [b]) => a - b)) {
      if (place !== previous + 1) strips.push({ ordinals: [], section, lowestRank: rank });
      const strip = strips.at(-1) as Strip;
      strip.ordinals.push(ordinal);
      strip.lowestRank = Math.min(strip.lowestRank, rank);
      previous = place;
    }
  }
  return strips.sort((a, b) => a.lowestRank - b.lowestRank);
}
