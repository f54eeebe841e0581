import { sql } from "drizzle-orm";
import { findChangingFunctions } from "../mysql/catalog-queries.js";
import { isFailure, toStartupError } from "../mysql/failure.js";
import type { Pool } from "../mysql/pool.js";
import { write } from "../mysql/query.js";
import { readDefaults } from "../mysql/server-queries.js";
import type { SqlFinding } from "./review-rules.js";
import { type ReviewContext, reviewStatement, type Verdict } from "./review-statement.js";
import type { Isolation } from "./sql-searches.js";
import { splitStatements, type Token, textOf } from "./sql-tokens.js";
import { Unreviewable } from "./sql-tree.js";

export type StatementReview = Verdict & {
  line: number;
  sql: string;
  status: "ok" | "findings" | "no_locks" | "not_reviewed";
  /** Why it was not reviewed. */
  reason?: string;
};

export type SqlReview = { ok: boolean; isolation: Isolation; statements: StatementReview[] };

const STATEMENT_TIMEOUT_MS = 30_000;
const CHANGING_BUILT_INS = ["rand", "uuid", "uuid_short", "sysdate", "sleep", "random_bytes"];
const limitSession = write(sql`set transaction_read_only = 1, lock_wait_timeout = 1`);

const STARTS = /^(begin( work)?|start transaction\b[a-z ,]*)$/i;
const ENDS = /^(commit|rollback)( work)?( and( no)? chain)?$/i;
const HARMLESS = /^((release )?savepoint \S+|rollback( work)? to( savepoint)? \S+|set names \S+( collate \S+)?)$/i;
const SETS_ISOLATION =
  /^set (session |@@session\.)?(@@)?(transaction isolation level |transaction_isolation ?= ?')(read.(?:un)?committed|repeatable.read|serializable)'?(, ?read \w+)?$/i;

/**
 * Reviews the locking statements in a text, none of which is sent to MySQL.
 * Give it a pool of its own: it leaves the connections read-only.
 */
export async function reviewSql(pool: Pool, text: string, givenIsolation?: string): Promise<SqlReview> {
  const [defaults, stored] = await pool.read((session) => session.all([readDefaults, findChangingFunctions]));
  const startingIsolation = toIsolation(givenIsolation ?? defaults.isolation);
  const changingFunctions = new Set([...CHANGING_BUILT_INS, ...stored]);
  const context: ReviewContext = { database: defaults.database, isolation: startingIsolation, changingFunctions };
  let sessionIsolation = startingIsolation;
  let transaction: StatementReview[] = [];
  const statements: StatementReview[] = [];

  for (const { line, tokens } of splitStatements(text)) {
    const statement = textOf(tokens);
    const [, session, , form, level] = SETS_ISOLATION.exec(statement) ?? [];
    const [, database] = /^use `?([^`\s]+)`?$/i.exec(statement) ?? [];
    if (level) {
      context.isolation = toIsolation(level);
      // Without SESSION, the level is for the next transaction only.
      if (session || (form?.includes("=") && !statement.includes("@@"))) sessionIsolation = context.isolation;
    } else if (database) context.database = database;
    else if (STARTS.test(statement)) transaction = [];
    else if (ENDS.test(statement)) [transaction, context.isolation] = [[], sessionIsolation];
    else if (!HARMLESS.test(statement)) {
      const review = { line, sql: statement, ...(await judge(pool, tokens, context)) };
      for (const earlier of transaction) flagUpgrades(earlier, review);
      if (review.tables.some(({ lock }) => lock === "share")) transaction.push(review);
      statements.push(review);
    }
  }
  const ok = statements.every(({ status }) => status === "ok" || status === "no_locks");
  return { ok, isolation: startingIsolation, statements };
}

function toIsolation(level: string): Isolation {
  return level.toLowerCase().replace("-", " ") as Isolation;
}

async function judge(
  pool: Pool,
  tokens: Token[],
  context: ReviewContext,
): Promise<Omit<StatementReview, "line" | "sql">> {
  try {
    const verdict = await pool.use(STATEMENT_TIMEOUT_MS, (session) => {
      session.sendWithNext([limitSession]);
      return reviewStatement(session, tokens, context);
    });
    if (verdict.findings.length > 0) return { status: "findings", ...verdict };
    return { status: verdict.tables.length > 0 ? "ok" : "no_locks", ...verdict };
  } catch (error) {
    return { status: "not_reviewed", reason: reasonFor(error), tables: [], findings: [] };
  }
}

function reasonFor(error: unknown): string {
  if (error instanceof Unreviewable) return error.message;
  if (isFailure(error, "lock_wait")) return "Its table is held by LOCK TABLES or a schema change. Try again later.";
  if (!isFailure(error, "statement")) throw toStartupError(error);
  if (error.code?.endsWith("ACCESS_DENIED_ERROR")) return "EXPLAIN needs SELECT on its tables. Grant that to the user.";
  return `EXPLAIN failed (${error.code}). Check its values against the columns' types.`;
}

function flagUpgrades(earlier: StatementReview, later: StatementReview): void {
  for (const { schema, table, lock } of earlier.tables) {
    const isWritten = later.tables.some(
      (each) => each.lock === "exclusive" && each.schema === schema && each.table === table,
    );
    const isFlagged = earlier.findings.some((each) => each.rule === "share_then_write" && each.table === table);
    if (lock !== "share" || !isWritten || isFlagged) continue;
    const finding: SqlFinding = {
      rule: "share_then_write",
      table,
      message: `It share-locks ${table}, and line ${later.line} locks it for writing. Two transactions that both hold the share lock deadlock there.`,
      remedy: "Lock the rows with FOR UPDATE from the start.",
    };
    earlier.findings.push(finding);
    earlier.status = "findings";
  }
}
