import type { By } from "./attribution.js";
import type { CommandRules, OnReservation } from "./command-rules.js";
import * as registry from "./commands/index.js";
import type { StockgateError } from "./errors.js";
import type { Fence } from "./fence.js";
import type { Claim } from "./records.js";
import type { Busy, RefusalOf } from "./types.js";
import type { WriteRequest } from "./writers.js";

type Decide<Kind extends keyof typeof registry> = (typeof registry)[Kind]["decide"];

/** Every change of stock or settings is one of these. */
export type Command = Parameters<Decide<keyof typeof registry>>[1] & { write?: WriteRequest; by?: By };
type AnswerTo<C extends Pick<Command, "kind">> = Exclude<ReturnType<Decide<C["kind"]>>, StockgateError>;
/** What a caller can be told: the command's own answers, and the engine's. */
export type Result<C extends Pick<Command, "kind">> = AnswerTo<C> | Busy;
export type Answer = Result<Command> | RefusalOf<"unknown_item" | "unknown_reservation">;

type WithoutReservation<C> = C extends OnReservation ? Omit<C, keyof OnReservation> : never;
/** A command on a reservation, before that has been looked up. */
export type Change = WithoutReservation<Command>;

export function changeOf(reservation: { id: string } & Omit<OnReservation, "reservationId">, change: Change): Command {
  return { reservationId: reservation.id, userId: reservation.userId, lines: reservation.lines, ...change };
}

export type Routed = { readonly command: Command; readonly claims: readonly Claim[]; readonly fence?: Fence | null };

const RULES: Record<Command["kind"], CommandRules<Command, Answer>> = { ...registry };

export function rulesOf(command: Pick<Command, "kind">): CommandRules<Command, Answer> {
  return RULES[command.kind];
}

export function isOnWholeItems(command: Command): boolean {
  return !("lines" in command);
}
