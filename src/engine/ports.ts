import type { Answer, Command, Routed, Rules } from "../ledger/command.js";
import type { StockgateError } from "../ledger/errors.js";
import type { Fence } from "../ledger/fence.js";
import type { Claim, ItemSettings, ItemState, Shard, ShardSet } from "../ledger/item.js";
import type { Random } from "../ledger/random.js";
import type { ItemRef } from "../ledger/routing.js";
import type { Found, Read, Write } from "../ledger/tables.js";
import type { WriterWork } from "../ledger/writers.js";

/** All that the engine takes from outside. A gateway passes in the real things, and the simulator its twins. */
export type Ports = {
  clock: Clock;
  random: Random;
  store: Store;
  plans: PlanSource;
  presence: Presence;
  redis: RedisPorts | null;
  observer: Observer;
  tracer?: Tracer;
  /** A buyer emptied a shard, while the item's others have units. */
  onShardRanDry(item: ItemSettings): void;
};

export interface Clock {
  /** Milliseconds on a clock that only goes forward. */
  now(): number;
  /** This process's idea of the date, in milliseconds since 1970. Only the store's clock may decide an answer. */
  date(): number;
  setTimer(callback: () => void, inMs: number): unknown;
  clearTimer(timer: unknown): void;
  /** Resolves once what is ready to run has run. */
  nextTurn(): Promise<void>;
}

/** MySQL. It fails with `StoreFailure`, and every result is the caller's own copy. */
export interface Store {
  /** The user's writers that its transactions can run. */
  readonly writerNames: readonly string[];
  /** Reads the items, then the rows, then the clock. It takes no lock, and sees what is committed on the primary. */
  read(refs: readonly ItemRef[], reads: readonly Read[]): Promise<{ items: ItemState[]; found: Found[]; now: string }>;
  /** 32 bytes that only the gateways on this database, or on a copy of it, know. */
  readSealKey(): Promise<Buffer>;

  /**
   * Commits when `work` returns and rolls back when it throws.
   * Throws `CommitUnknown` if COMMIT may have reached the store; after any other error nothing was written.
   */
  transact<Result>(options: TransactOptions, work: (tx: StoreTransaction) => Promise<Result>): Promise<Result>;
}

/** Who is connected to this very database, on this very server. Both methods fail with `StoreFailure`. */
export interface Presence {
  /** From now on, and for as long as this process is connected, `isHere` is true of the address. */
  show(address: string): Promise<void>;
  isHere(address: string): Promise<boolean>;
}

/** The plans of the items that have named units. Only the commands know what is in one. */
export interface PlanSource {
  /** Whether `of` would answer at once. */
  isKnownFor(item: ItemSettings): boolean;
  of(item: ItemSettings): Promise<object>;
}

export type TransactOptions = {
  timeoutMs: number;
  /** It expects to wait for locks, so it must not take a connection that free items need. */
  expectsToWait: boolean;
  /** Its reads that take no lock see other transactions' uncommitted writes. */
  dirty?: boolean;
};

/** Wait for a lock for so many milliseconds, pass over rows that others have locked, or take no lock. */
export type Locking = number | "skip_locked" | "none";

export interface StoreTransaction {
  /** One round trip: the shards in key order, then the rows, then the clock. It locks shards and `locked` indexes. */
  read(
    shards: ShardSet,
    reads: readonly Read[],
    locking: Locking,
  ): Promise<{ shards: Shard[]; found: Found[]; now: string }>;
  /**
   * One round trip. Returns the id that the store gave to the first write's row, or 0.
   * With `waitMs`, a write that waits that long for a lock fails with `lock_wait`. Without, it may take a second.
   * The user's writers run afterwards, and fail with `WriterFailure`.
   */
  write(writes: readonly Write[], waitMs: number | null, writerWork?: WriterWork): Promise<number>;
}

/** Nothing here throws, and safety rests on none of it. A reply of `undefined` means that Redis is away. */
export type RedisPorts = { gates: GateKeys; counter: Counter; messages: Messages };

/** The gates of some of an item's shards, or the gate of one of the user's locks. A group has one list of waiters. */
export type GateGroup = { itemId: number; shards: ReadonlySet<number> } | { lockDigest: string };

/** Each method treats each group by itself, and replies for each. */
export interface GateKeys {
  /**
   * Takes all of a group's gates or none, and none while another token is first among its waiters.
   * A token that is turned away joins the waiters for `placeMs`, unless that is 0.
   */
  take(
    groups: readonly GateGroup[],
    token: string,
    leaseMs: number,
    placeMs: number,
  ): Promise<("taken" | "turned_away" | undefined)[]>;
  /** Gives up the token's gates and its place, and wakes the first waiter. `owner` means that it had every gate. */
  passOn(groups: readonly GateGroup[], token: string): Promise<("owner" | "not_owner" | undefined)[]>;
  /** Extends the token's leases. `wanted` means that it has every gate, and that somebody waits for them. */
  renew(
    groups: readonly GateGroup[],
    token: string,
    leaseMs: number,
  ): Promise<("owner" | "wanted" | "not_owner" | undefined)[]>;
}

/** An estimate of each item's available units. Commands reach it in the order that they were sent. */
export interface Counter {
  /** Takes each request that the item's counter still covers, in order. A counter that is missing covers none. */
  admit(wanted: readonly [itemId: number, requests: number[]][]): Promise<boolean[][]>;
  /** Adds to those counters that exist, stopping at zero. */
  add(unitsByItem: ReadonlyMap<number, number>): void;
  set(unitsByItem: ReadonlyMap<number, number>): void;
}

/** A message may be lost, late, doubled or forged. */
export interface Messages {
  /** Hears the token of each waiter whose turn at a gate has come, in any process. */
  onWake(listener: (token: string) => void): void;
  /** Hears what any process, this one too, sends to `address`. */
  listen(address: string, listener: (message: Buffer) => void): void;
  /** False if the message has certainly not left. */
  send(address: string, message: Buffer): boolean;
}

/** One turn at the gates and the rows, whether or not it committed. */
export type RoundReport = {
  calls: readonly Routed[];
  end: "committed" | "gate_refused" | "gate_lost" | "deadlock" | "other";
  /** At the gates and the rows, until it had them or gave up. */
  waitMs: number;
  /** From then until the transaction had ended. Null if it never had them. */
  holdMs: number | null;
};

/** `claims` is empty for a call that was answered before its items were known. */
export type AnsweredCall = { command: Pick<Command, "kind">; claims: readonly Claim[]; hasBorrowed?: boolean };

/** These run for every sale, so they must be quick and must not throw. */
export interface Observer {
  onAnswer(call: AnsweredCall, outcome: Answer | StockgateError, elapsedMs: number): void;
  onRound(report: RoundReport): void;
  onCounterWrong(item: ItemSettings): void;
}

/** Ties calls to their rounds in a trace. Like an observer, it must be quick and must not throw. */
export interface Tracer {
  /** Asked as a command is submitted, and so still in its caller's async context. */
  followerOf(rules: Rules): Follower | undefined;
  /** Names the round, if it has recorded it. */
  onRound(report: RoundReport, calls: readonly Followed[]): RoundId | undefined;
}

export interface Follower {
  onAnswer(call: Followed, elapsedMs: number): void;
}

export type Followed = {
  follower: Follower | undefined;
  turns: Turns | undefined;
  fence: Fence | null;
  hasTravelled: boolean;
};

export type RoundId = { traceId: string; spanId: string; traceFlags: number };

/** The recorded rounds that a call has been in, here or at an owner: the last, how many, and their times together. */
export type Turns = { round: RoundId; count: number; waitMs: number; holdMs: number };

/** Ends early, and without an error, if `signal` fires. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clock.clearTimer(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = clock.setTimer(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}
