import type { StockgateError } from "./errors.js";
import type { Ledger, View } from "./ledger.js";
import type { Claim, ItemState } from "./records.js";
import type { Rows } from "./rows.js";
import type { Units } from "./types.js";

/** A command with `sku` gets all the shards of that item locked. */
export type OnItem = { sku: string };
/** A command with `skus` gets all the shards of those items and their pools locked. */
export type OnItems = { skus: readonly string[] };

/** A command on a user's entry locks only its queue. */
export type OnEntry = { skus: readonly []; queue: string; userId: string };

/** A command with `lines` gets the user's home shard locked, of each line's item and its pools, `newLines` too. */
export type OnLines = { userId: string; lines: readonly Units[]; newLines?: readonly Units[] };
/** The engine fills these in from the reservation, and routes the command again if its lines have changed since. */
export type OnReservation = Omit<OnLines, "newLines"> & { reservationId: string };

/** Each kind has queues of its own, so that neither a crowd nor its lapsed holds can delay payments. */
export type Traffic = "purchases" | "changes" | "expiries" | "entries" | "grants";

/** What MySQL had at one moment, read without locks. */
export type Snapshot = { now: string; items: ReadonlyMap<string, ItemState>; rows: Rows };

/** All that the engine needs to know of one kind of command. None of it may do I/O. */
export type CommandRules<Command extends OnItem | OnItems | OnLines, Answer extends { ok: boolean }> = {
  /** Only purchases pass the counter and the gates. */
  traffic: Traffic;
  /** Declares, with `rows.want`, the rows that `decide` may find. */
  reads?(rows: Rows, command: Command, claims: readonly Claim[]): void;
  /** Declares more, once those have been read. It is asked until it wants nothing new, each time at a round trip's cost. */
  readsNext?(rows: Rows, command: Command, claims: readonly Claim[], view: View): void;
  /**
   * Changes the ledger, and gives the answer. An error is for input that only the locked rows show to be invalid.
   * A round may be rolled back and played again, and the caller hears only the answer of the one that commits.
   */
  decide(ledger: Ledger, command: Command, claims: readonly Claim[]): Answer | StockgateError;
  /** For a purchase that the counter does not cover: an answer that needs no write, or null if only a round can tell. */
  screen?: {
    reads(rows: Rows, command: Command): void;
    decide(snapshot: Snapshot, command: Command, claims: readonly Claim[]): Answer | null;
  };
  /** Its answer does not depend on its place in the queue, so a crowd of them may be split into two rounds. */
  inAnyOrder?: true;
  /** It changes the settings by which the others were routed, so it is decided after them. */
  goesLast?: true;
  /** It is decided for an item that is being archived too. */
  knowsArchived?: true;
};
