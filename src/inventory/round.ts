import { v7 as newUuid } from "uuid";
import type { View } from "../domain/books.js";
import { type Decision, decide } from "../domain/decide.js";
import { groupBy } from "../domain/group-by.js";
import { writeBriefly } from "../mysql/brief-write.js";
import type { Receipt } from "../mysql/event-queries.js";
import { CommitUnknown, isFailure } from "../mysql/failure.js";
import type { Pool } from "../mysql/pool.js";
import type { Session } from "../mysql/session.js";
import type { ShardSet } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";
import type { GatePass } from "../redis/gates.js";
import { type Call, unanswered } from "./call.js";
import { areNewcomers } from "./newcomers.js";
import { lockAndGuess, lockAndRead, shardsOf, writesOf } from "./round-queries.js";

/** The round's own deadline, on top of its wait for rows. */
export const ROUND_TIMEOUT_MS = 3000;
const WRITE_WAIT_MS = 200;
/** Many times what a write takes, so that only a lock uses it up. */
const WRITE_MS_PER_DRAW = 0.4;

/** What a round wrote, and under which locks. */
export type Written = { decision: Decision<Call>; receipt: Receipt | null; locked: ShardSet; newcomers: number };

type RoundOptions = {
  pool: Pool;
  gates: GatePass | null;
  rowWaitMs: number;
  /** With this, the round cuts a blocked write short. */
  control: Pool | null;
  /** Take the buyers for newcomers, until a refusal or a duplicate key says otherwise. */
  guess: boolean;
};

export type RoundEnd =
  | { kind: "committed"; written: Written }
  | { kind: "commit_unknown"; written: Written }
  /** A row stayed locked by another transaction. */
  | { kind: "blocked" }
  | { kind: "gate_lost" }
  | { kind: "failed"; error: unknown };

/** Rolls the transaction back. */
class Abort {
  constructor(readonly end: RoundEnd | "start_again") {}
}

/** One transaction for a batch of calls: lock, read, decide, write, re-check the gates, COMMIT. It answers nobody. */
export class Round {
  /** Calls that were routed by outdated settings. They have left the round. */
  readonly stale: Call[] = [];
  private written: Written | undefined;
  private guessing: boolean;

  constructor(
    public calls: readonly Call[],
    private readonly options: RoundOptions,
  ) {
    this.guessing = options.guess;
  }

  async play(): Promise<RoundEnd> {
    const { pool, gates, rowWaitMs } = this.options;
    const limits = { timeoutMs: rowWaitMs + ROUND_TIMEOUT_MS };
    try {
      return { kind: "committed", written: await transact(pool, limits, (session) => this.attempt(session)) };
    } catch (error) {
      if (error instanceof Abort) return error.end === "start_again" ? await this.play() : error.end;
      if (this.guessing && isFailure(error, "duplicate")) {
        this.guessing = false;
        for (const call of this.calls) call.putBack();
        return await this.play();
      }
      if (error instanceof CommitUnknown && this.written) return { kind: "commit_unknown", written: this.written };
      return isFailure(error, "lock_wait") ? { kind: "blocked" } : { kind: "failed", error };
    } finally {
      void gates?.passOn();
    }
  }

  private async attempt(session: Session): Promise<Written> {
    const { gates, rowWaitMs, control } = this.options;
    const locked = shardsOf(this.calls);
    const view = await (this.guessing
      ? lockAndGuess(session, locked, rowWaitMs)
      : lockAndRead(session, this.calls, locked, rowWaitMs));
    this.dropStaleCalls(view, locked);

    const live = unanswered(this.calls);
    // Ids made here are neighbours, so two rounds at once write to different pages.
    const decision = decide(view, live, newUuid);
    for (const [call, itemIds] of decision.borrowers) call.borrowsFrom = [...call.borrowsFrom, ...itemIds];
    const newcomers = areNewcomers(view, decision) ? decision.books.created.size : 0;
    // A buyer who seems to lose may have won before.
    const guessedWrong = this.guessing && live.length > 0 && newcomers === 0;
    if (guessedWrong) this.guessing = false;
    // Waiting for a sibling now could be out of key order, so a round that has to borrow starts again with all of them.
    if (guessedWrong || decision.borrowers.size > 0) throw new Abort("start_again");
    const now = performance.now();
    for (const call of live) call.take(now);

    const writing = session.all(writesOf(decision.books, this.guessing));
    const patienceMs = live.reduce((sum, call) => sum + call.weight * WRITE_MS_PER_DRAW, WRITE_WAIT_MS);
    const [receipt] = await (control ? writeBriefly(session, control, patienceMs, writing) : writing);
    if (gates && !(await gates.passOn())) throw new Abort({ kind: "gate_lost" });
    this.written = { decision, receipt, locked, newcomers };
    return this.written;
  }

  private dropStaleCalls(view: View, locked: ShardSet): void {
    const versions = new Map<number, number | undefined>();
    for (const [itemId, rows] of groupBy(view.shards, (row) => row.itemId)) {
      const version = rows[0]?.version;
      const whole = rows.length === locked.get(itemId)?.size && rows.every((row) => row.version === version);
      if (whole) versions.set(itemId, version);
    }
    const isCurrent = (call: Call): boolean => call.draws.every(({ item }) => versions.get(item.id) === item.version);
    this.stale.push(...this.calls.filter((call) => !isCurrent(call)));
    this.calls = this.calls.filter(isCurrent);
  }
}
