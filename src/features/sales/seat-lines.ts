import { invalidRequest, type StockgateError } from "../../ledger/errors.js";
import type { Claim, ItemSettings } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { RouteLine } from "../../ledger/routing.js";
import { drawsOf, itemsBy } from "../../ledger/routing.js";
import { MAX_UNITS_IN_A_LINE } from "../../ledger/values.js";
import { Bitmap } from "../seats/bitmap.js";
import { chooseUnits } from "../seats/choose.js";
import type { Seating } from "../seats/seating.js";
import { seatingOf } from "../seats/seating.js";
import type { CannotSeat, Wish } from "../seats/types.js";
import { notTogether, unitsRefusal } from "../seats/types.js";
import type { WantedLine } from "./cart.js";
import type { StoredLine } from "./reservation.js";

// The named units behind a reservation's lines. Only `takeUnits` and `returnUnits` change anything.

type Seated = StoredLine[] | CannotSeat | StockgateError;

function itemOf({ sku, itemId }: RouteLine, claims: readonly Claim[]): ItemSettings {
  const isIt = ({ item }: Claim): boolean =>
    itemId === undefined ? item.sku === sku && item.ended !== "archived" : item.id === itemId;
  return (claims.find(isIt) as Claim).item;
}

/** A crowd's carts are alike, and one array for them all is written to MySQL once. */
const plainCarts = new WeakMap<ItemSettings, StoredLine[]>();

/** The lines with what they take, but without their named units. */
export function routedLines(lines: readonly WantedLine[], claims: readonly Claim[]): StoredLine[] {
  if (claims.length === 1 && lines.length === 1) {
    const [{ item }, { quantity }] = [claims[0] as Claim, lines[0] as WantedLine];
    const known = plainCarts.get(item);
    if (known?.[0]?.quantity === quantity) return known;
    const cart = [{ sku: item.sku, quantity, refunded: 0, itemId: item.id }];
    plainCarts.set(item, cart);
    return cart;
  }
  return lines.map((line) => {
    const { sku, quantity, refunded } = line;
    const item = itemOf(line, claims);
    const isNew = line.itemId === undefined && item.pools.length > 0;
    const pools = isNew ? drawsOf(item, itemsBy(claims.map((claim) => claim.item))) : line.pools;
    return pools ? { sku, quantity, refunded, itemId: item.id, pools } : { sku, quantity, refunded, itemId: item.id };
  });
}

/** The lines as they would be stored, with units chosen for them. `owned` count as free, as when a cart is amended. */
export function seatLines(
  ledger: Ledger,
  lines: WantedLine[],
  claims: readonly Claim[],
  owned: readonly StoredLine[] = [],
): Seated {
  const routed = routedLines(lines, claims);
  if (claims.every(({ item }) => item.unitCount === null) && lines.every(({ wishes }) => !wishes)) return routed;
  const seated: StoredLine[] = [];
  for (const [at, took] of routed.entries()) {
    const { quantity, wishes } = lines[at] as WantedLine;
    const item = itemOf(took, claims);
    const named = wishes?.flatMap((wish) => wish.units ?? []) ?? [];
    if (item.unitCount === null) {
      if (named.length > 0) return unitsRefusal("unknown_unit", item.sku, named);
      seated.push(took);
      continue;
    }
    // The answer would tell which codes exist.
    if (item.secret && named.length > 0)
      return invalidRequest("lines", `cannot name the secret units of "${item.sku}"`);
    if (quantity > MAX_UNITS_IN_A_LINE) return invalidRequest("lines", `may have at most 1,000 units of "${item.sku}"`);
    const seating = seatingOf(ledger, item);
    const own = owned.find(({ itemId }) => itemId === item.id)?.ordinals ?? [];
    const ordinals =
      keptOf(seating, own, quantity, wishes) ??
      seating.supposing(own, true, () => grantWishes(seating, item.sku, wishes ?? [plainWish(quantity)]));
    if (!Array.isArray(ordinals)) return ordinals;
    const units = ordinals.map((ordinal) => seating.plan.idOf(ordinal));
    seated.push({ ...took, units, ordinals, ...(item.secret && { secret: true }) });
  }
  return seated;
}

/** A party stays in the seats that it has, if they are what it asks for. */
function keptOf(seating: Seating, own: readonly number[], quantity: number, wishes: Wish[] = []): number[] | null {
  const [wish, another] = wishes;
  if (own.length < quantity || another || wish?.units) return null;
  if (!wish) return own.slice(0, quantity);
  const among = new Bitmap();
  for (const ordinal of own) among.set(ordinal, true);
  const choice = chooseUnits(seating.plan, among, wish);
  return Array.isArray(choice) ? choice : null;
}

export function plainWish(quantity: number): Wish {
  return { quantity, units: null, together: true, sections: null, accessible: false };
}

/** Named units go first, so that no choice takes one of them. */
function grantWishes(seating: Seating, sku: string, wishes: readonly Wish[]): number[] | CannotSeat {
  const named = wishes.flatMap((wish) => wish.units ?? []);
  const unknown = named.filter((id) => seating.ordinalOf(id) === undefined);
  if (unknown.length > 0) return unitsRefusal("unknown_unit", sku, unknown);
  const ordinals = named.map((id) => seating.ordinalOf(id) as number);
  const taken = named.filter(
    (_, at) => !seating.free.has(ordinals[at] as number) || named.indexOf(named[at] as string) < at,
  );
  if (taken.length > 0) return unitsRefusal("units_taken", sku, taken);
  for (const wish of wishes.filter(({ units }) => !units)) {
    const choice = seating.supposing(ordinals, false, () => seating.choose(wish));
    if (!Array.isArray(choice)) return notTogether(sku, choice.largest);
    ordinals.push(...choice);
  }
  return ordinals;
}

export function takeUnits(ledger: Ledger, lines: readonly StoredLine[], claims: readonly Claim[]): void {
  for (const line of lines) if (line.ordinals) seatingOf(ledger, itemOf(line, claims)).take(line.ordinals);
}

export function returnUnits(
  ledger: Ledger,
  lines: readonly StoredLine[],
  claims: readonly Claim[],
  restock = true,
): void {
  for (const line of lines) if (line.ordinals) seatingOf(ledger, itemOf(line, claims)).giveBack(line.ordinals, restock);
}
