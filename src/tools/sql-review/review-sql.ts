import { sql } from "drizzle-orm";
import { isFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { toStartupError } from "../../platform/mysql/failure.js";
import { write } from "../../platform/mysql/query.js";
import { findChangingFunctions, findDatabases } from "../common/catalog-queries.js";
import { readDefaults } from "../common/server-queries.js";
import { type Token, textOf } from "../common/sql-tokens.js";
import type { StatementContext } from "../common/statement/resolve-statement.js";
import type { Isolation } from "../common/statement/sql-searches.js";
import { Unreviewable } from "../common/statement/sql-tree.js";
import { readScript, toIsolation } from "./read-script.js";
import { reviewStatement, type Verdict } from "./review-statement.js";
import type { RowLock } from "./row-locks.js";
import { checkTransactions, type Step } from "./transaction-rules.js";

export type SqlFile = { name: string; text: string };

export type StatementReview = Verdict & {
  file: string;
  line: number;
  sql: string;
  status: "ok" | "findings" | "no_locks" | "not_reviewed";
  /** Why it was not reviewed. */
  reason?: string;
};

export type SqlReview = { ok: boolean; isolation: Isolation; statements: StatementReview[] };

const STATEMENT_TIMEOUT_MS = 30_000;
const limitSession = write(sql`set transaction_read_only = 1, lock_wait_timeout = 1`);

/**
 * Reviews the locking statements in some files, none of which is sent to MySQL, and then their transactions.
 * Give it a pool of its own: it leaves the connections read-only.
 */
export async function reviewSql(
  pool: ConnectionPool,
  files: readonly SqlFile[],
  givenIsolation?: string,
): Promise<SqlReview> {
  const [defaults, databases, changingFunctions] = await pool.read((session) =>
    session.all([readDefaults, findDatabases, findChangingFunctions]),
  );
  const startingIsolation = toIsolation(givenIsolation ?? defaults.isolation);
  const reviews: Omit<StatementReview, "status">[] = [];
  const transactions: Step[][] = [];
  for (const { name: file, text } of files) {
    for (const transaction of readScript(text, startingIsolation)) {
      const steps: Step[] = [];
      for (const { line, tokens, isolation, database: used } of transaction) {
        // A log or a script from production is often reviewed against a copy with another name.
        const database = used !== null && databases.includes(used) ? used : defaults.database;
        const { locks, ...verdict } = await judge(pool, tokens, { database, isolation, changingFunctions });
        const review = { file, line, sql: textOf(tokens), ...verdict };
        if (used !== null && used !== database) {
          review.notes.push(`The server shows no database ${used}, so it was reviewed against ${database}.`);
        }
        reviews.push(review);
        steps.push(...locks.map((lock) => ({ ...lock, by: review })));
      }
      transactions.push(steps);
    }
  }
  checkTransactions(transactions);
  const statements = reviews.map((review) => ({ ...review, status: statusOf(review) }));
  const ok = statements.every(({ status }) => status === "ok" || status === "no_locks");
  return { ok, isolation: startingIsolation, statements };
}

function statusOf({ reason, findings, tables }: Omit<StatementReview, "status">): StatementReview["status"] {
  if (reason !== undefined) return "not_reviewed";
  if (findings.length > 0) return "findings";
  return tables.length > 0 ? "ok" : "no_locks";
}

async function judge(
  pool: ConnectionPool,
  tokens: Token[],
  context: StatementContext,
): Promise<Verdict & { locks: RowLock[]; reason?: string }> {
  try {
    return await pool.use(STATEMENT_TIMEOUT_MS, (session) => {
      session.sendWithNext([limitSession]);
      return reviewStatement(session, tokens, context);
    });
  } catch (error) {
    return { reason: reasonFor(error), tables: [], findings: [], notes: [], locks: [] };
  }
}

function reasonFor(error: unknown): string {
  if (error instanceof Unreviewable) return error.message;
  if (isFailure(error, "lock_wait")) return "Its table is held by LOCK TABLES or a schema change. Try again later.";
  if (!isFailure(error, "statement")) throw toStartupError(error);
  if (error.code?.endsWith("ACCESS_DENIED_ERROR")) return "EXPLAIN needs SELECT on its tables. Grant that to the user.";
  return `EXPLAIN failed (${error.code}). Check its values against the columns' types.`;
}
