import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { codeOf } from "../../ledger/errors.js";
import { reviewSql, type SqlFile, type SqlReview, type StatementReview } from "../../tools/sql-review/review-sql.js";
import { UsageError } from "../settings.js";
import { printable, printJson } from "../terminal.js";
import { withPool } from "../with-pool.js";
import { count } from "../words.js";

const MAX_FILE_BYTES = 1024 * 1024;
const SHOWN_CHARACTERS = 200;

export async function runReviewSql(
  names: string[],
  { json, isolation }: { json?: boolean; isolation?: string },
): Promise<void> {
  const files: SqlFile[] = [];
  for (const name of new Set(names)) files.push({ name, text: await readSql(name) });
  const review = await withPool((pool) => reviewSql(pool, files, isolation));
  if (review.statements.length === 0) {
    throw new UsageError(printable(`There is no statement to review in ${names.join(", ")}.`));
  }
  if (json) printJson(review);
  else for (const line of describe(review)) console.log(printable(line));
  if (!review.ok) process.exitCode = 1;
}

async function readSql(file: string): Promise<string> {
  const refusal = (problem: string): UsageError => new UsageError(printable(`${file} ${problem}`));
  const bytes = await buffer(createReadStream(file, { end: MAX_FILE_BYTES })).catch((error) => {
    throw refusal(`cannot be read (${codeOf(error)}).`);
  });
  if (bytes.length > MAX_FILE_BYTES) throw refusal("is over 1 MiB. Split it.");
  // UTF-16 with no byte order mark can pass for UTF-8.
  if (bytes.subarray(0, 2).includes(0)) throw refusal("is not in UTF-8, and looks like UTF-16. Save it as UTF-8.");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw refusal("is not in UTF-8. Save it in that encoding.");
  }
}

function* describe({ isolation, statements }: SqlReview): Generator<string> {
  for (const statement of statements) {
    const { file, line, sql } = statement;
    yield `${file}:${line}: ${sql.length > SHOWN_CHARACTERS ? `${sql.slice(0, SHOWN_CHARACTERS)}…` : sql}`;
    yield* [...describeStatement(statement), ""];
  }
  const total = (wanted: StatementReview["status"]): number =>
    statements.filter(({ status }) => status === wanted).length;
  const counts = `${total("ok")} ok, ${total("findings")} with findings, ${total("not_reviewed")} not reviewed`;
  yield `${counts}, ${total("no_locks")} without locks. Default isolation: ${isolation}.`;
}

function* describeStatement({ status, reason, tables, findings, notes }: StatementReview): Generator<string> {
  if (status === "no_locks") yield "  It takes no row lock.";
  if (status === "not_reviewed") yield `  NOT REVIEWED: ${reason}`;
  for (const { table, match, index, explain, foreignKey } of tables) {
    const found = index === null ? match : `${match} match on ${index}`;
    const how = foreignKey ? `share lock on the parent row, for the foreign key ${foreignKey}` : found;
    const plan = explain && `${explain.type ?? "no matching row"}${explain.key ? ` on ${explain.key}` : ""}`;
    const basis = explain?.decides ? `EXPLAIN on about ${count(explain.tableRows, "row")}: ${plan}` : "by its indexes";
    yield `  ${status === "ok" ? "ok, " : ""}${table}: ${how}${explain ? ` (${basis})` : ""}`;
  }
  for (const { rule, message, remedy } of findings) yield* [`  FINDING ${rule}: ${message}`, `    Fix: ${remedy}`];
  for (const note of notes) yield `  Note: ${note}`;
}
