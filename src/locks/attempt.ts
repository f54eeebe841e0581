import type { Isolation, LockMode, LockRecord } from "../domain/lock-options.js";
import type { CallbackPool } from "../mysql/callback-pool.js";
import { isFailure, MysqlFailure } from "../mysql/failure.js";
import { ping, TABLE_WAIT_MS } from "../mysql/lock-queries.js";
import type { Session } from "../mysql/session.js";
import { SILENCE_LIMIT_SECONDS } from "../mysql/transaction.js";
import type { LockTransaction, UserDrizzle } from "../mysql/user-drizzle.js";
import type { Gates } from "../redis/gates.js";
import { GateTurn } from "./gate-turn.js";
import type { KeyLines, Line } from "./line.js";
import { busy, stillLocked } from "./lock-errors.js";
import { type CallbackContext, CallbackRun } from "./run-callback.js";

/** How long past the wait MySQL may take to answer at all. Opening a connection is work, not waiting. */
export const REPLY_GRACE_MS = 1000;
/** For the check of the gate and the COMMIT, or for the ROLLBACK. */
const ENDING_MS = 5000;
/** After a hold this long, MySQL may have ended the transaction for its silence without our having heard yet. */
const LONG_HOLD_MS = SILENCE_LIMIT_SECONDS * 1000 - 500;
/** A try at the rows waits for a locked table in spite of its NOWAIT, and must leave time for the ordinary way. */
const SHORTCUT_NEEDS_WAIT_MS = 2 * TABLE_WAIT_MS;
/** A try that fails costs MySQL two statements, so it pays only where locks are nearly always free. */
const SHORTCUT_NEEDS_FREE_LOCKS = 16;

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
  /**
   * Takes the row locks, or none if `waitLeftMs` is null. Any number of tries must be harmless.
   * A write cannot be told not to wait, so `beforeWrite` comes first, and may throw.
   */
  take(session: Session, waitLeftMs: (() => number) | null, beforeWrite?: () => Promise<void>): Promise<Held>;
  work(tx: LockTransaction, held: Held, context: CallbackContext): Result | PromiseLike<Result>;
};

export type Resources = {
  keyLines: KeyLines;
  gates: Gates;
  connections: Line;
  pool: CallbackPool;
  drizzle: UserDrizzle;
};

/**
 * One run of a callback: this process's line for each key, the gates, a connection, the rows, the callback, COMMIT.
 * Where nobody seems to be waiting, it takes a shortcut: it asks for the gates and the rows in the same round trip.
 */
export class Attempt<Held, Result> {
  readonly startedAt = performance.now();
  lockedAt: number | null = null;
  private readonly waitLeftMs = (): number => Math.max(0, this.startedAt + this.settings.waitMs - performance.now());
  private readonly turn: GateTurn;

  constructor(
    private readonly resources: Resources,
    private readonly settings: Settings,
    private readonly plan: Plan<Held, Result>,
  ) {
    this.turn = new GateTurn(resources.gates, { name: settings.name, digests: plan.digests }, this.waitLeftMs);
  }

  get gate(): LockRecord["gate"] {
    return this.turn.state;
  }

  async run(): Promise<Result> {
    const { keyLines } = this.resources;
    const { name, mode, gate } = this.settings;
    const digests = mode === "observe" ? [] : this.plan.digests;
    let entered = 0;
    let queued = false;
    try {
      for (const digest of digests) {
        const place = keyLines.enter(digest, this.waitLeftMs());
        queued ||= place !== true;
        if (place !== true && !(await place)) throw stillLocked(name);
        entered += 1;
      }
      if (gate && digests.length > 0) {
        try {
          if (!queued && this.mayTakeShortcut()) return await this.transact(this.lockBesideGates);
        } catch (error) {
          if (this.lockedAt !== null || !isFailure(error, "lock_wait")) throw error;
        }
        await this.turn.wait();
      }
      return await this.transact(this.lock);
    } catch (error) {
      await this.turn.leave();
      throw error;
    } finally {
      for (const digest of digests.slice(0, entered)) keyLines.leave(digest);
    }
  }

  /** Two calls on the shortcut can each get one half, the gates or the rows. With no time to wait, both would fail. */
  private mayTakeShortcut(): boolean {
    const { gates, connections } = this.resources;
    const isQuiet = gates.freeLocksInARow >= SHORTCUT_NEEDS_FREE_LOCKS && connections.hasRoom;
    return isQuiet && this.settings.waitMs >= SHORTCUT_NEEDS_WAIT_MS;
  }

  private readonly lock = (session: Session): Promise<Held> =>
    this.plan.take(session, this.settings.mode === "observe" ? null : this.waitLeftMs);

  /** Without the gates it waits for no row and keeps none, so it cannot hold a connection or pass those in the line. */
  private readonly lockBesideGates = async (session: Session): Promise<Held> => {
    const { turn } = this;
    // MySQL is asked first, as the slower of the two.
    const taking = this.plan.take(session, () => (turn.isThrough ? this.waitLeftMs() : 0), this.requireGates);
    void turn.ask();
    const held = await taking;
    if (!turn.isThrough) await this.requireGates();
    return held;
  };

  private readonly requireGates = async (): Promise<void> => {
    if (!(await this.turn.isThroughAtOnce())) throw new MysqlFailure("lock_wait", "The gates are not free.");
  };

  /** Starts again only while the callback has not run. */
  private async transact(lock: (session: Session) => Promise<Held>): Promise<Result> {
    const { connections, pool } = this.resources;
    const { name, isolation, waitMs, timeoutMs } = this.settings;
    const longestWaitMs = Math.max(waitMs, timeoutMs);
    if (!(await connections.enter(this.waitLeftMs()))) {
      throw busy("Every connection for callbacks is in use (see locks.poolSize).");
    }
    try {
      for (let reconnected = false; ; ) {
        try {
          const settings = { timeoutMs: this.waitLeftMs() + REPLY_GRACE_MS, isolation, longestWaitMs };
          return await pool.transact(settings, (session) => this.work(session, lock(session)));
        } catch (error) {
          if (this.lockedAt !== null) throw error;
          // A connection may have died unnoticed while it was idle.
          if (isFailure(error, "connection") && !reconnected) reconnected = true;
          else if (!isFailure(error, "deadlock")) throw error;
          else if (this.waitLeftMs() === 0) throw stillLocked(name);
        }
      }
    } finally {
      connections.leave();
    }
  }

  private async work(session: Session, locking: Promise<Held>): Promise<Result> {
    const { plan, settings } = this;
    const callback = new CallbackRun(session, this.resources.drizzle, settings);
    const held = await locking;
    this.lockedAt = performance.now();
    session.setDeadline(settings.timeoutMs + ENDING_MS);
    let result: Result;
    try {
      result = await callback.start((tx, context) => plan.work(tx, held, context));
    } finally {
      session.setDeadline(ENDING_MS);
    }
    await this.turn.checkAndPassOn();
    // A COMMIT that fails would leave the outcome unknown, where this says for sure that nothing was written.
    if (performance.now() - this.lockedAt > LONG_HOLD_MS) await session.one(ping);
    return result;
  }
}
