import { isFailure } from "../../ledger/failure.js";
import { toStartupError } from "../../platform/mysql/failure.js";
import type { Session } from "../../platform/mysql/session.js";
import { isPerformanceSchemaOn } from "./wait-queries.js";

/** Something that a report needs cannot be read. The message says why, and how to change that. */
export class Unreadable extends Error {}

const GRANTS: Record<string, string> = {
  ER_SPECIFIC_ACCESS_DENIED_ERROR: "GRANT PROCESS ON *.*",
  ER_TABLEACCESS_DENIED_ERROR: "GRANT SELECT ON performance_schema.*",
};

/** Turned off, its tables are empty, which would read as "nobody waits". */
export async function requirePerformanceSchema(session: Session): Promise<void> {
  if (await session.one(isPerformanceSchemaOn)) return;
  throw new Unreadable("performance_schema is off. Set performance_schema = ON in my.cnf, and restart MySQL.");
}

/** Why a read of the server's own tables failed, in words for the operator. */
export function whyUnreadable(error: unknown): string {
  if (error instanceof Unreadable) return error.message;
  const grant = isFailure(error, "statement") && GRANTS[error.code ?? ""];
  return grant ? `The MySQL user lacks a privilege: ${grant} TO the user.` : toStartupError(error).message;
}
