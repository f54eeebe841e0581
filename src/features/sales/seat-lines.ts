import type { StockgateError } from "../../ledger/errors.js";
import { invalidRequest } from "../../ledger/errors.js";
import type { Claim, ItemSettings } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { RouteLine } from "../../ledger/routing.js";
import { drawsOf, itemsBy } from "../../ledger/routing.js";
import { MAX_UNITS_IN_A_LINE } from "../../ledger/values.js";
import type { Choice } from "../seats/choose.js";
import { chooseUnits } from "../seats/choose.js";
import type { Seating } from "../seats/seating.js";
import { seatingOf } from "../seats/seating.js";
import type { CannotSeat, Wish } from "../seats/types.js";
import { notTogether, unitsRefusal } from "../seats/types.js";
import type { WantedLine } from "./cart.js";
import { plainWish } from "./cart.js";
import type { StoredLine } from "./reservation.js";
import { ordinalsIn, seatsOf } from "./reservation.js";

// The named units behind a reservation's lines. Only `takeUnits` and `returnUnits` change anything.

type Seated = StoredLine[] | CannotSeat | StockgateError;

/** A line whose item or pools have named units. It gets the same ids in all of `seated`. */
type Part = {
  line: StoredLine;
  seated: ItemSettings[];
  wishes: Wish[];
  had: readonly string[];
  ids: string[];
  ordinals: number[][];
};

/** Those who sit together, and how many of the seats each line has. */
type Party = { wish: Wish; shares: Map<Part, Wish>; isPlain: boolean };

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
  lines: readonly WantedLine[],
  claims: readonly Claim[],
  owned: readonly StoredLine[] = [],
): Seated {
  const routed = routedLines(lines, claims);
  if (claims.every(({ item }) => item.unitCount === null) && lines.every(({ wishes }) => !wishes)) return routed;
  const parts: Part[] = [];
  for (const [at, line] of routed.entries()) {
    const part = partOf(line, (lines[at] as WantedLine).wishes, claims, owned);
    if (part && !("line" in part)) return part;
    if (part) parts.push(part);
  }
  const own = claims.map(({ item }): [ItemSettings, number[]] => [item, ordinalsIn(owned, item.id)]);
  const refusal = supposing(ledger, own, true, () => new Usher(ledger, parts, owned).seatAll());
  return (
    refusal ??
    routed.map((line) =>
      withSeats(
        line,
        parts.find((part) => part.line === line),
      ),
    )
  );
}

function partOf(
  line: StoredLine,
  given: Wish[] | undefined,
  claims: readonly Claim[],
  owned: readonly StoredLine[],
): Part | CannotSeat | StockgateError | null {
  const draws = [{ itemId: line.itemId, each: 1 }, ...(line.pools ?? [])];
  const seated = draws
    .map(({ itemId }) => claims.find(({ item }) => item.id === itemId && item.unitCount !== null)?.item)
    .filter((item) => item !== undefined);
  const [first, named] = [seated[0], given?.flatMap((wish) => wish.units ?? []) ?? []];
  if (!first) return named.length > 0 ? unitsRefusal("unknown_unit", line.sku, named) : null;
  // The answer would tell which codes exist.
  if (first.secret && named.length > 0)
    return invalidRequest("lines", `cannot name the secret units of "${first.sku}"`);
  const each = draws.find(({ itemId }) => itemId === first.id)?.each ?? 1;
  if (line.quantity * each > MAX_UNITS_IN_A_LINE)
    return invalidRequest("lines", `may have at most 1,000 units of "${first.sku}"`);
  const wishes = (given ?? [plainWish(line.quantity)]).map((wish) => ({ ...wish, quantity: wish.quantity * each }));
  if (wishes.some(({ units, quantity }) => units && units.length !== quantity))
    return invalidRequest("lines", `must name ${each} units for each of "${line.sku}"`);
  const had = owned.find(({ itemId }) => itemId === line.itemId)?.units ?? [];
  return { line, seated, wishes, had, ids: [], ordinals: seated.map(() => []) };
}

function withSeats(line: StoredLine, part: Part | undefined): StoredLine {
  if (!part) return line;
  const { sku, quantity, refunded, itemId, pools } = line;
  let ordinals: StoredLine["ordinals"];
  let poolOrdinals: StoredLine["poolOrdinals"];
  for (const [at, { id }] of part.seated.entries()) {
    if (id === itemId) ordinals = part.ordinals[at];
    else {
      poolOrdinals ??= {};
      poolOrdinals[id] = part.ordinals[at] as number[];
    }
  }
  // Spelt out, since spreading the line would cost more than choosing its seats does.
  const seated = { sku, quantity, refunded, itemId, pools, units: part.ids, ordinals, poolOrdinals };
  return part.seated[0]?.secret ? { ...seated, secret: true } : seated;
}

/** Runs `look` as if these units were free, or taken. */
function supposing<Result>(
  ledger: Ledger,
  units: readonly [ItemSettings, readonly number[]][],
  isFree: boolean,
  look: () => Result,
): Result {
  const [first, ...rest] = units.filter(([, ordinals]) => ordinals.length > 0);
  return first
    ? seatingOf(ledger, first[0]).supposing(first[1], isFree, () => supposing(ledger, rest, isFree, look))
    : look();
}

/** Fills the parts of one cart with seats. */
class Usher {
  private readonly given = new Map<ItemSettings, number[]>();

  constructor(
    private readonly ledger: Ledger,
    private readonly parts: readonly Part[],
    private readonly owned: readonly StoredLine[],
  ) {}

  /** Named units go first, so that no choice takes one of them. */
  seatAll(): CannotSeat | null {
    for (const part of this.parts) {
      const refusal = this.seatNamed(part);
      if (refusal) return refusal;
    }
    for (const party of this.parties()) {
      const refusal = supposing(
        this.ledger,
        [...this.given].map(([item, some]) => [item, [...some]]),
        false,
        () => this.seatParty(party),
      );
      if (refusal) return refusal;
    }
    return null;
  }

  private seatNamed(part: Part): CannotSeat | null {
    const named = part.wishes.flatMap(({ units }) => units ?? []);
    for (const item of named.length > 0 ? part.seated : []) {
      const [seating, given] = [seatingOf(this.ledger, item), new Set(this.given.get(item))];
      const unknown = named.filter((id) => seating.ordinalOf(id) === undefined);
      if (unknown.length > 0) return unitsRefusal("unknown_unit", item.sku, unknown);
      const isTaken = (ordinal: number): boolean =>
        !seating.free.has(ordinal) || given.size === given.add(ordinal).size;
      const taken = named.filter((id) => isTaken(seating.ordinalOf(id) as number));
      if (taken.length > 0) return unitsRefusal("units_taken", item.sku, taken);
    }
    for (const id of named) this.give(part, id, (seating) => seating.ordinalOf(id));
    return null;
  }

  /** Lines that share a seated item are one party, as far as their wishes agree. Two wishes of one line are two parties. */
  private parties(): Party[] {
    const parties: Party[] = [];
    for (const part of this.parts) {
      for (const wish of part.wishes.filter(({ units }) => !units)) {
        const fits = ({ wish: other, shares }: Party): boolean =>
          !shares.has(part) &&
          other.together === wish.together &&
          (!other.sections || !wish.sections || other.sections.join("\n") === wish.sections.join("\n")) &&
          [...shares.keys()].some(({ seated }) => seated.some((item) => part.seated.includes(item)));
        const party = parties.find(fits) ?? { wish: { ...wish, quantity: 0 }, shares: new Map(), isPlain: true };
        if (party.shares.size === 0) parties.push(party);
        party.shares.set(part, wish);
        party.wish.quantity += wish.quantity;
        party.wish.sections ??= wish.sections;
        party.wish.accessible ||= wish.accessible;
        party.isPlain &&= wish.together && !wish.sections && !wish.accessible;
      }
    }
    return parties;
  }

  private seatParty(party: Party): CannotSeat | null {
    const [item, ...otherItems] = new Set([...party.shares.keys()].flatMap(({ seated }) => seated));
    const first = item as ItemSettings;
    const [seating, others] = [seatingOf(this.ledger, first), otherItems.map((each) => seatingOf(this.ledger, each))];
    const choice = this.keptOf(party, first, others) ?? seating.choose(party.wish, others);
    if (!Array.isArray(choice)) return notTogether(first.sku, choice.largest);
    const { plan } = seating;
    const seats = new Map([...party.shares.keys()].map((part): [Part, number[]] => [part, []]));
    const left = new Set(choice);
    const deal = (suits: (part: Part, ordinal: number, sofar: number[]) => boolean): void => {
      for (const [part, own] of seats) {
        for (const ordinal of left) {
          if (
            own.length < (party.shares.get(part) as Wish).quantity &&
            suits(part, ordinal, own) &&
            left.delete(ordinal)
          )
            own.push(ordinal);
        }
      }
    };
    if (seats.size > 1) {
      deal(
        (part, ordinal, sofar) =>
          sofar.length === 0 && Boolean(party.shares.get(part)?.accessible) && plan.isAccessible(ordinal),
      );
      if (this.owned.length > 0) deal(({ had }, ordinal) => had.includes(plan.idOf(ordinal)));
    }
    deal(() => true);
    for (const [part, own] of seats) {
      for (const ordinal of own)
        this.give(part, plan.idOf(ordinal), (each) => (each === seating ? ordinal : each.counterpartOf(plan, ordinal)));
    }
    return null;
  }

  /** A party stays in the seats that it has, if they are what it asks for. Codes stay even if it asks for more. */
  private keptOf({ wish, isPlain }: Party, item: ItemSettings, others: readonly Seating[]): Choice | null {
    if (this.owned.length === 0) return null;
    const seating = seatingOf(this.ledger, item);
    const own = ordinalsIn(this.owned, item.id).filter(
      (ordinal) =>
        seating.free.has(ordinal) &&
        others.every((other) => other.free.has(other.counterpartOf(seating.plan, ordinal) ?? -1)),
    );
    if (own.length < wish.quantity) {
      const more =
        item.secret &&
        seating.supposing(own, false, () => seating.choose({ ...wish, quantity: wish.quantity - own.length }));
      return Array.isArray(more) ? [...own, ...more] : null;
    }
    if (isPlain) return own.slice(0, wish.quantity);
    const choice = chooseUnits(seating.plan, new Set(own), wish);
    return Array.isArray(choice) ? choice : null;
  }

  private give(part: Part, id: string, ordinalIn: (seating: Seating) => number | undefined): void {
    part.ids.push(id);
    for (const [at, item] of part.seated.entries()) {
      const ordinal = ordinalIn(seatingOf(this.ledger, item)) as number;
      part.ordinals[at]?.push(ordinal);
      if (!this.given.get(item)?.push(ordinal)) this.given.set(item, [ordinal]);
    }
  }
}

function eachSeating(
  ledger: Ledger,
  lines: readonly StoredLine[],
  claims: readonly Claim[],
  change: (seating: Seating, ordinals: number[]) => void,
): void {
  for (const line of lines) {
    if (!line.units) continue;
    for (const [itemId, ordinals] of seatsOf(line))
      change(seatingOf(ledger, itemOf({ sku: line.sku, quantity: 0, itemId }, claims)), ordinals);
  }
}

export function takeUnits(ledger: Ledger, lines: readonly StoredLine[], claims: readonly Claim[]): void {
  eachSeating(ledger, lines, claims, (seating, ordinals) => seating.take(ordinals));
}

export function returnUnits(
  ledger: Ledger,
  lines: readonly StoredLine[],
  claims: readonly Claim[],
  restock = true,
): void {
  eachSeating(ledger, lines, claims, (seating, ordinals) => seating.giveBack(ordinals, restock));
}
