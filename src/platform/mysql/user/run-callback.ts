import { DrizzleQueryError } from "drizzle-orm";
import { HEARTBEAT_EVERY_MS } from "../../../engine/timings.js";
import { StockgateError } from "../../../ledger/errors.js";
import { StoreFailure } from "../../../ledger/failure.js";
import type { Session } from "../session.js";
import { CallbackClient } from "./callback-client.js";
import { readThrown, Thrown } from "./thrown.js";
import type { LockTransaction, UserDrizzle } from "./user-drizzle.js";

export type CallbackContext = {
  /** Fires when the transaction has been lost: to `timeoutMs`, a deadlock or a broken connection. */
  readonly signal: AbortSignal;
};

export type Callback<Result> = (tx: LockTransaction, context: CallbackContext) => Result | PromiseLike<Result>;

/** Such an error only repeats that the transaction has been lost. */
function isEcho(error: unknown): boolean {
  return (
    [DrizzleQueryError, StockgateError, StoreFailure].some((type) => error instanceof type) ||
    Object(error).name === "AbortError"
  );
}

/** Node makes a signal, which is costly, only when it is asked for. */
function contextOf(controller: AbortController): CallbackContext {
  return {
    get signal() {
      return controller.signal;
    },
  };
}

/** A callback's `tx`, signal and time limit. Making one does nothing yet, so it can fill the wait for the lock. */
export class CallbackRun {
  private readonly controller = new AbortController();
  private readonly context: CallbackContext = contextOf(this.controller);
  private readonly client: CallbackClient;
  private readonly tx: LockTransaction;
  private lost: Error | undefined;
  private thrown: Thrown | undefined;
  private overdueAt = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly session: Session,
    drizzle: UserDrizzle,
    private readonly settings: { name: string; timeoutMs: number },
    /** Gives the error for a transaction that MySQL has ended. */
    explain: (failure: StoreFailure | StockgateError) => Error,
  ) {
    this.client = new CallbackClient(session, (failure) => this.lose(explain(failure)));
    this.tx = drizzle.transactionOn(this.client);
  }

  /**
   * Resolves only if the transaction is whole and may commit. Rejects with `Thrown` for the callback's own error, and
   * else with the reason that the transaction was lost, even if the callback swallowed it.
   */
  start<Result>(callback: Callback<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const fail = (): void => reject(this.thrown ?? this.lost);
      this.overdueAt = performance.now() + this.settings.timeoutMs;
      this.client.start();
      this.keepWatch(this.settings.timeoutMs, fail);
      void this.run(callback, resolve, fail);
    });
  }

  private async run<Result>(
    callback: Callback<Result>,
    succeed: (result: Result) => void,
    fail: () => void,
  ): Promise<void> {
    const { client } = this;
    try {
      const result = await callback(this.tx, this.context);
      if (client.busy) await client.finish();
      // A callback that kept the event loop busy can return before the timer has had its turn.
      if (performance.now() > this.overdueAt) this.timeOut();
      if (this.lost) fail();
      else succeed(result);
    } catch (error) {
      if (!(this.lost && readThrown(error, isEcho))) this.thrown = new Thrown(error);
      client.stop();
      // A statement may still be running, and keeps the lock. The timer covers it too.
      await client.finish();
      fail();
    } finally {
      clearTimeout(this.timer);
      client.stop();
    }
  }

  /** One timer serves the heartbeat and the time limit. */
  private keepWatch(leftMs: number, fail: () => void): void {
    const check = (): void => {
      const nowLeftMs = this.overdueAt - performance.now();
      if (nowLeftMs > 0) {
        if (leftMs > HEARTBEAT_EVERY_MS) this.client.showLife();
        this.keepWatch(nowLeftMs, fail);
      } else {
        this.timeOut();
        fail();
      }
    };
    this.timer = setTimeout(check, Math.min(leftMs, HEARTBEAT_EVERY_MS));
  }

  private timeOut(): void {
    const { name, timeoutMs } = this.settings;
    const message = `"${name}" ran for longer than its timeoutMs of ${timeoutMs}, and was rolled back.`;
    this.lose(new StockgateError("timeout", message));
    // A ROLLBACK would wait behind the statement that is running.
    if (this.client.busy) this.session.abandon(new StoreFailure("deadline", message));
  }

  private lose(reason: Error): void {
    this.lost ??= reason;
    this.client.stop(this.lost);
    this.controller.abort(this.lost);
  }
}

export const DEFAULT_TIMEOUT_MS = 10_000;
