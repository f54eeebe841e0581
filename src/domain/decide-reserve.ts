import type { Books } from "./books.js";
import type { Draw, ReserveCommand } from "./commands.js";
import { takePayment } from "./decide-change.js";
import { type ItemState, type StoredReservation, sumOf, toReservation, userKeyOf } from "./records.js";
import { invalidState, notOnSale, refusalAbout, soldOut } from "./refusals.js";
import { figureOf } from "./transitions.js";
import type { Refusal, ReservationResult } from "./types.js";

export function decideReserve(books: Books, command: ReserveCommand, draws: readonly Draw[]): ReservationResult {
  const { userId, idempotencyKey, confirm, paymentId } = command;
  const earlier = books.byKey.get(userKeyOf(command));
  if (earlier) {
    const alreadyPaid = bringsPayment(command, earlier) ? takePayment(books, earlier, paymentId) : null;
    return alreadyPaid ?? replay(command, earlier);
  }
  const refusal = anyNotOnSale(draws, books.now) ?? books.refusalToTake(userId, draws);
  if (refusal) return refusal;

  const stored: StoredReservation = {
    id: books.newId(),
    userId,
    idempotencyKey,
    confirmedAtOnce: confirm,
    status: confirm ? "confirmed" : "held",
    lines: command.lines,
    createdAt: books.now,
    updatedAt: books.now,
    confirmedAt: confirm ? books.now : null,
    expiresAt: confirm ? null : books.deadlineIn(command.holdMs),
    paymentId,
    metadata: command.metadata,
  };
  books.move(userId, draws, "available", figureOf(stored.status));
  books.add(stored, draws);
  if (paymentId !== null) books.addPayment(stored.id, paymentId);
  books.report(stored.status, stored, null);
  return { ok: true, reservation: toReservation(stored), replayed: false };
}

/** What MySQL had at one moment, read without locks. */
export type Snapshot = {
  now: string;
  items: ReadonlyMap<string, ItemState>;
  byKey: ReadonlyMap<string, StoredReservation>;
};

/** The answer that needs no write, and so no lock; null if only a round can tell. Same order of checks as above. */
export function screenReserve(
  snapshot: Snapshot,
  command: ReserveCommand,
  draws: readonly Draw[],
): ReservationResult | null {
  const earlier = snapshot.byKey.get(userKeyOf(command));
  if (earlier) return bringsPayment(command, earlier) ? null : replay(command, earlier);
  const refusal = anyNotOnSale(draws, snapshot.now);
  if (refusal) return refusal;
  for (const { item, units } of draws) {
    const shards = snapshot.items.get(item.sku)?.shards;
    if (shards && sumOf(shards, "available") < units) return soldOut(item.sku, shards);
  }
  return null;
}

export function anyNotOnSale(draws: readonly Draw[], now: string): Refusal | null {
  for (const { item } of draws) {
    const refusal = notOnSale(item, now);
    if (refusal) return refusal;
  }
  return null;
}

function replay(command: ReserveCommand, earlier: StoredReservation): ReservationResult {
  if (!isSameRequest(command, earlier)) return refusalAbout(earlier, "key_reused");
  // A success here would have the shop charge for a dead hold.
  if (figureOf(earlier.status) === "available") return invalidState(earlier, "reserved again with the same key");
  return { ok: true, reservation: toReservation(earlier), replayed: true };
}

function isSameRequest({ confirm, lines }: ReserveCommand, earlier: StoredReservation): boolean {
  return (
    confirm === earlier.confirmedAtOnce &&
    lines.length === earlier.lines.length &&
    lines.every((line) => earlier.lines.some(({ sku, quantity }) => sku === line.sku && quantity === line.quantity))
  );
}

/** A retry that names the first payment, or that confirms with a second one, has something to record. */
function bringsPayment(command: ReserveCommand, earlier: StoredReservation): boolean {
  if (command.paymentId === null || command.paymentId === earlier.paymentId) return false;
  return (earlier.paymentId === null || command.confirm) && isSameRequest(command, earlier);
}
