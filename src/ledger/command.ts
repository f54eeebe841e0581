import type { StockgateError } from "./errors.js";
import type { By } from "./events.js";
import type { Fence } from "./fence.js";
import type { Claim, ItemSettings, ItemState } from "./item.js";
import { isSoldWhole } from "./item.js";
import type { Ledger, View } from "./ledger.js";
import type { Busy, UnknownItem } from "./refusals.js";
import type { Target } from "./routing.js";
import type { Rows } from "./rows.js";
import type { Commands, Rulebook } from "./rulebook.js";
import type { WriteRequest } from "./writers.js";

/** Each kind has queues of its own, so that neither a crowd nor its lapsed holds can delay payments. */
export type Traffic = "purchases" | "changes" | "expiries" | "entries" | "grants";

/** What MySQL had at one moment, read without locks. */
export type Snapshot = { now: string; items: ReadonlyMap<number, ItemState>; rows: Rows };

/** All that the engine needs to know of one kind of command. None of it may do I/O. */
export type CommandRules<C extends Target, A extends { ok: boolean }> = {
  /** Only purchases pass the counter and the gates. */
  traffic: Traffic;
  /** Declares, with `rows.want`, the rows that `decide` may find. */
  reads?(rows: Rows, command: C, claims: readonly Claim[]): void;
  /** Declares more, once those have been read. It is asked until it wants nothing new, each time at a round trip's cost. */
  readsNext?(rows: Rows, command: C, claims: readonly Claim[], view: View): void;
  /**
   * Changes the ledger, and gives the answer. An error is for input that only the locked rows show to be invalid.
   * A round may be rolled back and played again, and the caller hears only the answer of the one that commits.
   */
  decide(ledger: Ledger, command: C, claims: readonly Claim[]): A | StockgateError;
  /** The command as it must be routed now, if the locked rows show that it was routed by older ones. */
  reroute?(rows: Rows, command: C): C | null;
  /** Follows the deciding of a call that one gateway has forwarded to another. Only such commands are forwarded. */
  settleFence?(ledger: Ledger, fence: Fence, answer: A, command: C): A | StockgateError;
  /** What a writer that the command names is given, or null if the call has changed nothing. */
  subjectForWriter?(answer: A): { id: string } | null;
  /** For a purchase that the counter does not cover: an answer that needs no write, or null if only a round can tell. */
  screen?: {
    reads(rows: Rows, command: C): void;
    decide(snapshot: Snapshot, command: C, claims: readonly Claim[]): A | null;
  };
  /** Its answer does not depend on its place in the queue, so a crowd of them may be split into two rounds. */
  inAnyOrder?: true;
  /** It changes the settings by which the others were routed, so it is decided after them. */
  goesLast?: true;
  /** It names a user, and still needs every shard of its items. */
  locksAllShards?: true;
};

type Decide<Kind extends keyof Commands> = Commands[Kind]["decide"];

/** Every change of stock, settings, reservations or queues is one of these. */
export type Command = Parameters<Decide<keyof Commands>>[1] & { write?: WriteRequest; by?: By };

/** What a caller can be told: the command's own answers, and the engine's. */
export type Result<C extends Pick<Command, "kind">> = Exclude<ReturnType<Decide<C["kind"]>>, StockgateError> | Busy;
export type Answer = Result<Command> | UnknownItem;
export type Rules = CommandRules<Command, Answer>;

export type Routed = {
  readonly command: Command;
  readonly rules: Rules;
  readonly claims: readonly Claim[];
  readonly fence?: Fence | null;
};

export function rulesIn({ commands }: Rulebook, { kind }: Pick<Command, "kind">): Rules {
  return (commands as unknown as Record<string, Rules>)[kind] as Rules;
}

export function needsAllShards({ command, rules }: Routed, item: ItemSettings): boolean {
  return !("lines" in command) || rules.locksAllShards === true || isSoldWhole(item);
}
