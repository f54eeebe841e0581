import type { ItemSettings, UserKey } from "./records.js";
import type {
  AdjustResult,
  ItemResult,
  RebalanceResult,
  Reservation,
  ReservationLine,
  ReservationResult,
  Units,
} from "./types.js";

export type ReserveCommand = UserKey & {
  kind: "reserve";
  /** Merged by sku. */
  lines: ReservationLine[];
  holdMs: number;
  confirm: boolean;
  paymentId: string | null;
  metadata: object | null;
};

export type Refund = {
  kind: "refund";
  idempotencyKey: string;
  /** Merged by sku. Null asks for all that is left. */
  wanted: Units[] | null;
  restock: boolean;
};

export type Change =
  | { kind: "confirm"; paymentId: string | null }
  | { kind: "release" | "expire" }
  | { kind: "extend"; holdMs: number }
  | Refund;

/** A change, and what it takes to find the reservation's rows. */
export type ChangeCommand = Change & { reservationId: string; userId: string; lines: ReservationLine[] };

/** A reservation's user and items never change, so an unlocked read is enough to know which rows to lock. */
export function changeOf(
  { id, userId, lines }: Pick<Reservation, "id" | "userId" | "lines">,
  change: Change,
): ChangeCommand {
  return { reservationId: id, userId, lines, ...change };
}

export type RebalanceCommand = { kind: "rebalance"; sku: string };

export type AdjustCommand = {
  kind: "adjust";
  sku: string;
  idempotencyKey: string;
  delta: number;
  reason: string | null;
};

/** `shards: null` asks for the default number. */
export type SettingChanges = Partial<
  Pick<ItemSettings, "perUserLimit" | "opensAt" | "closesAt" | "paused" | "category"> & { shards: number | null }
>;

export type UpdateCommand = { kind: "update"; sku: string; changes: SettingChanges };

/** These lock every shard of their item. */
export type ItemCommand = RebalanceCommand | AdjustCommand | UpdateCommand;

/** Every change of stock or settings is one of these, and goes through `decide`. */
export type Command = ReserveCommand | ChangeCommand | ItemCommand;

export function isItemCommand(command: Command): command is ItemCommand {
  return command.kind === "rebalance" || command.kind === "adjust" || command.kind === "update";
}

type ItemAnswers = { rebalance: RebalanceResult; adjust: AdjustResult; update: ItemResult };
export type AnswerTo<C extends Command> = C extends ItemCommand ? ItemAnswers[C["kind"]] : ReservationResult;
export type Answer = AnswerTo<Command>;

/** The units that a command needs of one item, be it named in a line or a pool behind one. */
export type Draw = { item: ItemSettings; homeShard: number; units: number };

export type Routed = { readonly command: Command; readonly draws: readonly Draw[] };
