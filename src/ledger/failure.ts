import { messageOf, StockgateError } from "./errors.js";

export type FailureKind =
  /** A row stayed locked for longer than the statement would wait. */
  | "lock_wait"
  | "deadlock"
  | "duplicate"
  /** The server is away, or is no longer the primary. */
  | "connection"
  /** No reply by our own deadline. */
  | "deadline"
  /** Every connection stayed in use. */
  | "overload"
  /** The disk or a tablespace has no room. */
  | "full"
  | "statement";

/** A driver error without the SQL and the values that the driver attaches. */
export class StoreFailure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}

export function isFailure(error: unknown, ...kinds: FailureKind[]): error is StoreFailure {
  return error instanceof StoreFailure && kinds.includes(error.kind);
}

/** COMMIT was sent and no success came back. The transaction may or may not have committed. */
export class CommitUnknown extends Error {}

export function toStockgateError(error: unknown): StockgateError {
  if (error instanceof StockgateError) return error;
  if (error instanceof CommitUnknown) {
    const message = "MySQL did not say whether the change was committed. Send the same request again to find out.";
    return new StockgateError("outcome_unknown", message);
  }
  if (isFailure(error, "connection", "deadline")) {
    // The operator's advice, which names the server, stays in `cause` and so out of HTTP replies.
    const message = "MySQL is not answering, or takes no writes. Send the same request again.";
    return new StockgateError("unavailable", message, { cause: error });
  }
  if (isFailure(error, "full")) {
    const message = "MySQL is out of space. Nothing was changed; send the same request again.";
    return new StockgateError("unavailable", message, { cause: error });
  }
  if (isFailure(error, "overload", "lock_wait", "deadlock")) {
    return new StockgateError("busy", "MySQL is too busy. Nothing was changed; try again.", { cause: error });
  }
  return new StockgateError("internal", messageOf(error), { cause: error });
}
