import { type Command, InvalidArgumentError, Option } from "commander";

const ISOLATION_LEVELS = ["read-uncommitted", "read-committed", "repeatable-read", "serializable"];

function seconds(text: string): number {
  if (Number(text) >= 0.2 && Number(text) <= 3600) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0.2 to 3600.");
}

export function addDiagnosticCommands(program: Command): void {
  const commands = [
    program
      .command("doctor")
      .description("check the servers for what makes locks fail or sales unsafe")
      .action(async (options) => (await import("./doctor.js")).runDoctor(options)),
    program
      .command("locks")
      .description("show lock waits, long transactions, slow locking reads and the last deadlock")
      .addOption(new Option("--watch [seconds]", "refresh until Ctrl-C").preset("2").argParser(seconds))
      .option("--all-databases", "look at the whole server, not only the database in MYSQL_URL")
      .option("--show-values", "keep the strings and numbers in statements; they can be secrets")
      .action(async (options) => (await import("./locks.js")).runLocks(options)),
    program
      .command("review-sql")
      .description("review locking statements and their transactions, without running them")
      .argument("<file...>", "statements in UTF-8, each ending in a semicolon, or a slow query log")
      .addOption(
        new Option("--isolation <level>", "what they run in (default: the server's)").choices(ISOLATION_LEVELS),
      )
      .action(async (files, options) => (await import("./review-sql.js")).runReviewSql(files, options)),
  ];
  for (const command of commands) command.option("--json", "print the result as JSON");
}
