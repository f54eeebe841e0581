import { StockgateError } from "../ledger/errors.js";
import { CommitUnknown, isFailure } from "../ledger/failure.js";
import { WriterFailure } from "../ledger/writers.js";
import type { Batcher } from "./batcher.js";
import { type Call, failCalls, shardsOf, unanswered } from "./call.js";
import { findStuckCalls } from "./find-stuck-calls.js";
import { isPass, NO_GATES } from "./gates.js";
import { learnOutcome } from "./learn-outcome.js";
import { Newcomers } from "./newcomers.js";
import type { RoundReport } from "./ports.js";
import { playRound, type Round, type RoundOptions, type Written } from "./round.js";
import type { Services } from "./services.js";

/** Outside a crowd, the longest that a round may keep other items waiting for one item's gate or rows. */
export const BRIEF_WAIT_MS = 100;
/** In a crowd, a round that waits behind another lane's takes longer than that, and is not blocked. */
const MOST_WAIT_FOR_OWN_MS = 300;
const HOLD_COUNTS_FOR_MS = 500;
const MAX_CONNECTION_FAILURES = 3;
const PARTS_AFTER_A_HANG = 16;
const MAX_STALE_ROUTES = 5;

/** How a lane wants its rounds played. */
export type Terms = {
  rowWaitMs: number;
  /** The item whose own lane it is. Its gate is worth waiting for as long as the callers will. */
  blockedItemId: number | null;
  mayGuess: boolean;
};

/** Where the calls of a round that has not committed go back to. */
type Lanes = {
  pushBack(calls: readonly Call[]): void;
  markBlocked(itemIds: Iterable<number>, obstacle: Obstacle): void;
  markFree(itemIds: Iterable<number>): void;
  markBulky(call: Call): void;
};

/** Plays a round for a lane. Whenever one does not commit, what happens next is decided here and nowhere else. */
export class RoundPlayer {
  private readonly newcomers = new Newcomers();
  /** How many rounds have failed with each call in them. */
  private readonly failures = new WeakMap<Call, number>();
  /** The versions of its items by which each call was last routed wrongly, and how often in a row. */
  private readonly staleRoutes = new WeakMap<Call, { versions: string; count: number }>();

  constructor(
    private readonly services: Services,
    private readonly passesGates: boolean,
    private readonly scheduler: Lanes,
    private readonly intake: Batcher<Call>,
  ) {}

  /** Returns what committed, for `deliver`. Every other call is answered, back in a queue, or soon will be. */
  async play(batch: readonly Call[], terms: Terms): Promise<Written | undefined> {
    const { clock, owners } = this.services;
    const calls = this.withKnownPlans(owners?.sender.forward(batch, true) ?? batch);
    if (calls.length === 0) return undefined;
    const plans = await this.services.catalog.plansFor(calls).catch((error: unknown) => failCalls(calls, error));
    if (!plans) return undefined;
    const startedAt = clock.now();
    const pass =
      owners && this.passesGates ? await owners.enterGates(calls, this.patienceAtGate(calls, terms)) : NO_GATES;
    if (!isPass(pass)) {
      this.report(calls, "gate_refused", startedAt, null);
      return void this.setAside(calls, [pass], "gate");
    }
    const round = await this.playBehindGates(calls, { pass, plans }, terms).finally(() => void pass.passOn());
    this.newcomers.countRound(round.end === "committed" ? round.written.newcomers : 0);
    this.report(calls, nameOf(round), startedAt, round.decidedAt);

    switch (round.end) {
      case "committed":
        if (terms.blockedItemId !== null) this.scheduler.markFree(round.written.locked.keys());
        owners?.noteCommit(round.written, pass);
        return round.written;
      case "commit_unknown":
        // Finding out can take seconds, for which the lane need not stand still.
        return void this.settleUnknown(round.written);
      case "blocked":
        return void (await this.setAsideStuck(round.calls, terms));
      case "failed":
        return void (await this.recover(round.calls, round.error, terms));
      default:
        return void this.scheduler.pushBack(round.calls);
    }
  }

  /** Answers the calls of a round that has committed. */
  deliver(written: Written | undefined): void {
    if (!written) return;
    const { counter, observer, onShardRanDry } = this.services;
    for (const [call, answer] of written.answers) call.answer(answer);
    for (const stock of written.stocks) {
      const { item, soldOut, ranDry, complete, available } = stock;
      counter.follow(stock);
      if (soldOut) observer.onCounterWrong(item);
      if (ranDry && item.shards > 1 && !(complete && available === 0)) onShardRanDry(item);
    }
  }

  /** Gives the items lanes of their own, and queues the calls again. */
  setAside(calls: readonly Call[], itemIds: readonly number[], obstacle: Obstacle): void {
    this.scheduler.markBlocked(itemIds, obstacle);
    for (const call of calls) if (itemIds.some((itemId) => call.claimsItem(itemId))) call.turnAway();
    this.scheduler.pushBack(calls);
  }

  /** After a failure by which nothing was written. */
  async recover(calls: readonly Call[], error: unknown, terms: Terms): Promise<void> {
    if (error instanceof WriterFailure) return this.findFaultyWrite(calls, error);
    const failuresOf = (call: Call): number => this.failures.get(call) ?? 0;
    for (const call of calls) this.failures.set(call, failuresOf(call) + 1);
    if (isFailure(error, "connection")) {
      const lost = calls.filter((call) => failuresOf(call) >= MAX_CONNECTION_FAILURES);
      failCalls(lost, error);
    }
    if (isFailure(error, "connection", "deadline", "overload")) return this.scheduler.pushBack(calls);

    // A clash with another transaction is normally over by the next round.
    const isFirst = calls.length === 1 || calls.every((call) => failuresOf(call) === 1);
    if (isFirst && isFailure(error, "deadlock", "duplicate")) return this.scheduler.pushBack(calls);
    if (calls.length === 1 || isFailure(error, "full")) return failCalls(calls, error);

    // Halving finds the call that is at fault, and lets its neighbours through.
    for (const call of calls) call.putBack();
    const middle = Math.ceil(calls.length / 2);
    for (const half of [calls.slice(0, middle), calls.slice(middle)]) {
      this.deliver(await this.play(unanswered(half), terms));
    }
  }

  /** A large plan takes seconds to load, for which only its own calls wait. */
  private withKnownPlans(calls: readonly Call[]): readonly Call[] {
    const { catalog } = this.services;
    const isReady = (call: Call): boolean => catalog.knowsPlansFor(call);
    const unready = calls.filter((call) => !isReady(call));
    if (unready.length === 0) return calls;
    const items = unready.flatMap(({ claims }) => claims.map(({ item }) => item));
    catalog.loadCurrentPlans(new Set(items)).then(
      () => {
        this.scheduler.pushBack(unready.filter(isReady));
        for (const call of unanswered(unready)) if (!isReady(call)) this.routeAgain(call);
      },
      (error) => failCalls(unready, error),
    );
    return calls.filter(isReady);
  }

  /** The search for the call at fault goes on in the lane of slow rounds, behind the calls that name no writer. */
  private findFaultyWrite(calls: readonly Call[], failure: WriterFailure): void {
    const suspects = calls.filter(({ command }) => command.write);
    // Each round that has a hanging writer in it keeps the rows for its whole time limit, so there must be few.
    const company = Math.ceil(suspects.length / (failure.timedOut ? PARTS_AFTER_A_HANG : 2));
    for (const call of suspects) {
      call.limitRoundTo(company);
      this.scheduler.markBulky(call);
    }
    if (suspects.length === 1) failCalls(suspects, failure);
    this.scheduler.pushBack(suspects);
    this.scheduler.pushBack(calls.filter(({ command }) => !command.write));
  }

  /** A round that has to borrow, or has guessed wrong, starts again at once and keeps its gates. */
  private async playBehindGates(
    all: readonly Call[],
    inHand: Pick<RoundOptions, "pass" | "plans">,
    terms: Terms,
  ): Promise<Round> {
    const { blockedItemId, mayGuess } = terms;
    const { recent, clock } = this.services;
    const isInCrowd = blockedItemId === null && clock.now() < recent.until;
    const rowWaitMs = terms.rowWaitMs + (isInCrowd ? Math.min(Math.floor(2 * recent.holdMs), MOST_WAIT_FOR_OWN_MS) : 0);
    let [calls, guess] = [all, mayGuess && this.newcomers.areExpected(all)];
    for (;;) {
      const round = await playRound(this.services, calls, {
        ...inHand,
        rowWaitMs,
        guess,
        expectsToWait: blockedItemId !== null,
      });
      for (const call of round.stale) this.routeAgain(call);
      for (const call of round.amended) this.intake.push(call);
      if (round.end !== "must_borrow" && round.end !== "guessed_wrong") return round;
      for (const call of round.calls) call.putBack();
      calls = round.calls;
      guess &&= round.end !== "guessed_wrong";
    }
  }

  private patienceAtGate(calls: readonly Call[], { blockedItemId }: Terms): (itemId: number) => boolean {
    const { clock } = this.services;
    const briefUntil = clock.now() + BRIEF_WAIT_MS;
    return (itemId) => {
      const held = calls.filter((call) => call.claimsItem(itemId));
      for (const call of held) call.turnAway();
      if (itemId === blockedItemId) this.scheduler.markBlocked([itemId], "gate");
      return held.some((call) => !call.answered) && (itemId === blockedItemId || clock.now() < briefUntil);
    };
  }

  /** Sets aside only the items whose rows are locked, if it can tell which they are. */
  private async setAsideStuck(calls: readonly Call[], { blockedItemId }: Terms): Promise<void> {
    const all = [...shardsOf(calls).keys()];
    if (calls.length < 2 && all.length < 2) return this.setAside(calls, all, "rows");
    for (const call of calls) call.putBack();
    const stuck = await findStuckCalls(this.services, calls, blockedItemId !== null);
    // The lock has gone, or is one that a read does not meet, such as a gap lock. Only parting the items frees the rest.
    if (stuck.size === 0) return this.setAside(calls, all, "rows");
    this.scheduler.markBlocked(new Set([...stuck.values()].flat()), "rows");
    for (const call of stuck.keys()) call.turnAway();
    this.scheduler.pushBack(calls);
  }

  private async settleUnknown(written: Written): Promise<void> {
    const outcome = await learnOutcome(this.services, written);
    const calls = [...written.answers.keys()];
    if (outcome === "committed") this.deliver(written);
    else if (outcome === "run_again") this.scheduler.pushBack(calls);
    else failCalls(calls, new CommitUnknown());
  }

  /** For a call that was routed by outdated settings. */
  private routeAgain(call: Call): void {
    this.services.counter.giveBack(call);
    for (const { item } of call.claims) this.services.catalog.forget(item.id);
    call.putBack();
    // Newer versions each time are only an item that is changed often.
    const versions = call.claims.map(({ item }) => item.version).join();
    const last = this.staleRoutes.get(call);
    const count = last?.versions === versions ? last.count + 1 : 1;
    this.staleRoutes.set(call, { versions, count });
    if (count < MAX_STALE_ROUTES) this.intake.push(call);
    else call.answer(new StockgateError("internal", "An item's shard rows do not match it. Run `stockgate audit`."));
  }

  private report(calls: readonly Call[], end: RoundReport["end"], startedAt: number, decidedAt: number | null): void {
    const now = this.services.clock.now();
    const holdMs = decidedAt === null ? null : now - decidedAt;
    const { recent, observer, tracer } = this.services;
    if (end === "committed" && holdMs !== null && (holdMs > recent.holdMs || now > recent.until))
      Object.assign(recent, { holdMs, until: now + HOLD_COUNTS_FOR_MS });
    const report = { calls, end, waitMs: (decidedAt ?? now) - startedAt, holdMs };
    observer.onRound(report);
    const round = tracer?.onRound(report, calls);
    if (round) for (const call of calls) call.addTurns({ round, count: 1, waitMs: report.waitMs, holdMs: holdMs ?? 0 });
  }
}

function nameOf(round: Round): RoundReport["end"] {
  if (round.end === "failed" && isFailure(round.error, "deadlock")) return "deadlock";
  return round.end === "committed" || round.end === "gate_lost" ? round.end : "other";
}

export type Obstacle = "gate" | "rows";
