import type { By } from "../../ledger/events.js";
import type { Claim } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import { claimsAmong } from "../../ledger/routing.js";
import { isWatched } from "../../ledger/rulebook.js";
import type { UnitState } from "../../ledger/stock.js";
import { countForLimits, withIdentities } from "./limits.js";
import { changed } from "./on-reservation.js";
import type { StoredLine, StoredReservation } from "./reservation.js";
import { countedLines, toEvent } from "./reservation.js";
import { returnUnits, takeUnits } from "./seat-lines.js";
import { RESERVATIONS } from "./storage/rows.js";
import { unitStateOf } from "./transitions.js";
import type { Changed, ReservationStatus } from "./types.js";

// What the commands on reservations share.

export type Order = Pick<StoredReservation, "userId" | "idempotencyKey" | "paymentId" | "metadata" | "identities"> & {
  by?: By;
  holdMs: number;
  confirm: boolean;
};

export function isOverdue({ expiresAt }: StoredReservation, now: string): boolean {
  return expiresAt !== null && expiresAt <= now;
}

export function createReservation(
  ledger: Ledger,
  command: Order,
  lines: StoredLine[],
  claims: readonly Claim[],
): StoredReservation {
  const { userId, idempotencyKey, confirm, paymentId } = command;
  const id = ledger.random.newId();
  const stored: StoredReservation = {
    id,
    userId,
    idempotencyKey,
    confirmedAtOnce: confirm,

    status: confirm ? "confirmed" : "held",
    lines,
    createdAt: ledger.now,
    updatedAt: ledger.now,
    confirmedAt: confirm ? ledger.now : null,
    expiresAt: confirm ? null : deadlineOf(ledger, ledger.now, command.holdMs, claims),
    paymentId,
    metadata: command.metadata,
    changedBy: null,
    firstLines: null,
    secondPayments: null,
    replacedPayments: null,
    identities: command.identities,
    transfer: null,
    passesLimits: command.by?.override?.includes("limits") ?? false,
  };
  moveUnits(ledger, stored, claims, "available", unitStateOf(stored.status));
  takeUnits(ledger, lines, claims);
  ledger.rows.insert(RESERVATIONS, stored);

  report(ledger, stored.status, stored, null);
  return stored;
}

/** `holdMs` from now, or as late as the items let a hold last that was made at `createdAt`. */
export function deadlineOf(ledger: Ledger, createdAt: string, holdMs: number, claims: readonly Claim[]): string {
  let inMs = holdMs;
  for (const { item } of claims) {
    if (item.maxHoldMs !== null) inMs = Math.min(inMs, Date.parse(createdAt) + item.maxHoldMs - Date.parse(ledger.now));
  }
  return ledger.timeIn(inMs);
}

/** Moves the units, and keeps the user's totals in step. */
export function moveUnits(
  ledger: Ledger,
  stored: StoredReservation,
  claims: readonly Claim[],
  from: UnitState,
  to: UnitState,
): void {
  if (from === to) return;
  for (const { item, homeShard, units } of claims) ledger.stockOf(item).move(homeShard, units, from, to);
  if (from === "available" || to === "available") countForLimits(ledger, stored, claims, from === "available" ? 1 : -1);
}

/** From now on the reservation's units count for these identities too. */
export function addIdentities(
  ledger: Ledger,
  stored: StoredReservation,
  added: readonly string[],
  claims: readonly Claim[],
): void {
  if (added.length === 0) return;
  ledger.rows.update(RESERVATIONS, stored, { identities: withIdentities(stored, added).identities });
  if (unitStateOf(stored.status) === "available") return;
  countForLimits(ledger, stored, claimsAmong(stored.userId, countedLines(stored), claims), 1, [...added]);
}

export function identitiesNewTo(
  { identities }: StoredReservation,
  given: readonly string[] | null | undefined,
): readonly string[] {
  return given?.filter((identity) => !identities?.includes(identity)) ?? NONE;
}

const NONE: readonly string[] = [];

/** Takes sold units out of the stock. */
export function writeOff(ledger: Ledger, stored: StoredReservation, claims: readonly Claim[]): void {
  const { confirmedAt } = stored;
  countForLimits(ledger, stored, claims, -1);
  for (const { item, homeShard, units } of claims) {
    const stock = ledger.stockOf(item);
    stock.writeOff(homeShard, units);
    // A count of the whole stock had these units in it, and one of the shelf had those that were sold after it.
    const { shortOf, shortSince } = stock.item;
    if (shortOf === "stock" || (shortSince && confirmedAt && confirmedAt > shortSince))
      ledger.lowerShortfall(stock, units, 0);
  }
}

export function updateReservation(
  { rows, now }: Ledger,
  stored: StoredReservation,
  changes: Partial<StoredReservation>,
): void {
  rows.update(RESERVATIONS, stored, changes);
  rows.update(RESERVATIONS, stored, { updatedAt: now });
}

/** Adds the event `reservation.<type>`. */
export function report(
  ledger: Ledger,
  type: string,
  stored: StoredReservation,
  previousStatus: ReservationStatus | null,
  more?: object,
): void {
  ledger.events.push(toEvent(type, stored, previousStatus, more));
}

/** Gives the reservation a status, with the move of units and the event that go with it. The same status is a replay. */
export function changeStatus(
  ledger: Ledger,
  stored: StoredReservation,
  to: ReservationStatus,
  claims: readonly Claim[],
): Changed {
  const from = stored.status;
  if (to !== from) {
    moveUnits(ledger, stored, claims, unitStateOf(from), unitStateOf(to));
    const [hadUnits, hasUnits] = [from, to].map((status) => unitStateOf(status) !== "available");
    if (hasUnits && !hadUnits) takeUnits(ledger, stored.lines, claims);
    if (hadUnits && !hasUnits) returnUnits(ledger, stored.lines, claims);
    updateReservation(ledger, stored, {
      status: to,
      confirmedAt: to === "confirmed" ? ledger.now : stored.confirmedAt,
      expiresAt: to === "expired" ? stored.expiresAt : null,
    });
    report(ledger, to, stored, from);
    if (isWatched(claims)) ledger.watcher.onChange(ledger, stored, claims);
  }
  return changed(stored, to === from);
}
