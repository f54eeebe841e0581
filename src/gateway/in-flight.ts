import { StockgateError } from "../domain/errors.js";
import type { Busy } from "../domain/types.js";
import { toStockgateError } from "../mysql/failure.js";

/** The library's boundary: counts the calls under way so that closing can wait, and throws only `StockgateError`. */
export class InFlight {
  private count = 0;
  private onDrained: (() => void) | null = null;

  read<Result>(operation: () => Promise<Result>): Promise<Result> {
    return this.track(operation).catch((error) => {
      throw toStockgateError(error);
    });
  }

  /** For a call that runs the user's code, whose errors pass through unchanged. */
  async track<Result>(operation: () => Promise<Result>): Promise<Result> {
    if (this.onDrained) throw new StockgateError("unavailable", "The gateway is closed.");
    this.count += 1;
    try {
      return await operation();
    } finally {
      this.count -= 1;
      if (this.count === 0) this.notifyDrained();
    }
  }

  /** For a write, `busy` is a refusal like any other, wherever it arose. */
  write<Result>(operation: () => Promise<Result>): Promise<Result | Busy> {
    return this.track(operation).catch((cause): Busy => {
      const error = toStockgateError(cause);
      if (error.code !== "busy") throw error;
      return { ok: false, code: "busy", message: error.message };
    });
  }

  drain(): Promise<void> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      if (this.count === 0) resolve();
    });
  }

  private notifyDrained(): void {
    this.onDrained?.();
  }
}
