import type { Answer, Routed } from "../ledger/command.js";
import { decide, declareItemRows, declareNextReads, declareReads } from "../ledger/decide.js";
import type { StockgateError } from "../ledger/errors.js";
import { CommitUnknown, isFailure } from "../ledger/failure.js";
import { groupBy } from "../ledger/group-by.js";
import type { ShardSet } from "../ledger/item.js";
import type { View } from "../ledger/ledger.js";
import type { Rows } from "../ledger/rows.js";
import type { Rulebook } from "../ledger/rulebook.js";
import type { Stock } from "../ledger/stock.js";
import { writesOf } from "../ledger/writes.js";
import { type Call, shardsOf, unanswered } from "./call.js";
import type { Pass } from "./gates.js";
import type { Locking, Ports, StoreTransaction } from "./ports.js";

/** The round's own deadline, on top of its wait for rows. */
export const ROUND_TIMEOUT_MS = 3000;
const WRITE_WAIT_MS = 200;
/** Many times what a write takes, so that only a lock uses it up. */
const WRITE_MS_PER_CLAIM = 0.4;
export const NO_SHARDS: ShardSet = new Map();

export type RoundOptions = {
  pass: Pass;
  rowWaitMs: number;
  expectsToWait: boolean;
  /** Take the commands' own rows for absent, and leave the check to the unique keys of the rows that are inserted. */
  guess: boolean;
  plans: View["plans"];
};

/** What a round wrote, and under which locks. */
export type Written = {
  answers: ReadonlyMap<Call, Answer | StockgateError>;
  stocks: readonly Stock[];
  locked: ShardSet;
  /** Names the round's batch of events, which exists exactly if it committed. Null if it had none. */
  receipt: { id: number; token: number } | null;
  /** How many calls it had, if a guess would have been right. Otherwise 0. */
  newcomers: number;
  /** How far at least the database's clock is ahead of `clock.now()`. */
  clockAheadMs: number;
};

type Progress = {
  /** Those that are still in the round. */
  calls: readonly Call[];
  /** Those that have left it, since they were routed by outdated settings. */
  stale: Call[];
  /** Those that have left it, since their reservations have other lines now. */
  amended: Call[];
  decidedAt: number | null;
};

type Setback = "must_borrow" | "guessed_wrong" | "gate_lost" | "blocked";

export type Round = Progress &
  ({ end: "committed" | "commit_unknown"; written: Written } | { end: Setback } | { end: "failed"; error: unknown });

class RollBack {
  constructor(readonly end: Setback) {}
}

/** One transaction for a batch of calls: lock, read, decide, write, re-check the gates, COMMIT. It answers nobody. */
export async function playRound(
  ports: Ports & { rulebook: Rulebook },
  calls: readonly Call[],
  options: RoundOptions,
): Promise<Round> {
  const { pass, rowWaitMs, expectsToWait, guess } = options;
  const progress: Progress = { calls, stale: [], amended: [], decidedAt: null };
  let written: Written | undefined;
  try {
    await ports.store.transact({ timeoutMs: rowWaitMs + ROUND_TIMEOUT_MS, expectsToWait }, async (tx) => {
      written = await lockAndWrite(ports, tx, progress, options);
      if (!(await pass.passOn())) throw new RollBack("gate_lost");
    });
    return { ...progress, end: "committed", written: written as Written };
  } catch (error) {
    if (error instanceof RollBack) return { ...progress, end: error.end };
    if (error instanceof CommitUnknown && written) return { ...progress, end: "commit_unknown", written };
    if (guess && isFailure(error, "duplicate")) return { ...progress, end: "guessed_wrong" };
    return isFailure(error, "lock_wait") ? { ...progress, end: "blocked" } : { ...progress, end: "failed", error };
  }
}

async function lockAndWrite(
  { clock, random, rulebook }: Ports & { rulebook: Rulebook },
  tx: StoreTransaction,
  progress: Progress,
  { pass, rowWaitMs, expectsToWait, guess, plans }: RoundOptions,
): Promise<Written> {
  const locked = shardsOf(progress.calls);
  const rows = declareItemRows(rulebook, progress.calls);
  const view = await readView(tx, guess ? [] : progress.calls, locked, rowWaitMs, { rulebook, plans, rows });
  const clockAheadMs = Date.parse(view.now) - clock.now();
  for (const call of progress.calls) call.refuseOutsideFence(view.now);
  const isCurrent = checkVersions(view, locked);
  progress.stale = progress.calls.filter((call) => !isCurrent(call));
  if (progress.stale.length > 0) progress.calls = progress.calls.filter(isCurrent);

  let calls = unanswered(progress.calls);
  if (guess) {
    declareReads(rulebook, calls, rows);
    declareNextReads(view, calls);
  }
  // Ids made here are neighbours, so two rounds at once write to different pages.
  const { ledger, answers, borrowers, outdated, writerWork } = decide(view, calls, random);
  if (outdated.size > 0) {
    for (const [call, command] of outdated) call.replaceCommand(command);
    progress.amended = [...outdated.keys()];
    calls = calls.filter((call) => !outdated.has(call));
    progress.calls = calls;
  }
  for (const [call, itemIds] of borrowers) call.borrowFrom(itemIds);
  // A buyer who seems to lose may have won before.
  if (guess && calls.length > 0 && !view.rows.areAllNew) throw new RollBack("guessed_wrong");
  // Waiting for another shard now could be out of key order, so the round starts again with all of them.
  if (borrowers.size > 0) throw new RollBack("must_borrow");
  for (const call of calls) call.take();
  if (calls.length > 0) progress.decidedAt = clock.now();

  const token = random.newToken();
  const writeWaitMs = calls.reduce((sum, call) => sum + call.weight * WRITE_MS_PER_CLAIM, WRITE_WAIT_MS);
  const writing = tx.write(writesOf(ledger, token), guess || !expectsToWait ? writeWaitMs : null, writerWork);
  // Writers take long enough for a gate to be lost meanwhile.
  if (writerWork.length > 0) await writing;
  pass.beginCheck?.();
  const id = await writing;
  const receipt = ledger.events.length > 0 ? { id, token } : null;
  const newcomers = view.rows.areAllNew ? calls.length : 0;
  return { answers, stocks: [...ledger.stocks.values()], locked, receipt, newcomers, clockAheadMs };
}

/** The shards are locked first, so every other row is read as their last holder left it. */
export async function readView(
  tx: Pick<StoreTransaction, "read">,
  commands: readonly Routed[],
  wanted: ShardSet,
  locking: Locking,
  { rulebook, plans, rows = declareItemRows(rulebook, commands) }: Pick<View, "rulebook" | "plans"> & { rows?: Rows },
): Promise<View> {
  declareReads(rulebook, commands, rows);
  const { shards, found, now } = await tx.read(wanted, rows.takeReads(), locking);
  rows.load(found);
  const view = { rulebook, now, shards, rows, plans };
  // An item that a command was routed by may have gone since, with all its rows.
  const current = commands.filter(checkVersions(view, wanted));
  for (declareNextReads(view, current); rows.hasUnread; declareNextReads(view, current)) {
    rows.load((await tx.read(NO_SHARDS, rows.takeReads(), locking)).found);
  }
  return view;
}

/** Gives the test of whether a command was routed by the settings that its shards have now. */
export function checkVersions(
  { shards }: Pick<View, "shards">,
  wanted: ShardSet,
): (routed: Pick<Routed, "claims">) => boolean {
  const versions = new Map<number, number | undefined>();
  for (const [itemId, rows] of groupBy(shards, (row) => row.itemId)) {
    const version = rows[0]?.version;
    const whole = rows.length === wanted.get(itemId)?.size && rows.every((row) => row.version === version);
    if (whole) versions.set(itemId, version);
  }
  return ({ claims }) => claims.every(({ item }) => versions.get(item.id) === item.version);
}
