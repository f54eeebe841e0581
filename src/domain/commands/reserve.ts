import type { CommandRules, Snapshot } from "../command-rules.js";
import type { ReserveInput } from "../inputs.js";
import { type Ledger, wantToTake } from "../ledger.js";
import { takePayment, wantPayment } from "../payments.js";
import { endTurns } from "../queues/entries.js";
import { type Claim, type StoredReservation, sumOf, toReservation, type WantedLine } from "../records.js";
import { anyNotOnSale, invalidState, refusalAbout, soldOut } from "../refusals.js";
import { createReservation, type Order } from "../reservation-changes.js";
import { isSameCart, mergeLines } from "../routing.js";
import { isPaid, unitStateOf } from "../transitions.js";
import type { ReserveResult } from "../types.js";
import { seatLines } from "../units/lines.js";
import { DEFAULT_HOLD_MS } from "../values.js";

export type Reserve = Order & { kind: "reserve"; lines: WantedLine[] };

const isNeverLetIn = (): boolean => false;

export function toReserve(input: ReserveInput): Reserve {
  return {
    kind: "reserve",
    userId: String(input.userId),
    idempotencyKey: input.idempotencyKey,
    lines: mergeLines(input.lines),
    holdMs: input.holdMs ?? DEFAULT_HOLD_MS,
    confirm: input.confirm ?? false,
    paymentId: input.paymentId ?? null,
    // A copy, since the caller may change theirs while the call waits.
    metadata: input.metadata ? JSON.parse(JSON.stringify(input.metadata)) : null,
  };
}

export const reserve: CommandRules<Reserve, ReserveResult> = {
  traffic: "purchases",

  reads(rows, command, claims) {
    rows.want("reservationsByKey", command);
    wantToTake(rows, command.userId, claims);
  },

  readsNext(rows, command) {
    const earlier = command.paymentId !== null && rows.find("reservationsByKey", command);
    if (earlier) wantPayment(rows, earlier, command.paymentId);
  },

  decide(ledger, command, claims) {
    const earlier = ledger.rows.find("reservationsByKey", command);
    if (earlier) return retry(ledger, command, earlier);
    const lines =
      anyNotOnSale(claims, ledger.now) ??
      ledger.refusalToTake(command.userId, claims, isNeverLetIn) ??
      seatLines(ledger, command.lines, claims);
    if (!Array.isArray(lines)) return lines;
    const stored = createReservation(ledger, command, lines, claims);
    endTurns(ledger, stored, claims);
    return { ok: true, reservation: toReservation(stored), replayed: false };
  },

  screen: { reads: (rows, command) => rows.want("reservationsByKey", command), decide: screen },
};

/** The same checks as `decide`, in the same order. */
function screen({ rows, items, now }: Snapshot, command: Reserve, claims: readonly Claim[]): ReserveResult | null {
  const earlier = rows.find("reservationsByKey", command);
  if (earlier) return bringsPayment(command, earlier) ? null : replay(command, earlier);
  const refusal = anyNotOnSale(claims, now);
  if (refusal) return refusal;
  for (const { item, units } of claims) {
    const shards = items.get(item.sku)?.shards;
    if (shards && sumOf(shards, "available") < units) return soldOut(item.sku, shards);
  }
  return null;
}

function retry(ledger: Ledger, command: Reserve, earlier: StoredReservation): ReserveResult {
  if (!bringsPayment(command, earlier)) return replay(command, earlier);
  const alreadyPaid = takePayment(ledger, earlier, command.paymentId);
  if (!alreadyPaid) ledger.report("payment_added", earlier, earlier.status);
  return alreadyPaid ?? replay(command, earlier);
}

function replay(command: Reserve, earlier: StoredReservation): ReserveResult {
  if (!isSameRequest(command, earlier)) return refusalAbout(earlier, "key_reused");
  // A success here would have the shop charge for a dead hold.
  if (unitStateOf(earlier.status) === "available") return invalidState(earlier, "reserved again with the same key");
  return { ok: true, reservation: toReservation(earlier), replayed: true };
}

function isSameRequest({ confirm, lines }: Reserve, earlier: StoredReservation): boolean {
  const first = earlier.firstLines ?? earlier.lines;
  // A guess at a secret unit must not be told from a wrong one.
  const hasNamedUnits = ({ sku, wishes = [] }: WantedLine): boolean => {
    const { units, secret } = first.find((line) => line.sku === sku) ?? {};
    return wishes.flatMap((wish) => wish.units ?? []).every((id) => !secret && units?.includes(id));
  };
  return confirm === earlier.confirmedAtOnce && isSameCart(lines, first) && lines.every(hasNamedUnits);
}

/** A retry has something to record if it confirms with a new payment, or names the first for an unpaid hold. */
function bringsPayment(command: Reserve, earlier: StoredReservation): boolean {
  if (command.paymentId === null || command.paymentId === earlier.paymentId) return false;
  const isFirstNamed = earlier.paymentId === null && !isPaid(earlier.status);
  return (command.confirm || isFirstNamed) && isSameRequest(command, earlier);
}
