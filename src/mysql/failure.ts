import { codeOf, messageOf, StockgateError } from "../domain/errors.js";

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
  | "statement";

const KINDS = new Map<string, FailureKind>([
  ["ER_LOCK_WAIT_TIMEOUT", "lock_wait"],
  ["ER_QUERY_TIMEOUT", "lock_wait"],
  ["ER_LOCK_NOWAIT", "lock_wait"],
  ["ER_LOCK_DEADLOCK", "deadlock"],
  ["ER_DUP_ENTRY", "duplicate"],
  ["ER_SERVER_SHUTDOWN", "connection"],
  ["ER_QUERY_INTERRUPTED", "connection"],
  ["ER_SESSION_WAS_KILLED", "connection"],
  ["ER_CLIENT_INTERACTION_TIMEOUT", "connection"],
  ["ER_OPTION_PREVENTS_STATEMENT", "connection"],
  ["ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION", "connection"],
  ["ER_READ_ONLY_MODE", "connection"],
]);

/** A driver error without the SQL and the values that the driver attaches. */
export class MysqlFailure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }

  static ofStatement(error: Error & { fatal?: boolean; sqlState?: string }): MysqlFailure {
    const code = codeOf(error);
    const fromServer = error.sqlState !== undefined && !error.fatal;
    const kind = KINDS.get(code ?? "") ?? (fromServer ? "statement" : "connection");
    return new MysqlFailure(kind, `MySQL failed (${code ?? "connection closed"}).`, code);
  }
}

export function isFailure(error: unknown, ...kinds: FailureKind[]): error is MysqlFailure {
  return error instanceof MysqlFailure && kinds.includes(error.kind);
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
    return new StockgateError("unavailable", "MySQL is not answering. Send the same request again.", { cause: error });
  }
  if (isFailure(error, "overload", "lock_wait", "deadlock")) {
    return new StockgateError("busy", "MySQL is too busy. Nothing was changed; try again.", { cause: error });
  }
  return new StockgateError("internal", messageOf(error), { cause: error });
}

/** For start-up, where the reader is the operator and needs the cause itself. */
export function toStartupError(error: unknown): StockgateError {
  if (isFailure(error, "connection", "deadline")) return new StockgateError("unavailable", error.message);
  if (error instanceof MysqlFailure && error.code?.endsWith("ACCESS_DENIED_ERROR")) {
    const grants = "SELECT, INSERT, UPDATE and DELETE on the database; to migrate, also CREATE, ALTER and INDEX";
    return new StockgateError("unavailable", `The MySQL user lacks a privilege. Grant it ${grants}.`);
  }
  return toStockgateError(error);
}
