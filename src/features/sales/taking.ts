import { StockgateError } from "../../ledger/errors.js";
import type { Override } from "../../ledger/events.js";
import type { Claim, ItemSettings } from "../../ledger/item.js";
import type { Ledger, View } from "../../ledger/ledger.js";
import type { NotOnSale, RefusalOf } from "../../ledger/refusals.js";
import { anyNotOnSale, soldOut } from "../../ledger/refusals.js";
import { itemsBy, route } from "../../ledger/routing.js";
import type { Rows } from "../../ledger/rows.js";
import { isWatched } from "../../ledger/rulebook.js";
import type { WantedLine } from "./cart.js";
import { mergeWanted, plainWish } from "./cart.js";
import type { Holder } from "./limits.js";
import { holdersOf, identityMissing, refusalByLimits, withIdentities } from "./limits.js";
import { poolOnly } from "./refusals.js";
import type { StoredLine, StoredReservation } from "./reservation.js";
import { ordinalsIn } from "./reservation.js";
import { seatLines } from "./seat-lines.js";
import type { CannotTake } from "./types.js";

type NotYourTurn = RefusalOf<"not_your_turn">;

declare module "../../ledger/rulebook.js" {
  interface Watcher {
    /** `wasLetIn` says for which items the user has had a turn before. */
    refusalToTake(
      ledger: Ledger,
      userId: string,
      claims: readonly Claim[],
      wasLetIn: (claim: Claim) => boolean,
    ): NotYourTurn | null;
    /** Those with which the user has joined the rooms in which they have a turn for these items. */
    identitiesOfTurns(rows: Rows, userId: string, claims: readonly Claim[]): string[];
    /** The reservation has taken these units at its user's own request. */
    onWin(ledger: Ledger, stored: StoredReservation, claims: readonly Claim[]): void;
    onChange(ledger: Ledger, stored: StoredReservation, claims: readonly Claim[]): void;
  }
}

/** Bounds the search of a cart that has many choices. */
const MAX_TRIALS = 2000;

/** A user's wish for units. */
export type Taking = Holder & {
  /** The whole cart that they would then have. */
  lines: readonly WantedLine[];
  /** Those of `lines`. With a choice among them, any that have all its items. */
  claims: readonly Claim[];
  /** The cart that this one replaces. Its units count as theirs, and only the surplus is checked. */
  owned?: {
    lines: readonly StoredLine[];
    claims: readonly Claim[];
    /** Gives a line on which a choice has fallen the pools that it had in that cart. */
    asBefore(line: WantedLine): WantedLine;
  };
  /** They have been through the waiting rooms of these items before, as a late payer has. */
  wasLetIn?: true;
  /** The units will be sold, and not only held. */
  isSale?: boolean;
  skips?: readonly Override[] | undefined;
};

type NoUnits = NotOnSale | CannotTake | StockgateError;
type Check = (ledger: Ledger, taking: Taking, more: readonly Claim[]) => NoUnits | null;

/** A line that has taken its units before may keep them. */
export function refusalOfPools(lines: readonly WantedLine[], claims: readonly Claim[]): RefusalOf<"pool_only"> | null {
  const named = claims.find(
    ({ item }) => item.poolOnly && lines.some(({ sku, itemId }) => itemId === undefined && sku === item.sku),
  );
  return named ? poolOnly(named.item.sku) : null;
}

const byName: Check = (_ledger, { lines, claims }) => refusalOfPools(lines, claims);

const byTimes: Check = ({ now }, { skips }, more) => anyNotOnSale(more, now, skips);

const byStock: Check = (ledger, _taking, more) => {
  const isShort = ({ item, units }: Claim): boolean => ledger.stockOf(item).available < units;
  const first = more.find(isShort);
  if (!first) return null;
  const stock = ledger.stockOf(first.item);
  if (stock.complete) stock.soldOut = true;
  else {
    // All at once, so that a cart makes its round start again once, and not once for each line.
    for (const { item } of more.filter(isShort)) if (!ledger.stockOf(item).complete) ledger.needAllShards.push(item.id);
  }
  return soldOut(first.item.sku, stock.shards);
};

const byLimits: Check = (ledger, taking, more) => {
  if (taking.skips?.includes("limits")) return null;
  return (taking.isSale && identityMissing(taking, more)) || refusalByLimits(ledger, holdersOf(taking), more);
};

const byQueues: Check = (ledger, { userId, owned, wasLetIn, skips }, more) => {
  if (!isWatched(more) || skips?.includes("queue")) return null;
  const hasHad = ({ item }: Claim): boolean =>
    wasLetIn ?? owned?.claims.some((claim) => claim.item.id === item.id) ?? false;
  return ledger.watcher.refusalToTake(ledger, userId, more, hasHad);
};

/** In the order in which a buyer hears of them. Seats come last, since choosing them gives the lines. */
const CHECKS = [byName, byTimes, byStock, byLimits, byQueues];

export const hasChoice = (lines: readonly WantedLine[]): boolean => lines.some(({ anyOf }) => anyOf);

/** Every way of getting units goes through here. It gives the lines as they would be stored, or why not, and changes nothing. */
export function linesToTake(ledger: Ledger, taking: Taking): StoredLine[] | NoUnits {
  if (hasChoice(taking.lines)) return firstThatFits(ledger, taking);
  const { claims, owned, skips } = taking;
  const more = owned ? surplusOf(claims, owned.claims) : claims;
  for (const check of CHECKS) {
    const refusal = check(ledger, taking, more);
    if (refusal) return refusal;
  }
  const lines = seatLines(ledger, taking.lines, claims, owned?.lines);
  if (!owned || !Array.isArray(lines)) return lines;
  // Other seats are taken from the free ones, even if they are no more than before.
  const swapped = claims.filter(({ item }) => {
    const had = new Set(ordinalsIn(owned.lines, item.id));
    return ordinalsIn(lines, item.id).some((ordinal) => !had.has(ordinal));
  });
  const isKept = isWatched(swapped) && !skips?.includes("queue");
  return byTimes(ledger, taking, swapped) ?? (isKept ? ledger.watcher.refusalByLists(ledger, swapped) : null) ?? lines;
}

/** Tries each line's choices in order, and goes back if a later line then has none. The refusal is that of the first choices. */
function firstThatFits(ledger: Ledger, taking: Taking): StoredLine[] | NoUnits {
  const { userId, claims, owned } = taking;
  const items = itemsBy(claims.map(({ item }) => item));
  const [open, fixed] = [taking.lines.filter(({ anyOf }) => anyOf), taking.lines.filter(({ anyOf }) => !anyOf)];
  const attempt = (cart: readonly WantedLine[]): StoredLine[] | NoUnits => {
    const merged = cart.length > 1 ? mergeWanted(cart) : cart;
    const lines = owned ? merged.map(owned.asBefore) : merged;
    const own = route({ userId, lines }, items);
    return Array.isArray(own) ? linesToTake(ledger, { ...taking, lines, claims: own }) : own;
  };
  const chosenFrom = ({ quantity, refunded, wishes }: WantedLine, sku: string): WantedLine =>
    wishes ? { sku, quantity, refunded, wishes } : { sku, quantity, refunded };
  const isOut = (sku: string, quantity: number): boolean => {
    const stock = items.has(sku) && ledger.stockOf(items.get(sku) as ItemSettings);
    return !stock || (!owned && stock.complete && stock.available < quantity);
  };
  let trials = 0;
  function search(cart: readonly WantedLine[], at: number): StoredLine[] | StockgateError | null {
    const line = open[at] as WantedLine;
    for (const sku of line.anyOf ?? []) {
      if (isOut(sku, line.quantity) || trials++ > MAX_TRIALS) continue;
      const longer = [...cart, chosenFrom(line, sku)];
      const result = attempt(longer);
      if (result instanceof StockgateError) return result;
      const found = Array.isArray(result) && (at + 1 === open.length ? result : search(longer, at + 1));
      if (found) return found;
    }
    return null;
  }
  return search(fixed, 0) ?? attempt(taking.lines.map(({ anyOf: _anyOf, ...line }) => line));
}

/** The identities with which a user has got a turn count for what they take in it. */
export function withTurn({ rows, rulebook }: View, holder: Holder, claims: readonly Claim[]): Holder {
  if (!isWatched(claims)) return holder;
  const more = rulebook.watcher.identitiesOfTurns(rows, holder.userId, claims);
  return more.length > 0 ? withIdentities(holder, more) : holder;
}

/** For an expired hold: the same seats, or any codes, since its own have never been shown. */
export function retakingOf(stored: StoredReservation, claims: readonly Claim[], skips: readonly Override[]): Taking {
  const { userId, identities, passesLimits } = stored;
  const lines = stored.lines.map(({ sku, quantity, refunded, itemId, pools, units, secret }): WantedLine => {
    return {
      sku,
      quantity,
      refunded,
      itemId,
      pools,
      ...(units && !secret && { wishes: [{ ...plainWish(quantity), units }] }),
    };
  });
  return { userId, identities, lines, claims, wasLetIn: true, skips: passesLimits ? [...skips, "limits"] : skips };
}

/** The units by which each claim is larger than the other list's on the same item. */
export function surplusOf(claims: readonly Claim[], others: readonly Claim[]): Claim[] {
  const otherUnits = new Map(others.map(({ item, units }) => [item.id, units]));
  return claims
    .map((claim) => ({ ...claim, units: claim.units - (otherUnits.get(claim.item.id) ?? 0) }))
    .filter(({ units }) => units > 0);
}
