import type { ItemSettings, UserKey } from "./records.js";
import type { RebalanceResult, ReservationLine, ReservationResult } from "./types.js";

export type ReserveCommand = UserKey & {
  kind: "reserve";
  /** Merged by sku. */
  lines: ReservationLine[];
  holdMs: number;
  confirm: boolean;
  paymentId: string | null;
  metadata: object | null;
};

export type ChangeCommand = {
  kind: "confirm" | "release" | "expire";
  reservationId: string;
  userId: string;
  lines: ReservationLine[];
  paymentId: string | null;
};

export type RebalanceCommand = { kind: "rebalance"; sku: string };

/** Every change of stock is one of these, and goes through `decide`. */
export type Command = ReserveCommand | ChangeCommand | RebalanceCommand;

export type Answer = ReservationResult | RebalanceResult;
export type AnswerTo<C extends Command> = C extends RebalanceCommand ? RebalanceResult : ReservationResult;

/** The units that a command needs of one item, be it named in a line or a pool behind one. */
export type Draw = { item: ItemSettings; homeShard: number; units: number };

export type Routed = { readonly command: Command; readonly draws: readonly Draw[] };
