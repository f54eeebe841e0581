import { DrizzleQueryError } from "drizzle-orm";
import { StockgateError } from "../domain/errors.js";
import { CallbackClient } from "../mysql/callback-client.js";
import { MysqlFailure } from "../mysql/failure.js";
import type { Session } from "../mysql/session.js";
import type { LockTransaction, UserDrizzle } from "../mysql/user-drizzle.js";
import { Thrown, toLockError } from "./lock-errors.js";

export type CallbackContext = {
  /** Fires when the transaction has been lost: to `timeoutMs`, a deadlock or a broken connection. */
  readonly signal: AbortSignal;
};

export type Callback<Result> = (tx: LockTransaction, context: CallbackContext) => Result | PromiseLike<Result>;

/** Such an error only repeats that the transaction has been lost. */
function isEcho(error: unknown): boolean {
  return error instanceof DrizzleQueryError || error instanceof StockgateError || Object(error).name === "AbortError";
}

/**
 * Resolves only if the transaction is whole and may commit. Rejects with `Thrown` for the callback's own error, and
 * else with the reason that the transaction was lost, even if the callback swallowed it.
 */
export function runCallback<Result>(
  session: Session,
  drizzle: UserDrizzle,
  { name, timeoutMs }: { name: string; timeoutMs: number },
  callback: Callback<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const overdueAt = performance.now() + timeoutMs;
    const controller = new AbortController();
    let lost: StockgateError | undefined;
    let thrown: Thrown | undefined;
    const lose = (reason: StockgateError): void => {
      lost ??= reason;
      client.stop(lost);
      controller.abort(lost);
    };
    const client = new CallbackClient(session, (failure) => lose(toLockError(failure, name)));

    const timeOut = (): void => {
      const message = `"${name}" ran for longer than its timeoutMs of ${timeoutMs}, and was rolled back.`;
      lose(new StockgateError("timeout", message));
      // A ROLLBACK would wait behind the statement that is running.
      if (client.busy) session.abandon(new MysqlFailure("deadline", message));
      reject(thrown ?? lost);
    };
    const timer = setTimeout(timeOut, timeoutMs);

    const run = async (): Promise<void> => {
      try {
        // Node makes a signal only when it is asked for.
        const context = {
          get signal() {
            return controller.signal;
          },
        };
        const result = await callback(drizzle.transactionOn(client), context);
        if (client.busy) await client.finish();
        // A callback that kept the event loop busy can return before the timer has had its turn.
        if (performance.now() > overdueAt) timeOut();
        else if (lost) reject(lost);
        else resolve(result);
      } catch (error) {
        if (!(lost && isEcho(error))) thrown = new Thrown(error);
        client.stop();
        // A statement may still be running, and keeps the lock. The timer covers it too.
        await client.finish();
        reject(thrown ?? lost);
      } finally {
        clearTimeout(timer);
        client.stop();
      }
    };
    void run();
  });
}
