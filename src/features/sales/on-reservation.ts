import type { Command, CommandRules } from "../../ledger/command.js";
import type { StockgateError } from "../../ledger/errors.js";
import type { Fence } from "../../ledger/fence.js";
import { ownerWentSilent } from "../../ledger/fence.js";
import type { Claim } from "../../ledger/item.js";
import type { Ledger, View } from "../../ledger/ledger.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import type { OnLines } from "../../ledger/routing.js";
import type { Rows } from "../../ledger/rows.js";
import type { RequestKey } from "../items/keyed.js";
import { decideOnce } from "../items/keyed.js";
import { isSameRoute } from "./cart.js";
import { hasWindow, wantToTake } from "./limits.js";
import { refusalAbout, unknownReservation } from "./refusals.js";
import type { StoredReservation } from "./reservation.js";
import { markArchived, toReservation } from "./reservation.js";
import { RESERVATIONS } from "./storage/rows.js";
import type { Changed, Reservation } from "./types.js";

/** `changeReservation` fills these in, and the command is routed again if the reservation's have changed since. */
export type OnReservation = Omit<OnLines, "newLines"> & { reservationId: string };

type WithoutReservation<C> = C extends OnReservation ? Omit<C, keyof OnReservation> : never;

/** A command on a reservation, before that has been looked up. */
export type Change = WithoutReservation<Command>;

export type Route = Pick<StoredReservation, "id" | "userId" | "lines">;

export function changeOf({ id, userId, lines }: Route, change: Change): Command {
  return { reservationId: id, userId, lines, ...change };
}

type ReservationRules<C extends OnReservation, A extends { ok: boolean }> = Pick<
  CommandRules<C, A>,
  "traffic" | "reads" | "inAnyOrder" | "locksAllShards"
> & {
  readsNext?(rows: Rows, stored: StoredReservation, command: C, claims: readonly Claim[], view: View): void;
  decide(ledger: Ledger, stored: StoredReservation, command: C, claims: readonly Claim[]): A | StockgateError;
};

/** The rules of a command that is given its reservation, locked. One that answers with it can be forwarded to an owner. */
export function onReservation<C extends OnReservation, A extends { ok: boolean }>(
  own: ReservationRules<C, A>,
  { isForwarded = false } = {},
): CommandRules<C, A | RefusalOf<"unknown_reservation">> {
  const find = (rows: Rows, { reservationId }: C): StoredReservation | undefined =>
    rows.find(RESERVATIONS, { id: reservationId });
  return {
    ...own,
    subjectForWriter,
    reads(rows, command, claims) {
      rows.want(RESERVATIONS, { id: command.reservationId });
      own.reads?.(rows, command, claims);
    },
    readsNext(rows, command, claims, view) {
      const isWindowed = claims.some(hasWindow);
      const stored = (isWindowed || own.readsNext) && find(rows, command);
      // After an erasure the command is routed again, and nothing of the new user's has been read.
      if (!stored || stored.userId !== command.userId) return;
      // Any change may give units back.
      if (isWindowed) wantToTake(rows, stored, claims);
      own.readsNext?.(rows, stored, command, claims, view);
    },
    reroute(rows, command) {
      const { lines, userId } = find(rows, command) ?? command;
      return userId === command.userId && isSameRoute(lines, command.lines) ? null : { ...command, lines, userId };
    },
    decide(ledger, command, claims) {
      const stored = find(ledger.rows, command);
      if (!stored) return unknownReservation();
      return own.decide(ledger, showArchived(stored, claims), command, claims);
    },
    ...(isForwarded && {
      settleFence: (ledger, fence, answer, command) => settleFence(ledger, fence, answer, find(ledger.rows, command)),
    }),
  };
}

/** Marks the reservation's lines whose items have been archived, as callers are to see them. */
export function showArchived(stored: StoredReservation, claims: readonly Claim[]): StoredReservation {
  if (claims.some(({ item }) => item.ended === "archived")) {
    const archived = claims.flatMap(({ item }) => (item.ended === "archived" ? item.id : []));
    stored.lines = markArchived(stored.lines, archived);
  }
  return stored;
}

export function subjectForWriter(answer: {
  ok: boolean;
  replayed?: boolean;
  reservation?: Reservation;
}): Reservation | null {
  return (answer.replayed === false && answer.reservation) || null;
}

export const FORWARDED = { isForwarded: true };

/** Follows the deciding of a fenced call. A sender's own work, which it did through the owner, is no replay. */
export function settleFence<A extends { ok: boolean }>(
  { rows }: Ledger,
  fence: Fence,
  answer: A,
  stored: StoredReservation | undefined,
): A | StockgateError {
  if (!stored) return answer;
  const { replayed, code = "" } = answer as { replayed?: boolean; code?: string };
  if (replayed === false) rows.update(RESERVATIONS, stored, { changedBy: fence.tag });
  // The two refusals are the same however often they are asked for.
  if (replayed === false || fence.side === "owner" || ["refund_due", "already_paid"].includes(code)) return answer;
  const before = rows.asRead(RESERVATIONS, stored);
  if (!before || before.changedBy === null || before.updatedAt < fence.from) return answer;
  if (before.changedBy === fence.tag && answer.ok) return { ...answer, replayed: false };
  // A later change has hidden whether the owner ran this call.
  return ownerWentSilent();
}

/** A keyed change of a reservation. `change` decides it the first time. */
export function changeOnce<Refusal extends { ok: false }>(
  ledger: Ledger,
  stored: StoredReservation,
  key: RequestKey,
  request: string,
  change: () => Changed | Refusal | StockgateError,
): Changed | Refusal | RefusalOf<"key_reused"> | StockgateError {
  return decideOnce<Changed | Refusal | RefusalOf<"key_reused">>(ledger, key, request, {
    first: change,
    replay: () => changed(stored, true),
    reused: () => refusalAbout(stored, "key_reused"),
  });
}

export function requestKeyOf({
  kind,
  reservationId,
  idempotencyKey,
}: OnReservation & Omit<RequestKey, "subject">): RequestKey {
  return { kind, subject: reservationId, idempotencyKey };
}

export function changed(stored: StoredReservation, replayed: boolean): Changed {
  return { ok: true, reservation: toReservation(stored), replayed };
}
