import type { ItemSettings } from "../../ledger/item.js";
import type { Ledger, View } from "../../ledger/ledger.js";
import type { Rows } from "../../ledger/rows.js";
import type { Write } from "../../ledger/tables.js";
import { Bitmap } from "./bitmap.js";
import { blockChanges } from "./blocks.js";
import { type Choice, chooseUnits, noHints } from "./choose.js";
import type { Plan, PlanUnit } from "./plan.js";
import { spotOf } from "./plan.js";
import { UNIT_OWNERS, UNIT_STATES, UNITS } from "./tables.js";
import type { StoredUnit, Unit, UnitStates, Wish } from "./types.js";

/** A round's working copy of which of an item's units are free. */
export class Seating {
  readonly free: Bitmap;
  readonly removed: Bitmap;
  /** The units that the round has added. They follow the plan's. */
  readonly added: StoredUnit[] = [];
  private hints = noHints();
  /** The units that had an owner when the round began, and have lost that one. */
  private readonly disowned: number[] = [];
  private readonly newlyOwned = new Set<number>();

  constructor(
    readonly plan: Plan,
    private readonly before: UnitStates,
  ) {
    [this.free, this.removed] = [new Bitmap(before.free), new Bitmap(before.removed)];
  }

  get count(): number {
    return this.plan.size + this.added.length;
  }

  /** Undefined for an id that the item does not have. */
  ordinalOf(id: string): number | undefined {
    const ordinal = this.plan.ordinalOf(id);
    return ordinal === undefined || this.removed.has(ordinal) ? undefined : ordinal;
  }

  /** The units that have not been removed. */
  get present(): PlanUnit[] {
    return [...this.plan.toUnits(), ...this.added].filter((_, ordinal) => !this.removed.has(ordinal));
  }

  /** The ordinal here of the unit that has the same id as this one of another plan. */
  counterpartOf(other: Plan, ordinal: number): number | undefined {
    const id = other.idOf(ordinal);
    // Most nights of a run have one plan, and then no index of the ids is needed.
    return ordinal < this.plan.size && !this.removed.has(ordinal) && this.plan.idOf(ordinal) === id
      ? ordinal
      : this.ordinalOf(id);
  }

  /** Of the units that are free here, and by their ids in each of the `others` too. */
  choose(wish: Wish, others: readonly Seating[] = []): Choice {
    if (others.length === 0) return chooseUnits(this.plan, this.free, wish, this.hints);
    const has = (ordinal: number): boolean =>
      this.free.has(ordinal) && others.every((other) => other.free.has(other.counterpartOf(this.plan, ordinal) ?? -1));
    return chooseUnits(this.plan, { has }, wish, { ...this.hints, longestRuns: [...this.hints.longestRuns] });
  }

  /** Brings back those that were here before just as they are, so that the plan does not grow. Returns the others. */
  restore(units: readonly Unit[], storedAt?: (ordinal: number) => Unit | undefined): Unit[] {
    const before = this.plan.toUnits();
    const lastAt = new Map(before.map((unit, ordinal) => [spotOf(unit), ordinal]));
    this.hints = noHints();
    return units.filter((unit) => {
      const ordinal = this.plan.ordinalOf(unit.id) ?? -1;
      const [former, spot] = [before[ordinal], spotOf(unit)];
      const isSame =
        former && spotOf(former) === spot && former.rank === unit.rank && former.accessible === unit.accessible;
      if (!isSame || (spot !== null && lastAt.get(spot) !== ordinal)) return true;
      // The plan keeps no labels, so they count only where the stored rows are given.
      if (storedAt && storedAt(ordinal)?.label !== unit.label) return true;
      this.removed.set(ordinal, false);
      this.free.set(ordinal, true);
      return false;
    });
  }

  /** Runs `look` as if these units were free, or taken. */
  supposing<Result>(ordinals: readonly number[], isFree: boolean, look: () => Result): Result {
    if (ordinals.length === 0) return look();
    const { hints } = this;
    this.hints = isFree ? noHints() : { ...hints, longestRuns: [...hints.longestRuns] };
    for (const ordinal of ordinals) this.free.set(ordinal, isFree);
    try {
      return look();
    } finally {
      for (const ordinal of ordinals) this.free.set(ordinal, !isFree);
      this.hints = hints;
    }
  }

  take(ordinals: readonly number[]): void {
    for (const ordinal of ordinals) {
      if (!this.free.has(ordinal)) throw new Error(`Unit ${ordinal} of item ${this.before.itemId} is not free.`);
      this.free.set(ordinal, false);
      this.newlyOwned.add(ordinal);
    }
  }

  /** Without `restock` the units stay in the plan, and are never free again. */
  giveBack(ordinals: readonly number[], restock: boolean): void {
    for (const ordinal of ordinals) {
      this.free.set(ordinal, restock);
      if (!this.newlyOwned.delete(ordinal)) this.disowned.push(ordinal);
    }
    this.hints = noHints();
  }

  add(units: readonly Unit[]): void {
    for (const unit of units) {
      this.free.set(this.count, true);
      this.added.push({ ...unit, itemId: this.before.itemId, ordinal: this.count });
    }
  }

  /** Only for free units. */
  remove(ordinals: readonly number[]): void {
    for (const ordinal of ordinals) {
      this.free.set(ordinal, false);
      this.removed.set(ordinal, true);
    }
  }

  get states(): UnitStates {
    return {
      itemId: this.before.itemId,
      free: this.free.toBase64(this.count),
      removed: this.removed.toBase64(this.count),
    };
  }

  /** The blocks make MySQL refuse a second owner, whatever the bitmap may say. */
  writes(): Write[] {
    const { states } = this;
    const { itemId } = states;
    const columns = (["free", "removed"] as const).filter((column) => states[column] !== this.before[column]);
    const blocks = { table: UNIT_OWNERS, columns: ["owned", "owners"], relative: true } as const;
    return [
      { table: UNITS, op: "insert", rows: this.added, columns: [] },
      { table: UNIT_STATES, op: "update", rows: columns.length > 0 ? [states] : [], columns },
      { ...blocks, op: "update", rows: blockChanges(itemId, this.disowned, -1) },
      { ...blocks, op: "save", rows: blockChanges(itemId, this.newlyOwned, 1) },
    ];
  }
}

export function wantUnitStates(rows: Rows, { id: itemId, unitCount }: ItemSettings): void {
  if (unitCount !== null) rows.want(UNIT_STATES, { itemId });
}

/** For an item that has units. */
export function seatingOf({ parts, rows, view }: Ledger, { id: itemId, sku }: ItemSettings): Seating {
  let seating = parts.get(itemId) as Seating | undefined;
  if (!seating) {
    const states = rows.find(UNIT_STATES, { itemId });
    if (!states) throw new Error(`The item "${sku}" has no row in sg_unit_states.`);
    seating = new Seating(planIn(view, itemId) as Plan, states);
    parts.set(itemId, seating);
  }
  return seating;
}

export const planIn = ({ plans }: View, itemId: number): Plan | undefined => plans.get(itemId) as Plan | undefined;
