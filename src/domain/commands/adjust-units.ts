import { hash } from "node:crypto";
import type { CommandRules, OnItem } from "../command-rules.js";
import { invalidRequest } from "../errors.js";
import type { UnitInput } from "../inputs.js";
import type { ItemSettings, NewEvent } from "../records.js";
import { adjustmentKeyReused, unitsRefusal } from "../refusals.js";
import type { Adjusted } from "../types.js";
import { moveCodes, wantCodes } from "../units/codes.js";
import { asBefore, clashIn, toUnits } from "../units/new-units.js";
import { withUnitsAdded } from "../units/plan-token.js";
import type { Unit } from "../units/types.js";

export type AdjustUnits = OnItem & {
  kind: "adjustUnits";
  idempotencyKey: string;
  add: UnitInput[];
  remove: string[];
  reason: string | null;
};

export const adjustUnits: CommandRules<AdjustUnits, Adjusted> = {
  traffic: "changes",
  goesLast: true,

  reads(rows, { idempotencyKey, add, remove }, claims) {
    for (const { item } of claims) {
      rows.want("adjustments", { itemId: item.id, idempotencyKey });
      if (item.secret) wantCodes(rows, [...add.map(({ id }) => id), ...remove]);
    }
  },

  readsNext(rows, { add }, claims, { plans }) {
    for (const { item } of claims) {
      for (const { id } of add) {
        const ordinal = plans.get(item.id)?.ordinalOf(id);
        if (ordinal !== undefined) rows.want("units", { itemId: item.id, ordinal });
      }
    }
  },

  decide(ledger, { sku, idempotencyKey, add, remove, reason }, claims) {
    const stock = ledger.wholeStockOf(claims);
    const { item } = stock;
    if (item.unitCount === null)
      return invalidRequest(add.length > 0 ? "add" : "remove", "is only for an item with units");
    const key = { itemId: item.id, idempotencyKey };
    const unitsDigest = hash("sha256", JSON.stringify([toUnits(add, 0), remove]));
    const earlier = ledger.rows.find("adjustments", key);
    if (earlier && earlier.unitsDigest !== unitsDigest) return adjustmentKeyReused(sku);
    if (earlier) return { ok: true, item: stock.toItem(ledger.now), replayed: true };

    const seating = ledger.seatingOf(item);
    const unknown = remove.filter((id) => seating.ordinalOf(id) === undefined);
    if (unknown.length > 0) return unitsRefusal("unknown_unit", sku, unknown);
    const taken = remove.filter((id) => !seating.free.has(seating.ordinalOf(id) as number));
    if (taken.length > 0) return unitsRefusal("units_taken", sku, taken);
    const gone = new Set(remove.map((id) => seating.ordinalOf(id) as number));
    const formerOf = ({ id }: UnitInput): Unit | undefined => {
      const ordinal = seating.plan.ordinalOf(id);
      return ordinal === undefined ? undefined : ledger.rows.find("units", { itemId: item.id, ordinal });
    };
    const units = toUnits(
      add.map((input) => asBefore(input, formerOf(input))),
      seating.count,
    );
    const all = [...seating.plan.toUnits(), ...seating.added];
    const clash = clashIn(
      "add",
      units,
      all.filter((_, ordinal) => !seating.removed.has(ordinal) && !gone.has(ordinal)),
    );
    if (clash) return clash;
    const soldTwice = item.secret && moveCodes(ledger.rows, item.id, add, remove);
    if (soldTwice) return soldTwice;

    const delta = units.length - gone.size;
    seating.remove([...gone]);
    seating.add(units);
    stock.adjust(delta);
    // Other gateways learn by the item's version that their plans are short.
    if (units.length > 0) stock.update(withUnitsAdded(item, units));
    ledger.rows.insert("adjustments", {
      ...key,
      delta,
      reason,
      unitsDigest,
      target: null,
      short: null,
      at: ledger.now,
    });
    ledger.events.push(unitsAdjusted(item, units, remove, reason));
    return { ok: true, item: stock.toItem(ledger.now), replayed: false };
  },
};

export function unitsAdjusted(
  { sku, secret }: ItemSettings,
  added: readonly Unit[],
  removed: readonly string[],
  reason: string | null,
): NewEvent {
  const named = secret ? {} : { added: added.map(({ id }) => id), removed };
  return { type: "item.adjusted", sku, data: { delta: added.length - new Set(removed).size, reason, ...named } };
}
