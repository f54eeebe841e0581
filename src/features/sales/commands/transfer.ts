import type { StockgateError } from "../../../ledger/errors.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { By } from "../../../ledger/events.js";
import { byOf } from "../../../ledger/events.js";
import type { Claim } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { anyNotOnSale } from "../../../ledger/refusals.js";
import { claimsAmong } from "../../../ledger/routing.js";
import { decideOnce, keptFor, wantRequest } from "../../items/keyed.js";
import type { WantedLine } from "../cart.js";
import { describeLines, mergeLines } from "../cart.js";
import type { TransferInput } from "../inputs.js";
import type { Holder } from "../limits.js";
import { countForLimits, holdersOf, refusalByLimits, wantToTake } from "../limits.js";
import { linesWithout, partsOf } from "../line-parts.js";
import type { OnReservation } from "../on-reservation.js";
import { changed, onReservation, requestKeyOf } from "../on-reservation.js";
import { invalidState, refusalAbout } from "../refusals.js";
import type { StoredReservation } from "../reservation.js";
import { poolUnitsOf, toEventLines, toReservation } from "../reservation.js";
import { report, updateReservation } from "../reservation-changes.js";
import { RESERVATIONS } from "../storage/rows.js";
import type { TransferResult } from "../types.js";

type Request = {
  kind: "transfer";
  idempotencyKey: string;
  toUserId: string;
  /** Merged by sku. Null gives all that is left. */
  wanted: WantedLine[] | null;
  identities: string[] | null;
  by: By;
};

export type Transfer = OnReservation & Request;

export function toTransfer(input: TransferInput, identities: string[] | null = null): Request {
  const { idempotencyKey, toUserId, lines } = input;
  return {
    kind: "transfer",
    idempotencyKey,
    toUserId: String(toUserId),
    wanted: lines ? mergeLines(lines) : null,
    identities,
    by: byOf(input),
  };
}

const receiverOf = ({ toUserId, identities }: Transfer): Holder => ({ userId: toUserId, identities });

/** The units stay sold throughout, so no queue or sale time has a say. */
export const transfer = onReservation<Transfer, TransferResult>({
  traffic: "changes",
  // The receiver has another home shard.
  locksAllShards: true,

  reads(rows, command, claims) {
    wantRequest(rows, requestKeyOf(command));
    wantToTake(rows, receiverOf(command), claims);
  },

  readsNext(rows, _stored, command) {
    const kept = keptFor<{ id: string }>(rows, requestKeyOf(command));
    if (kept) rows.want(RESERVATIONS, kept);
  },

  decide(ledger, stored, command, claims) {
    const { toUserId, wanted } = command;
    let id = "";
    const done = (receivedId: string, replayed: boolean): TransferResult => {
      const received = ledger.rows.find(RESERVATIONS, { id: receivedId });
      return received
        ? { ...changed(stored, replayed), received: toReservation(received) }
        : invalidState(stored, "transferred again, and its gift has been pruned");
    };
    return decideOnce(ledger, requestKeyOf(command), JSON.stringify([toUserId, wanted && describeLines(wanted)]), {
      first() {
        const received = giveAway(ledger, stored, command, claims);
        if (!("id" in received)) return received;
        id = received.id;
        return done(id, false);
      },
      keep: () => ({ id }),
      replay: (kept) => done(kept.id, true),
      reused: () => refusalAbout(stored, "key_reused"),
    });
  },
});

function giveAway(
  ledger: Ledger,
  stored: StoredReservation,
  command: Transfer,
  claims: readonly Claim[],
): StoredReservation | Exclude<TransferResult, { ok: true }> | StockgateError {
  if (command.toUserId === stored.userId)
    return invalidRequest("toUserId", "must be another user than the reservation's");
  if (stored.status !== "confirmed") return invalidState(stored, "transferred");
  const parts = partsOf(stored.lines, command.wanted);
  if (!Array.isArray(parts)) return parts ?? refusalAbout(stored, "over_refund");
  if (parts.some(({ secret }) => secret))
    return invalidState(stored, "transferred, since its giver has seen its codes");
  const [receiver, given] = [receiverOf(command), claimsAmong(command.toUserId, parts, claims)];
  // A cancellation must find every sale that it has yet to refund.
  const cancelled = anyNotOnSale(
    given.filter(({ item }) => item.ended === "cancelled"),
    ledger.now,
  ) as RefusalOf<"closed"> | null;
  const refusal =
    cancelled ?? (command.by.override?.includes("limits") ? null : refusalByLimits(ledger, holdersOf(receiver), given));
  if (refusal) return refusal;

  const [id, { now }] = [ledger.random.newId(), ledger];
  const received: StoredReservation = {
    ...stored,
    ...receiver,
    id,
    idempotencyKey: id,
    confirmedAtOnce: true,
    lines: parts,
    createdAt: now,
    updatedAt: now,
    paymentId: null,
    metadata: null,
    changedBy: null,
    firstLines: null,
    secondPayments: null,
    replacedPayments: null,
    transfer: { from: stored.id, paidBy: stored.transfer?.paidBy ?? stored.id },
    passesLimits: false,
  };
  ledger.rows.insert(RESERVATIONS, received);
  countForLimits(ledger, received, given, 1);
  updateReservation(ledger, stored, {
    lines: linesWithout(stored.lines, parts, "transferred"),
    firstLines: stored.firstLines ?? stored.lines,
  });
  report(ledger, "transferred", stored, "confirmed", {
    lines: toEventLines(parts),
    pools: poolUnitsOf(parts),
    receivedId: id,
  });
  // It moves no stock, and so has no change of status.
  report(ledger, "received", received, "confirmed", { transferredFrom: stored.id });
  return received;
}
