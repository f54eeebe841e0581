import type { CommandRules } from "../../../ledger/command.js";
import type { StockgateError } from "../../../ledger/errors.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { By } from "../../../ledger/events.js";
import type { Claim, Item } from "../../../ledger/item.js";
import { Ledger } from "../../../ledger/ledger.js";
import { madeUpRandom } from "../../../ledger/random.js";
import type { Refusal } from "../../../ledger/refusals.js";
import { anyNotOnSale, busy, unknownItem } from "../../../ledger/refusals.js";
import type { OnItem } from "../../../ledger/routing.js";
import { isWatched } from "../../../ledger/rulebook.js";
import type { Stock } from "../../../ledger/stock.js";
import { MAX_STOCK } from "../../../ledger/values.js";
import { digestOf, wantCodes } from "../../seats/codes.js";
import { clashIn } from "../../seats/new-units.js";
import { withUnitsAdded } from "../../seats/plan-token.js";
import type { Seating } from "../../seats/seating.js";
import { planIn, seatingOf } from "../../seats/seating.js";
import { CODES, UNITS } from "../../seats/tables.js";
import type { Unit } from "../../seats/types.js";
import { unitsRefusal } from "../../seats/types.js";
import { clashInFamily } from "../family.js";
import { MAX_UNITS_ADJUSTED } from "../inputs.js";
import type { RequestKey } from "../keyed.js";
import { decideOnce, wantRequest } from "../keyed.js";
import type { AdjustResult } from "../types.js";
import { adjustmentKeyReused, insufficientStock } from "../types.js";
import { tooMuchStock } from "./adjust.js";

type NotYourTurn = Extract<Refusal, { code: "not_your_turn" }>;

declare module "../../../ledger/rulebook.js" {
  interface Watcher {
    /** For units that no turn would give: others in place of one's own, or those that go to another item. */
    refusalByLists(ledger: Ledger, claims: readonly Claim[]): NotYourTurn | null;
  }
}

/** From `sku` to the first item in `also`. Without a `quantity`, an allocation hands back what is due. */
export type Move = OnItem & {
  kind: "move";
  idempotencyKey: string | null;
  quantity: number | null;
  units: string[] | null;
  by: By;
};

export type Moved = { ok: true; from: Item; to: Item; moved: number; replayed: boolean };
export type MoveResult = Moved | Extract<AdjustResult, { ok: false }>;

const keyOf = ({ idempotencyKey }: Move, [from]: readonly Claim[]): RequestKey | null =>
  idempotencyKey === null ? null : { kind: "move", subject: (from as Claim).item.id, idempotencyKey };

/** What a retry must repeat. */
export const describeMove = (toId: number, { quantity, units }: Pick<Move, "quantity" | "units">): string =>
  JSON.stringify([toId, quantity, units?.toSorted()]);

/** Both items are locked whole, so nobody can get a unit in between. */
export const move: CommandRules<Move, MoveResult> = {
  traffic: "changes",
  goesLast: true,

  reads(rows, command, claims) {
    const key = keyOf(command, claims);
    if (key) wantRequest(rows, key);
  },

  readsNext(rows, command, claims, view) {
    const { item } = claims[0] as Claim;
    if (item.unitCount === null) return;
    const seating = seatingOf(new Ledger(view, madeUpRandom()), item);
    const ordinals = choose(seating, command);
    const to = (claims[1] as Claim).item;
    for (const ordinal of ordinals) {
      rows.want(UNITS, { itemId: item.id, ordinal });
      const former = planIn(view, to.id)?.ordinalOf(seating.plan.idOf(ordinal));
      if (former !== undefined) rows.want(UNITS, { itemId: to.id, ordinal: former });
    }
    if (item.secret)
      wantCodes(
        rows,
        ordinals.map((ordinal) => seating.plan.idOf(ordinal)),
      );
  },

  decide(ledger, command, claims) {
    const [from, to] = claims.map(({ item }) => ledger.stockOf(item)) as [Stock, Stock];
    const done = (moved: number, replayed: boolean): Moved => ({
      ok: true,
      from: from.toItem(ledger.now),
      to: to.toItem(ledger.now),
      moved,
      replayed,
    });
    let moved = 0;
    const first = (): MoveResult | StockgateError => {
      const result = refusalToMove(ledger, from, to, command) ?? moveUnits(ledger, from, to, command, claims);
      if (typeof result !== "number") return result;
      moved = result;
      return done(moved, false);
    };
    const key = keyOf(command, claims);
    if (!key) return first();
    return decideOnce(ledger, key, describeMove(to.item.id, command), {
      first,
      keep: () => ({ moved }),
      replay: (kept) => done(kept.moved, true),
      reused: () => adjustmentKeyReused(command.sku),
    });
  },
};

/** The named ones that are free, or else the best that are. */
function choose(seating: Seating, { units, quantity }: Move): number[] {
  const isFree = (ordinal: number | undefined): ordinal is number => ordinal !== undefined && seating.free.has(ordinal);
  if (units) return units.map((id) => seating.ordinalOf(id)).filter(isFree);
  // Accessible seats go last, unless they are named.
  const free = [...seating.plan.byRank]
    .filter(isFree)
    .sort((a, b) => Number(seating.plan.isAccessible(a)) - Number(seating.plan.isAccessible(b)));
  return free.slice(0, Math.min(quantity ?? MAX_UNITS_ADJUSTED, MAX_UNITS_ADJUSTED));
}

function refusalToMove(
  ledger: Ledger,
  from: Stock,
  to: Stock,
  { quantity, units, by }: Move,
): Exclude<MoveResult, Moved> | StockgateError | null {
  const [a, b] = [from.item, to.item];
  const gone = [a, b].find(({ ended, rehearsal }) => ended === "archived" || rehearsal);
  if (gone) return unknownItem(gone.sku);
  if (a.unlimited || b.unlimited)
    return invalidRequest(a.unlimited ? "from" : "to", "is unlimited, so its units cannot be moved");
  if ((a.unitCount === null) !== (b.unitCount === null) || a.secret !== b.secret) {
    return invalidRequest("to", "must have the same kind of units as from: plain stock, seats or secret codes");
  }
  if (units && a.unitCount === null) return unitsRefusal("unknown_unit", a.sku, units);
  if (quantity === null) return null;
  if (a.unitCount !== null && quantity > MAX_UNITS_ADJUSTED)
    return invalidRequest("quantity", "may be at most 2,000 for named units");
  // Units may always go back to where they came from.
  const cancelled = a.source?.itemId !== b.id && [a, b].find(({ ended }) => ended);
  if (cancelled) return anyNotOnSale([{ item: cancelled, homeShard: 0, units: 0 }], ledger.now);
  if (!units && from.available < quantity) return insufficientStock(a.sku, from.available);
  if (to.total + quantity > MAX_STOCK) return tooMuchStock("quantity");
  const claims = [{ item: a, homeShard: 0, units: quantity }];
  return isWatched(claims) && !by.override?.includes("queue") ? ledger.watcher.refusalByLists(ledger, claims) : null;
}

/** Returns how many it has moved. */
function moveUnits(
  ledger: Ledger,
  from: Stock,
  to: Stock,
  command: Move,
  claims: readonly Claim[],
): number | Exclude<MoveResult, Moved> | StockgateError {
  const { closesAt } = from.item;
  if (command.quantity === null && !(closesAt !== null && closesAt <= ledger.now))
    return shiftStock(ledger, from, to, Math.min(from.available, to.item.short));
  const seats = from.item.unitCount === null ? null : moveSeats(ledger, from, to, command, claims);
  if (seats && !Array.isArray(seats)) return seats;
  const ids = from.item.secret ? undefined : seats?.map(({ id }) => id);
  return shiftStock(ledger, from, to, seats?.length ?? command.quantity ?? from.available, ids);
}

const areRelated = ({ item: a }: Stock, { item: b }: Stock): boolean =>
  (a.source?.itemId ?? a.id) === (b.source?.itemId ?? b.id);

/** The figures and events of a move. Returns `count`. */
export function shiftStock(ledger: Ledger, from: Stock, to: Stock, count: number, ids?: string[]): number {
  if (count === 0) return 0;
  const isInFamily = areRelated(from, to);
  noteAllocation(from, to, count);
  noteAllocation(to, from, -count);
  from.adjust(-count);
  to.adjust(count);
  // As for any withdrawal, a count that was taken before this must not put the units back.
  if (!isInFamily) from.writtenOff += count;
  const data = { reason: null, allocation: isInFamily || undefined };
  ledger.events.push(
    { type: "item.adjusted", sku: from.item.sku, data: { ...data, delta: -count, movedTo: to.item.sku, removed: ids } },
    { type: "item.adjusted", sku: to.item.sku, data: { ...data, delta: count, movedFrom: from.item.sku, added: ids } },
  );
  ledger.payOffShortfall(to);
  return count;
}

/** Keeps a source's record of what its allocation has, if the two are such a pair. */
function noteAllocation(source: Stock, { item: { id, sku, source: own } }: Stock, units: number): void {
  if (own?.itemId !== source.item.id) return;
  const { allocations } = source.item;
  const each = (allocations.find(({ itemId }) => itemId === id)?.each ?? 0) + units;
  const all = new Map(allocations.map((allocation) => [allocation.itemId, allocation])).set(id, {
    itemId: id,
    sku,
    each,
  });
  source.update({ ...source.item, allocations: [...all.values()] });
}

function moveSeats(
  ledger: Ledger,
  from: Stock,
  to: Stock,
  command: Move,
  claims: readonly Claim[],
): Unit[] | Exclude<MoveResult, Moved> | StockgateError {
  const [giving, taking, { sku, id: itemId, secret }] = [
    seatingOf(ledger, from.item),
    seatingOf(ledger, to.item),
    from.item,
  ];
  const named = command.units ?? [];
  const unknown = named.filter((id) => giving.ordinalOf(id) === undefined);
  const taken = named.filter((id) => !giving.free.has(giving.ordinalOf(id) ?? -1));
  if (taken.length > 0)
    return unitsRefusal(
      unknown.length > 0 ? "unknown_unit" : "units_taken",
      sku,
      secret ? [] : unknown.length > 0 ? unknown : taken,
    );
  const ordinals = choose(giving, command);
  // An earlier command of the round has changed which are best, and their rows have not been read.
  if (!ordinals.every((ordinal) => ledger.rows.has(UNITS, { itemId, ordinal })))
    return busy("The item's units were changed meanwhile.");
  const units = ordinals.map((ordinal) => ledger.rows.find(UNITS, { itemId, ordinal }) as Unit);
  const clash =
    clashIn("units", units, taking.present) ??
    (areRelated(from, to) ? null : clashInFamily(ledger, "units", units, to.item, claims));
  if (clash) return clash;
  if (secret) {
    for (const { id } of units) {
      const code = ledger.rows.find(CODES, { digest: digestOf(id) });
      if (code) ledger.rows.update(CODES, code, { itemId: to.item.id });
    }
  }
  giving.remove(ordinals);
  const fresh = taking.restore(units, (ordinal) => {
    const key = { itemId: to.item.id, ordinal };
    return ledger.rows.has(UNITS, key) ? ledger.rows.find(UNITS, key) : undefined;
  });
  taking.add(fresh);
  if (fresh.length > 0) to.update(withUnitsAdded(to.item, fresh));
  return units;
}
