import type { StockgateError } from "../../ledger/errors.js";
import type { Claim } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { NotOnSale, RefusalOf } from "../../ledger/refusals.js";
import { anyNotOnSale, soldOut } from "../../ledger/refusals.js";
import type { Rows } from "../../ledger/rows.js";
import { isWatched } from "../../ledger/rulebook.js";
import type { WantedLine } from "./cart.js";
import { limitReached } from "./refusals.js";
import type { StoredLine, StoredReservation } from "./reservation.js";
import { plainWish, seatLines } from "./seat-lines.js";
import { USER_TOTALS } from "./storage/rows.js";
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
    /** For a reservation that gives up some named units for others. */
    refusalToSwap(ledger: Ledger, claims: readonly Claim[]): NotYourTurn | null;
    /** The reservation has taken these units at its user's own request. */
    onWin(ledger: Ledger, stored: StoredReservation, claims: readonly Claim[]): void;
    onChange(ledger: Ledger, stored: StoredReservation, claims: readonly Claim[]): void;
  }
}

/** A check that a taking may pass over. Nothing passes over stock, or a cancellation. */
export type Skippable = "times" | "pause" | "limits" | "queue";

/** A user's wish for units. */
export type Taking = {
  userId: string;
  /** The whole cart that they would then have. */
  lines: WantedLine[];
  /** Those of `lines`. */
  claims: readonly Claim[];
  /** The cart that this one replaces. Its units count as theirs, and only the surplus is checked. */
  owned?: { lines: readonly StoredLine[]; claims: readonly Claim[] };
  /** They have been through the waiting rooms of these items before, as a late payer has. */
  wasLetIn?: true;
  skips?: readonly Skippable[];
};

type Check = (ledger: Ledger, taking: Taking, more: readonly Claim[]) => NotOnSale | CannotTake | null;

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

const byLimits: Check = ({ rows }, { userId, skips }, more) => {
  if (skips?.includes("limits")) return null;
  for (const { item, units } of more) {
    if (item.perUserLimit === null) continue;
    const used = rows.find(USER_TOTALS, { itemId: item.id, userId })?.units ?? 0;
    if (used + units > item.perUserLimit) return limitReached(item.sku, item.perUserLimit, used);
  }
  return null;
};

const byQueues: Check = (ledger, { userId, owned, wasLetIn, skips }, more) => {
  if (!isWatched(more) || skips?.includes("queue")) return null;
  const hasHad = ({ item }: Claim): boolean =>
    wasLetIn ?? owned?.claims.some((claim) => claim.item.id === item.id) ?? false;
  return ledger.watcher.refusalToTake(ledger, userId, more, hasHad);
};

/** In the order in which a buyer hears of them. Seats come last, since choosing them gives the lines. */
const CHECKS = [byTimes, byStock, byLimits, byQueues];

/** Declares what `linesToTake` reads. */
export function wantToTake(rows: Rows, userId: string, claims: readonly Claim[]): void {
  for (const { item } of claims) if (item.perUserLimit !== null) rows.want(USER_TOTALS, { itemId: item.id, userId });
}

/** Every way of getting units goes through here. It gives the lines as they would be stored, or why not, and changes nothing. */
export function linesToTake(ledger: Ledger, taking: Taking): StoredLine[] | NotOnSale | CannotTake | StockgateError {
  const { claims, owned, skips } = taking;
  const more = owned ? surplusOf(claims, owned.claims) : claims;
  for (const check of CHECKS) {
    const refusal = check(ledger, taking, more);
    if (refusal) return refusal;
  }
  const lines = seatLines(ledger, taking.lines, claims, owned?.lines);
  if (!owned || !Array.isArray(lines)) return lines;
  // Other seats are taken from the free ones, even if they are no more than before.
  const swapped = claims.filter(({ item }) =>
    lines.some((line) => line.itemId === item.id && hasOtherUnits(line, owned.lines)),
  );
  const isKept = isWatched(swapped) && !skips?.includes("queue");
  return byTimes(ledger, taking, swapped) ?? (isKept ? ledger.watcher.refusalToSwap(ledger, swapped) : null) ?? lines;
}

/** For an expired hold: the same seats, or any codes, since its own have never been shown. */
export function retakingOf(
  { userId, lines }: StoredReservation,
  claims: readonly Claim[],
  skips: readonly Skippable[],
): Taking {
  const wanted = lines.map(({ sku, quantity, refunded, itemId, pools, units, secret }): WantedLine => {
    return {
      sku,
      quantity,
      refunded,
      itemId,
      pools,
      ...(units && !secret && { wishes: [{ ...plainWish(quantity), units }] }),
    };
  });
  return { userId, lines: wanted, claims, wasLetIn: true, skips };
}

export function hasOtherUnits({ itemId, units = [] }: StoredLine, previous: readonly StoredLine[]): boolean {
  const had = previous.find((line) => line.itemId === itemId)?.units ?? [];
  return units.some((id) => !had.includes(id));
}

/** The units by which each claim is larger than the other list's on the same item. */
export function surplusOf(claims: readonly Claim[], others: readonly Claim[]): Claim[] {
  const otherUnits = new Map(others.map(({ item, units }) => [item.id, units]));
  return claims
    .map((claim) => ({ ...claim, units: claim.units - (otherUnits.get(claim.item.id) ?? 0) }))
    .filter(({ units }) => units > 0);
}
