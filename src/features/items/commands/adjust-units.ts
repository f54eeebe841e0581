import { hash } from "node:crypto";
import type { CommandRules } from "../../../ledger/command.js";
import type { StockgateError } from "../../../ledger/errors.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { Claim } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { Busy, UnknownItem } from "../../../ledger/refusals.js";
import { unknownItem } from "../../../ledger/refusals.js";
import type { OnItem } from "../../../ledger/routing.js";
import type { Stock } from "../../../ledger/stock.js";
import { Bitmap } from "../../seats/bitmap.js";
import { exposedCodeIn, mayBeCode, moveCodes, wantCodes } from "../../seats/codes.js";
import type { UnitInput } from "../../seats/new-units.js";
import { asBefore, asRequested, clashIn, toUnits } from "../../seats/new-units.js";
import { withUnitsAdded } from "../../seats/plan-token.js";
import { planIn, seatingOf } from "../../seats/seating.js";
import { UNIT_STATES, UNITS } from "../../seats/tables.js";
import type { CannotSeat, Unit, UnitStates } from "../../seats/types.js";
import { unitsRefusal } from "../../seats/types.js";
import { clashInFamily } from "../family.js";
import { MAX_UNITS_ADJUSTED } from "../inputs.js";
import type { OnStock } from "../keyed.js";
import { adjustmentKeyOf, adjustOnce, wantRequest } from "../keyed.js";
import type { AdjustResult } from "../types.js";

export type AdjustUnits = OnStock & { kind: "adjustUnits"; add: UnitInput[]; remove: string[]; reason: string | null };

export const adjustUnits: CommandRules<AdjustUnits, AdjustResult> = {
  traffic: "changes",
  goesLast: true,

  reads(rows, command, claims) {
    wantRequest(rows, adjustmentKeyOf(command, claims));
    if (claims[0]?.item.secret) wantCodes(rows, [...command.add.map(({ id }) => id), ...command.remove]);
    else
      wantCodes(
        rows,
        command.add.filter(mayBeCode).map(({ id }) => id),
      );
  },

  readsNext(rows, { add }, claims, view) {
    for (const { item } of claims.slice(0, 1)) {
      for (const { id } of add) {
        const ordinal = planIn(view, item.id)?.ordinalOf(id);
        if (ordinal !== undefined) rows.want(UNITS, { itemId: item.id, ordinal });
      }
    }
  },

  decide(ledger, command, claims) {
    const { add, remove } = command;
    if (ledger.wholeStockOf(claims).item.unitCount === null)
      return invalidRequest(add.length > 0 ? "add" : "remove", "is only for an item with units");
    const request = hash("sha256", JSON.stringify([asRequested(add), remove]));
    return adjustOnce(ledger, command, claims, request, (stock) => addAndRemove(ledger, stock, command, claims));
  },
};

function addAndRemove(
  ledger: Ledger,
  stock: Stock,
  { sku, add, remove, reason }: AdjustUnits,
  claims: readonly Claim[],
): CannotSeat | Busy | StockgateError | null {
  const { item } = stock;
  const seating = seatingOf(ledger, item);
  const unknown = remove.filter((id) => seating.ordinalOf(id) === undefined);
  if (unknown.length > 0) return unitsRefusal("unknown_unit", sku, unknown);
  const taken = remove.filter((id) => !seating.free.has(seating.ordinalOf(id) as number));
  if (taken.length > 0) return unitsRefusal("units_taken", sku, taken);
  const gone = new Set(remove.map((id) => seating.ordinalOf(id) as number));

  const formerOf = ({ id }: UnitInput): Unit | undefined => {
    const ordinal = seating.plan.ordinalOf(id);
    return ordinal === undefined ? undefined : ledger.rows.find(UNITS, { itemId: item.id, ordinal });
  };
  const units = toUnits(
    add.map((input) => asBefore(input, formerOf(input))),
    seating.count,
  );
  const staying = [...seating.plan.toUnits(), ...seating.added].filter(
    (_, ordinal) => !seating.removed.has(ordinal) && !gone.has(ordinal),
  );
  const fault =
    clashIn("add", units, staying) ??
    clashInFamily(ledger, "add", units, item, claims) ??
    (item.secret ? moveCodes(ledger.rows, item.id, add, remove) : exposedCodeIn(ledger.rows, add));
  if (fault) return fault;

  seating.remove([...gone]);
  seating.add(units);
  changeUnits(ledger, stock, units, remove, reason);
  return null;
}

export type CountUnitsIn = OnItem & { kind: "countUnitsIn"; itemId: number; units: readonly Unit[] };

/** The last step of an import, whose rows are stored already, past the item's count. It needs no plan. */
export const countUnitsIn: CommandRules<CountUnitsIn, { ok: true } | UnknownItem> = {
  traffic: "changes",
  goesLast: true,

  decide(ledger, { sku, itemId, units }, claims) {
    const stock = ledger.wholeStockOf(claims);
    if (stock.item.id !== itemId) return unknownItem(sku);
    const before = stock.item.unitCount as number;
    const states = ledger.rows.find(UNIT_STATES, { itemId }) as UnitStates;
    const free = new Bitmap(states.free);
    for (const at of units.keys()) free.set(before + at, true);
    ledger.rows.update(UNIT_STATES, states, { free: free.toBase64(before + units.length) });
    // No event has more units than `items.adjust` can add, so that the feed's pages stay small.
    for (let start = 0; start < units.length; start += MAX_UNITS_ADJUSTED) {
      changeUnits(ledger, stock, units.slice(start, start + MAX_UNITS_ADJUSTED), [], null);
    }
    return { ok: true };
  },
};

function changeUnits(
  ledger: Ledger,
  stock: Stock,
  added: readonly Unit[],
  removed: readonly string[],
  reason: string | null,
): void {
  const { sku, secret } = stock.item;
  const delta = added.length - new Set(removed).size;
  stock.adjust(delta);
  // Other gateways learn by the item's version that their plans are short.
  if (added.length > 0) stock.update(withUnitsAdded(stock.item, added));
  const named = secret ? {} : { added: added.map(({ id }) => id), removed };
  ledger.events.push({ type: "item.adjusted", sku, data: { delta, reason, ...named } });
}
