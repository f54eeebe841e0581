import type { CommandRules, OnReservation } from "../command-rules.js";
import type { AmendInput } from "../inputs.js";
import { type Ledger, wantToTake } from "../ledger.js";
import { endTurns, followHold } from "../queues/entries.js";
import { refusalByLists } from "../queues/guard.js";
import {
  type Claim,
  type StoredLine,
  type StoredReservation,
  toEventLines,
  toReservation,
  type WantedLine,
} from "../records.js";
import { anyNotOnSale, invalidState, refusalAbout, unknownReservation } from "../refusals.js";
import { findReservation, wantReservation } from "../reservation-changes.js";
import { claimsAmong, describeLines, isSameCart, mergeLines } from "../routing.js";
import type { AmendResult } from "../types.js";
import { returnUnits, seatLines, takeUnits } from "../units/lines.js";

type Request = {
  kind: "amend";
  idempotencyKey: string;
  /** The whole new cart, merged by sku. Its items are locked together with the old cart's. */
  newLines: WantedLine[];
};

export type Amend = OnReservation & Request;

export function toAmend({ idempotencyKey, lines }: AmendInput): Request {
  return { kind: "amend", idempotencyKey, newLines: mergeLines(lines) };
}

export const amend: CommandRules<Amend, AmendResult> = {
  traffic: "changes",

  reads(rows, command, claims) {
    wantReservation(rows, command);
    rows.want("amendments", command);
    wantToTake(rows, command.userId, claims);
  },

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    if (!stored) return unknownReservation();
    const { reservationId, idempotencyKey, userId, newLines } = command;
    const request = JSON.stringify(describeLines(newLines));
    const earlier = ledger.rows.find("amendments", command);
    if (earlier && earlier.request !== request) return refusalAbout(stored, "key_reused");
    if (earlier) return { ok: true, reservation: toReservation(stored), replayed: true };
    if (stored.status !== "held") return invalidState(stored, "amended");

    const previousLines = stored.lines;
    const [before, after] = [claimsAmong(userId, previousLines, claims), claimsAmong(userId, newLines, claims)];
    const more = surplusOf(after, before);
    const wasLetIn = ({ item }: Claim): boolean => before.some((claim) => claim.item === item);
    const lifeMs = Date.parse(stored.expiresAt as string) - Date.parse(stored.createdAt);
    if (more.some(({ item }) => lifeMs > (item.maxHoldMs ?? lifeMs)))
      return invalidState(stored, "given an item whose maxHoldMs it outlasts");
    const lines =
      anyNotOnSale(more, ledger.now) ??
      ledger.refusalToTake(userId, more, wasLetIn) ??
      seatLines(ledger, newLines, after, previousLines);
    if (!Array.isArray(lines)) return lines;
    // Other seats are taken from the free ones, even if they are no more than before.
    const swapped = after.filter(({ item }) =>
      lines.some((line) => line.sku === item.sku && hasOtherUnits(line, previousLines)),
    );
    const refusal = anyNotOnSale(swapped, ledger.now) ?? refusalByLists(ledger, swapped);
    if (refusal) return refusal;

    ledger.rows.insert("amendments", { reservationId, idempotencyKey, request, at: ledger.now });
    if (isSameCart(previousLines, lines) && !lines.some((line) => hasOtherUnits(line, previousLines))) {
      return { ok: true, reservation: toReservation(stored), replayed: true };
    }
    ledger.move(userId, surplusOf(before, after), "held", "available");
    ledger.move(userId, more, "available", "held");
    returnUnits(ledger, previousLines, before);
    takeUnits(ledger, lines, after);
    endTurns(ledger, stored, more);
    const itemId = linkItems(ledger, stored, before, after);
    ledger.updateReservation(stored, { itemId, lines, firstLines: stored.firstLines ?? previousLines });
    ledger.report("amended", stored, "held", { previousLines: toEventLines(previousLines) });
    followHold(ledger, stored, claims);
    return { ok: true, reservation: toReservation(stored), replayed: false };
  },
};

function hasOtherUnits({ sku, units = [] }: StoredLine, previous: readonly StoredLine[]): boolean {
  const had = previous.find((line) => line.sku === sku)?.units ?? [];
  return units.some((id) => !had.includes(id));
}

/** The units by which each claim is larger than the other list's on the same item. */
function surplusOf(claims: readonly Claim[], others: readonly Claim[]): Claim[] {
  const otherUnits = new Map(others.map(({ item, units }) => [item.id, units]));
  return claims
    .map((claim) => ({ ...claim, units: claim.units - (otherUnits.get(claim.item.id) ?? 0) }))
    .filter(({ units }) => units > 0);
}

/** Keeps the rows in step by which an item finds its reservations. Returns the new first item. */
function linkItems({ rows }: Ledger, stored: StoredReservation, before: Claim[], after: Claim[]): number {
  const firstId = (after[0] as Claim).item.id;
  const othersOf = (claims: Claim[], first: number): Set<number> =>
    new Set(claims.map(({ item }) => item.id).filter((id) => id !== first));
  const [old, fresh] = [othersOf(before, stored.itemId), othersOf(after, firstId)];
  const reservationId = stored.id;
  for (const itemId of old) if (!fresh.has(itemId)) rows.remove("otherClaims", { itemId, reservationId });
  for (const itemId of fresh) if (!old.has(itemId)) rows.insert("otherClaims", { itemId, reservationId });
  return firstId;
}
