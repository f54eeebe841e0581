import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { reviewSql, type SqlReview, type StatementReview } from "../diagnostics/review-sql.js";
import { codeOf } from "../domain/errors.js";
import { UsageError } from "./settings.js";
import { printable, printJson } from "./terminal.js";
import { withPool } from "./with-pool.js";
import { count } from "./words.js";

const MAX_FILE_BYTES = 1024 * 1024;
const SHOWN_CHARACTERS = 200;

export async function runReviewSql(
  file: string,
  { json, isolation }: { json?: boolean; isolation?: string },
): Promise<void> {
  const text = await readSql(file);
  const review = await withPool((pool) => reviewSql(pool, text, isolation));
  if (review.statements.length === 0) throw new UsageError(printable(`${file} holds no statement to review.`));
  if (json) printJson(review);
  else for (const line of describe(file, review)) console.log(printable(line));
  if (!review.ok) process.exitCode = 1;
}

async function readSql(file: string): Promise<string> {
  const refusal = (problem: string): UsageError => new UsageError(printable(`${file} ${problem}`));
  const bytes = await buffer(createReadStream(file, { end: MAX_FILE_BYTES })).catch((error) => {
    throw refusal(`cannot be read (${codeOf(error)}).`);
  });
  if (bytes.length > MAX_FILE_BYTES) throw refusal("is over 1 MiB. Split it.");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw refusal("is not in UTF-8. Save it in that encoding.");
  }
}

function* describe(file: string, { isolation, statements }: SqlReview): Generator<string> {
  for (const statement of statements) {
    const { line, sql } = statement;
    yield `${file}:${line}: ${sql.length > SHOWN_CHARACTERS ? `${sql.slice(0, SHOWN_CHARACTERS)}…` : sql}`;
    yield* [...describeStatement(statement), ""];
  }
  const total = (wanted: StatementReview["status"]): number =>
    statements.filter(({ status }) => status === wanted).length;
  const counts = `${total("ok")} ok, ${total("findings")} with findings, ${total("not_reviewed")} not reviewed`;
  yield `${counts}, ${total("no_locks")} without locks. Default isolation: ${isolation}.`;
}

function* describeStatement({ status, reason, tables, findings }: StatementReview): Generator<string> {
  if (status === "no_locks") yield "  It takes no row lock.";
  if (status === "not_reviewed") yield `  NOT REVIEWED: ${reason}`;
  for (const { table, match, index, explain } of tables) {
    const how = index === null ? match : `${match} match on ${index}`;
    const plan = explain && `${explain.type ?? "no matching row"}${explain.key ? ` on ${explain.key}` : ""}`;
    const basis = explain?.decides ? `EXPLAIN on about ${count(explain.tableRows, "row")}: ${plan}` : "by its indexes";
    yield `  ${status === "ok" ? "ok, " : ""}${table}: ${how}${explain ? ` (${basis})` : ""}`;
  }
  for (const { rule, message, remedy } of findings) yield* [`  FINDING ${rule}: ${message}`, `    Fix: ${remedy}`];
}
