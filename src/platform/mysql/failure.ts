import { codeOf, StockgateError } from "../../ledger/errors.js";
import { type FailureKind, isFailure, StoreFailure, toStockgateError } from "../../ledger/failure.js";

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
  ["ER_INNODB_READ_ONLY", "connection"],
  ["ER_OPEN_AS_READONLY", "connection"],
  ["ER_CANT_LOCK", "connection"],
  // Group Replication, on a member that is losing or taking up the primary's role.
  ["ER_RUN_HOOK_ERROR", "connection"],
  ["ER_TRANSACTION_ROLLBACK_DURING_COMMIT", "connection"],
  ["ER_GR_HOLD_KILLED", "connection"],
  ["ER_GR_HOLD_MEMBER_STATUS_ERROR", "connection"],
  ["ER_GR_HOLD_WAIT_TIMEOUT", "connection"],
  ["ER_RECORD_FILE_FULL", "full"],
  ["ER_DISK_FULL", "full"],
  ["ER_DISK_FULL_NOWAIT", "full"],
  ["ER_ERROR_ON_WRITE", "full"],
]);

export function failureOf(error: Error & { fatal?: boolean; sqlState?: string }): StoreFailure {
  const code = codeOf(error);
  const fromServer = error.sqlState !== undefined && !error.fatal;
  const kind = KINDS.get(code ?? "") ?? (fromServer ? "statement" : "connection");
  return new StoreFailure(kind, `MySQL failed (${code ?? "connection closed"}).`, code);
}

/** For start-up, where the reader is the operator and needs the cause itself. */
export function toStartupError(error: unknown): StockgateError {
  if (isFailure(error, "connection", "deadline")) return new StockgateError("unavailable", error.message);
  if (error instanceof StoreFailure && error.code?.endsWith("ACCESS_DENIED_ERROR")) {
    const grants =
      "SELECT, INSERT, UPDATE and DELETE on the database; to migrate, also CREATE, ALTER, DROP, INDEX and REFERENCES";
    return new StockgateError("unavailable", `The MySQL user lacks a privilege. Grant it ${grants}.`);
  }
  return toStockgateError(error);
}
