import { StockgateError } from "../ledger/errors.js";
import { toStockgateError } from "../ledger/failure.js";
import type { Busy } from "../ledger/refusals.js";
import { WriterFailure } from "../ledger/writers.js";
import { withoutCaller } from "../platform/without-caller.js";

/**
 * The library's boundary: counts the calls under way so that closing can wait, and throws only `StockgateError`.
 * Any read or write may start work that others share, so they leave the caller's async context here.
 */
export class InFlight {
  private count = 0;
  private onDrained: (() => void) | null = null;

  read<Result>(operation: () => Promise<Result>): Promise<Result> {
    return withoutCaller(() => this.start(operation)).then(this.end, this.failRead);
  }

  /** For a call that runs the user's code, which keeps its context, and whose errors pass through unchanged. */
  track<Result>(operation: () => Promise<Result>): Promise<Result> {
    return this.start(operation).then(this.end, this.fail);
  }

  /** For a write, `busy` is a refusal like any other, wherever it arose. */
  write<Result>(operation: () => Promise<Result>): Promise<Result | Busy> {
    return withoutCaller(() => this.writeAsCaller(operation));
  }

  /** For a write in the caller's own transaction, which belongs in the caller's trace. */
  writeAsCaller<Result>(operation: () => Promise<Result>): Promise<Result | Busy> {
    return this.start(operation).then(this.end, this.failWrite);
  }

  drain(): Promise<void> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      if (this.count === 0) resolve();
    });
  }

  private start<Result>(operation: () => Promise<Result>): Promise<Result> {
    this.count += 1;
    try {
      if (this.onDrained) throw new StockgateError("unavailable", "The gateway is closed.");
      return operation();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  // All calls share these, since whatever a waiting call keeps is copied by each garbage collection.
  private readonly end = <Result>(result: Result): Result => {
    this.count -= 1;
    if (this.count === 0) this.onDrained?.();
    return result;
  };

  private readonly fail = (error: unknown): never => {
    throw this.end(error);
  };

  private readonly failRead = (cause: unknown): never => this.fail(toStockgateError(cause));

  private readonly failWrite = (cause: unknown): Busy => {
    if (cause instanceof WriterFailure) return this.fail(cause.error);
    const error = toStockgateError(cause);
    return error.code === "busy" ? this.end({ ok: false, code: "busy", message: error.message }) : this.fail(error);
  };
}
