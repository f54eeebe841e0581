import type { Gates } from "../../engine/gates.js";
import { LONG_HOLD_MS } from "../../engine/timings.js";
import { isFailure } from "../../ledger/failure.js";
import type { LockMode, LockRecord } from "../../platform/metrics/lock-record.js";
import type { Session } from "../../platform/mysql/session.js";
import type { CallbackPool, Isolation } from "../../platform/mysql/user/callback-pool.js";
import { type CallbackContext, CallbackRun } from "../../platform/mysql/user/run-callback.js";
import type { LockTransaction, UserDrizzle } from "../../platform/mysql/user/user-drizzle.js";
import type { KeyMutexes } from "../../platform/semaphore.js";
import type { Holder } from "./call-chain.js";
import type { CallbackSlots } from "./callback-slots.js";
import { GateTurn } from "./gate-turn.js";
import { busy, stillLocked, toLockError } from "./lock-errors.js";
import { ping } from "./lock-queries.js";
import { NotThroughGates, type Shortcut, type Take } from "./shortcut.js";

/** How long past the wait MySQL may take to answer at all. Opening a connection is work, not waiting. */
export const REPLY_GRACE_MS = 1000;
/** For the check of the gate and the COMMIT, or for the ROLLBACK. */
const ENDING_MS = 5000;

export type Settings = {
  name: string;
  mode: LockMode;
  waitMs: number;
  timeoutMs: number;
  gate: boolean;
  isolation: Isolation;
};

/** What one kind of call locks, and what it does then. */
export type LockSteps<Held, Result> = {
  /** Stand for the locks in this process and in Redis. Sorted, with none twice. */
  digests: readonly string[];
  take: Take<Held>;
  work(tx: LockTransaction, held: Held, context: CallbackContext): Result | PromiseLike<Result>;
};

export type Resources = {
  keyMutexes: KeyMutexes;
  gates: Gates;
  shortcut: Shortcut;
  slots: CallbackSlots;
  pool: CallbackPool;
  drizzle: UserDrizzle;
};

/**
 * One run of a callback: this process's mutex for each key, the gates, a connection, the rows, the callback, COMMIT.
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
    private readonly steps: LockSteps<Held, Result>,
    private readonly holder: Holder,
  ) {
    this.turn = new GateTurn(resources.gates, { name: settings.name, digests: steps.digests }, this.waitLeftMs);
  }

  get gate(): LockRecord["gate"] {
    return this.turn.state;
  }

  async run(): Promise<Result> {
    const { keyMutexes, slots } = this.resources;
    const { name, gate } = this.settings;
    const { digests } = this.holder;
    let entered = 0;
    let queued = false;
    try {
      for (const digest of digests) {
        const place = keyMutexes.enter(digest, this.waitLeftMs());
        queued ||= place !== true;
        if (place !== true && !(place && (await slots.lendWhileQueued(this.holder, digest, place)))) {
          throw stillLocked(name);
        }
        entered += 1;
      }
      if (gate && digests.length > 0) return await this.transactThroughGates(queued);
      return await this.transact(this.lock);
    } catch (error) {
      await this.turn.leave();
      throw error;
    } finally {
      for (const digest of digests.slice(0, entered)) keyMutexes.leave(digest);
    }
  }

  private async transactThroughGates(hasQueued: boolean): Promise<Result> {
    const { slots, shortcut } = this.resources;
    if (!hasQueued && slots.hasRoomFor(this.holder) && shortcut.isOpen(this.settings.waitMs)) {
      try {
        return await this.transact(this.lockByShortcut);
      } catch (error) {
        if (!(error instanceof NotThroughGates)) throw error;
      }
    }
    await this.turn.wait().finally(() => shortcut.noteLock(this.turn.wasFree));
    return this.transact(this.lock);
  }

  private readonly lock = (session: Session): Promise<Held> =>
    this.steps.take(session, this.settings.mode === "observe" ? null : this.waitLeftMs);

  private readonly lockByShortcut = (session: Session): Promise<Held> =>
    this.resources.shortcut.take(session, this.turn, this.steps.take, this.waitLeftMs);

  /** Starts again only while the callback has not run. */
  private async transact(lock: (session: Session) => Promise<Held>): Promise<Result> {
    const { slots, pool } = this.resources;
    const { name, isolation, waitMs, timeoutMs } = this.settings;
    const longestWaitMs = Math.max(waitMs, timeoutMs);
    if (!(await slots.enter(this.holder, this.waitLeftMs()))) {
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
      slots.leave(this.holder);
    }
  }

  private async work(session: Session, locking: Promise<Held>): Promise<Result> {
    const { steps, settings } = this;
    const callback = new CallbackRun(session, this.resources.drizzle, settings, (failure) =>
      toLockError(failure, settings.name),
    );
    const held = await locking;
    this.lockedAt = performance.now();
    session.setDeadline(settings.timeoutMs + ENDING_MS);
    let result: Result;
    try {
      result = await callback.start((tx, context) => steps.work(tx, held, context));
    } finally {
      session.setDeadline(ENDING_MS);
    }
    await this.turn.checkAndPassOn();
    // A COMMIT that fails would leave the outcome unknown, where this says for sure that nothing was written.
    if (performance.now() - this.lockedAt > LONG_HOLD_MS) await session.one(ping);
    return result;
  }
}
