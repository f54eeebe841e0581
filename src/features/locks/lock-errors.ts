import { StockgateError } from "../../ledger/errors.js";
import { CommitUnknown, isFailure, toStockgateError } from "../../ledger/failure.js";

export function busy(reason: string): StockgateError {
  return new StockgateError("busy", `${reason} Nothing was changed; try again.`);
}

export function stillLocked(name: string): StockgateError {
  return busy(`The lock "${name}" is held by another call.`);
}

/** A callback need not be safe to repeat, so the advice differs from that for a sale. */
export function toLockError(error: unknown, name: string): StockgateError {
  if (isFailure(error, "lock_wait")) return stillLocked(name);
  if (isFailure(error, "deadlock")) {
    const advice = "Lock everything that the callback changes, or set deadlockRetries.";
    return new StockgateError("deadlock", `MySQL rolled back "${name}" to end a deadlock. ${advice}`);
  }
  if (isFailure(error, "connection", "deadline")) {
    return new StockgateError("unavailable", "MySQL is not answering, or takes no writes. Nothing was changed.", {
      cause: error,
    });
  }
  if (error instanceof CommitUnknown) {
    const advice = "Look before you repeat the call, unless it was a `once`.";
    return new StockgateError("outcome_unknown", `MySQL did not say whether "${name}" was committed. ${advice}`);
  }
  return toStockgateError(error);
}
