import type { Claim } from "../../ledger/item.js";
import { whyNotOnSale } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import { claimsAmong } from "../../ledger/routing.js";
import type { WantedLine } from "../sales/cart.js";
import type { Line } from "../sales/inputs.js";
import type { StoredLine } from "../sales/reservation.js";
import { createReservation } from "../sales/reservation-changes.js";
import { linesToTake } from "../sales/taking.js";
import { choicesOf, sellableTogether } from "./choices.js";
import { changeEntry } from "./entries.js";
import { couldServe, refusalByLists } from "./guard.js";
import { isInGrace } from "./presence.js";
import type { StoredEntry, StoredQueue } from "./types.js";

// `claims` are those of all the queue's items and their pools, and `front` its first waiting entries in order.

/** No more than `maxActive` are open, nor than there are units to sell. */
export function turnsToOpen(ledger: Ledger, queue: StoredQueue, claims: readonly Claim[]): number {
  return Math.min(queue.maxActive, unitsToSell(ledger, queue, claims)) - queue.tally.counts.granted;
}

export function unitsToSell(ledger: Ledger, queue: StoredQueue, claims: readonly Claim[]): number {
  const left = new Map(
    claims.map(({ item }) => [item, whyNotOnSale(item, ledger.now) ? 0 : ledger.stockOf(item).available]),
  );
  const needs = queue.skus
    .map((sku) => claimsAmong("", [{ sku, quantity: 1 }], claims))
    .filter((needed) => !refusalByLists(ledger, needed))
    .map((needed) => needed.map(({ item, units }) => [item, units] as const));
  return sellableTogether(left, needs);
}

export function grantTurns(ledger: Ledger, queue: StoredQueue, front: StoredEntry[], claims: readonly Claim[]): void {
  if (front.length === 0) return;
  const { grantMs, absentAfterMs } = queue;
  const [grantedUntil, dueAt] = [ledger.timeIn(grantMs), ledger.timeIn(Math.min(grantMs, absentAfterMs || grantMs))];
  let open = turnsToOpen(ledger, queue, claims);
  for (const entry of front) {
    if (open <= 0) return;
    const isAbsent = absentAfterMs > 0 && entry.dueAt !== null && entry.dueAt <= ledger.now;
    if (isAbsent && isInGrace(ledger, queue)) return;
    changeEntry(ledger, queue, entry, isAbsent ? { state: "absent" } : { state: "granted", grantedUntil, dueAt });
    if (!isAbsent) open -= 1;
  }
}

function choicesToGrant(
  ledger: Ledger,
  queue: StoredQueue,
  lines: readonly Line[],
  all: readonly Claim[],
): WantedLine[][] {
  return choicesOf(lines).filter(
    (cart) => couldServe(ledger, queue, cart) && !refusalByLists(ledger, claimsAmong("", cart, all), queue),
  );
}

/** The numbers of the carts that the free units could serve. */
export function cartsToServe(ledger: Ledger, queue: StoredQueue, all: readonly Claim[]): number[] {
  if (queue.tally.counts.granted >= queue.maxActive) return [];
  return Object.entries(queue.tally.carts).flatMap(([cart, { lines }]) =>
    choicesToGrant(ledger, queue, lines, all).length > 0 ? Number(cart) : [],
  );
}

function firstToTake(
  ledger: Ledger,
  { userId, identities }: StoredEntry,
  choices: readonly WantedLine[][],
  all: readonly Claim[],
): StoredLine[] | null {
  for (const cart of choices) {
    const claims = claimsAmong(userId, cart, all);
    const lines = linesToTake(ledger, { userId, identities, lines: cart, claims, skips: ["queue"] });
    if (Array.isArray(lines)) return lines;
  }
  return null;
}

export function grantHolds(ledger: Ledger, queue: StoredQueue, front: StoredEntry[], all: readonly Claim[]): void {
  for (const entry of front) {
    if (queue.tally.counts.granted >= queue.maxActive) return;
    const wanted = queue.tally.carts[entry.cart]?.lines;
    // Without locks, an entry can be read that is newer than the tally.
    const choices = wanted ? choicesToGrant(ledger, queue, wanted, all) : [];
    if (choices.length === 0) {
      if (queue.strict) return;
      continue;
    }
    const { userId, identities } = entry;
    const lines = firstToTake(ledger, entry, choices, all);
    // Units would be kept from the public for ever for a user who has reached their limit.
    if (!lines) {
      changeEntry(ledger, queue, entry, { state: "lapsed" });
      continue;
    }
    const order = {
      userId,
      idempotencyKey: ledger.random.newId(),
      holdMs: queue.grantMs,
      confirm: false,
      paymentId: null,
      metadata: null,
      identities,
    };
    const { id, expiresAt } = createReservation(ledger, order, lines, claimsAmong(userId, lines, all));
    changeEntry(ledger, queue, entry, { state: "granted", grantedUntil: expiresAt, reservationId: id });
  }
}
