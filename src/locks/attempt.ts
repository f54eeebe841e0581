import type { Isolation, LockMode, LockRecord } from "../domain/lock-options.js";
import { within } from "../domain/within.js";
import type { CallbackPool } from "../mysql/callback-pool.js";
import { isFailure } from "../mysql/failure.js";
import { ping } from "../mysql/lock-queries.js";
import type { Session } from "../mysql/session.js";
import { SILENCE_LIMIT_SECONDS } from "../mysql/transaction.js";
import type { LockTransaction, UserDrizzle } from "../mysql/user-drizzle.js";
import { type Gates, NO_GATES } from "../redis/gates.js";
import type { KeyLines, Line } from "./line.js";
import { busy, stillLocked } from "./lock-errors.js";
import { type CallbackContext, CallbackRun } from "./run-callback.js";

/** How long past the wait MySQL may take to answer at all. Opening a connection is work, not waiting. */
export const REPLY_GRACE_MS = 1000;
/** The same for Redis, after which the call goes on without it. */
const GATE_GRACE_MS = 25;
/** For the check of the gate and the COMMIT, or for the ROLLBACK. */
const ENDING_MS = 5000;
/** After a hold this long, MySQL may have ended the transaction for its silence without our having heard yet. */
const LONG_HOLD_MS = SILENCE_LIMIT_SECONDS * 1000 - 500;

export type Settings = {
  name: string;
  mode: LockMode;
  waitMs: number;
  timeoutMs: number;
  gate: boolean;
  isolation: Isolation;
};

/** What one kind of call locks, and what it does then. */
export type Plan<Held, Result> = {
  /** Stand for the locks in this process and in Redis. Sorted, with none twice. */
  digests: readonly string[];
  /** Takes the row locks, or none if `waitLeftMs` is null. Any number of tries must be harmless. */
  take(session: Session, waitLeftMs: (() => number) | null): Promise<Held>;
  work(tx: LockTransaction, held: Held, context: CallbackContext): Result | PromiseLike<Result>;
};

export type Resources = {
  keyLines: KeyLines;
  gates: Gates;
  connections: Line;
  pool: CallbackPool;
  drizzle: UserDrizzle;
};

/** One run of a callback: this process's line for each key, the gates, a connection, the rows, the callback, COMMIT. */
export class Attempt<Held, Result> {
  readonly startedAt = performance.now();
  lockedAt: number | null = null;
  gate: LockRecord["gate"] = "unused";
  private pass = NO_GATES;
  private readonly waitLeftMs = (): number => Math.max(0, this.startedAt + this.settings.waitMs - performance.now());

  constructor(
    private readonly resources: Resources,
    private readonly settings: Settings,
    private readonly plan: Plan<Held, Result>,
  ) {}

  async run(): Promise<Result> {
    const { keyLines, connections } = this.resources;
    const { name, mode, gate } = this.settings;
    const digests = mode === "observe" ? [] : this.plan.digests;
    let entered = 0;
    let connected = false;
    try {
      for (const digest of digests) {
        if (!(await keyLines.enter(digest, this.waitLeftMs()))) throw stillLocked(name);
        entered += 1;
      }
      if (gate && digests.length > 0) await this.enterGates(digests);
      connected = await connections.enter(this.waitLeftMs());
      if (!connected) throw busy("Every connection for callbacks is in use (see locks.poolSize).");
      return await this.transact();
    } catch (error) {
      await within(GATE_GRACE_MS, this.pass.passOn());
      throw error;
    } finally {
      if (connected) connections.leave();
      for (const digest of digests.slice(0, entered)) keyLines.leave(digest);
    }
  }

  private async enterGates(digests: readonly string[]): Promise<void> {
    const entering = this.resources.gates.enterLocks(digests, this.waitLeftMs);
    const pass = await within(this.waitLeftMs() + GATE_GRACE_MS, entering);
    if (pass === undefined) return void entering.then((late) => late?.passOn());
    if (pass === null) {
      this.gate = "refused";
      throw stillLocked(this.settings.name);
    }
    this.pass = pass;
    if (pass !== NO_GATES) this.gate = "held";
  }

  /** Starts again only while the callback has not run. */
  private async transact(): Promise<Result> {
    const { isolation, waitMs, timeoutMs } = this.settings;
    const longestWaitMs = Math.max(waitMs, timeoutMs);
    for (let reconnected = false; ; ) {
      try {
        const settings = { timeoutMs: this.waitLeftMs() + REPLY_GRACE_MS, isolation, longestWaitMs };
        return await this.resources.pool.transact(settings, (session) => this.lockAndWork(session));
      } catch (error) {
        if (this.lockedAt !== null) throw error;
        // A connection may have died unnoticed while it was idle.
        if (isFailure(error, "connection") && !reconnected) reconnected = true;
        else if (!isFailure(error, "deadlock")) throw error;
        else if (this.waitLeftMs() === 0) throw stillLocked(this.settings.name);
      }
    }
  }

  private async lockAndWork(session: Session): Promise<Result> {
    const { plan, settings } = this;
    const taking = plan.take(session, settings.mode === "observe" ? null : this.waitLeftMs);
    const callback = new CallbackRun(session, this.resources.drizzle, settings);
    const held = await taking;
    this.lockedAt = performance.now();
    session.setDeadline(settings.timeoutMs + ENDING_MS);
    let result: Result;
    try {
      result = await callback.start((tx, context) => plan.work(tx, held, context));
    } finally {
      session.setDeadline(ENDING_MS);
    }
    if (!(await this.pass.passOn())) await this.requireNoOtherHolder();
    // A COMMIT that fails would leave the outcome unknown, where this says for sure that nothing was written.
    if (performance.now() - this.lockedAt > LONG_HOLD_MS) await session.one(ping);
    return result;
  }

  /** A gate that was flushed or has lapsed, and that nobody else wants, is no reason to undo work done under the lock. */
  private async requireNoOtherHolder(): Promise<void> {
    this.gate = "lost";
    const again = await this.resources.gates.enterLocks(this.plan.digests, () => 0);
    if (again) return void (await again.passOn());
    const { name } = this.settings;
    throw busy(`The gate of "${name}" was lost before COMMIT to another call, so the callback was rolled back.`);
  }
}
