import { type SourceStatement, splitStatements, textOf } from "../common/sql-tokens.js";
import type { Isolation } from "../common/statement/sql-searches.js";

/** `database` is that of the last USE, if there was one. */
export type ScriptStatement = SourceStatement & { database: string | null; isolation: Isolation };

const STARTS = /^(begin( work)?|start transaction\b[a-z ,]*)$/i;
const ENDS = /^(commit|rollback)( work)?( and( no)? chain)?$/i;
const HARMLESS = /^((release )?savepoint \S+|rollback( work)? to( savepoint)? \S+|set names \S+( collate \S+)?)$/i;
const SETS_ISOLATION =
  /^set (session |@@session\.)?(@@)?(transaction isolation level |transaction_isolation ?= ?')(read.(?:un)?committed|repeatable.read|serializable)'?(, ?read \w+)?$/i;

/** What the server writes at the top of a slow query log, and again after each restart. */
const LOG_BANNER = /^((?=.+, Version: ).* started with:|Tcp port: \d+.*|Time +Id +Command +Argument)[ \t]*$/gim;
const LOG_ENTRY = /^# User@Host: .*/gm;
const LOG_CONTEXT = /^set ((last_)?insert_id=\d+, ?)*timestamp=[\d.]+$/i;

export function toIsolation(level: string): Isolation {
  return level.toLowerCase().replace("-", " ") as Isolation;
}

/**
 * The statements of a script or a slow query log, by transaction. A transaction is what BEGIN starts or COMMIT ends,
 * or the whole of a file that has neither. Any other statement commits by itself.
 */
export function readScript(text: string, startingIsolation: Isolation): ScriptStatement[][] {
  const transactions: ScriptStatement[][] = [];
  let open: ScriptStatement[] = [];
  let state: "unmarked" | "inside" | "between" = "unmarked";
  let [isolation, sessionIsolation] = [startingIsolation, startingIsolation];
  let database: string | null = null;

  function close(isOneTransaction: boolean): void {
    transactions.push(...(isOneTransaction ? [open] : open.map((statement) => [statement])));
    open = [];
  }

  // A log's entries come from many connections, so each ends the transaction of the one before it.
  for (const source of splitStatements(text.replace(LOG_BANNER, "").replace(LOG_ENTRY, ";commit;"))) {
    const statement = textOf(source.tokens);
    const [, session, , form, level] = SETS_ISOLATION.exec(statement) ?? [];
    const [, used] = /^use `?([^`\s]+)`?$/i.exec(statement) ?? [];
    if (level) {
      isolation = toIsolation(level);
      // Without SESSION, the level is for the next transaction only.
      if (session || (form?.includes("=") && !statement.includes("@@"))) sessionIsolation = isolation;
    } else if (used) database = used;
    else if (STARTS.test(statement)) {
      close(state === "inside");
      state = "inside";
    } else if (ENDS.test(statement)) {
      close(true);
      [state, isolation] = /and chain$/i.test(statement) ? ["inside", isolation] : ["between", sessionIsolation];
    } else if (!HARMLESS.test(statement) && !LOG_CONTEXT.test(statement)) open.push({ ...source, database, isolation });
  }
  close(state !== "between");
  return transactions.filter((statements) => statements.length > 0);
}
