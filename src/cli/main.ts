#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { codeOf, messageOf, StockgateError } from "../ledger/errors.js";
import { addConsumerCommands } from "./commands/consumers.js";
import { addDiagnosticCommands } from "./commands/diagnostics.js";
import { addEndingCommands } from "./commands/endings.js";
import { addItemCommands } from "./commands/items.js";
import { addQueueCommands } from "./commands/queues.js";
import { addRehearseCommand } from "./commands/rehearse.js";
import { runAudit, runMigrate, runRebalance } from "./commands/reports.js";
import { addReservationCommands } from "./commands/reservations.js";
import { addUnitCommands } from "./commands/units.js";
import { UsageError, VERSION } from "./settings.js";
import { printableLines } from "./terminal.js";

const ENVIRONMENT_HELP = `
Environment:
  MYSQL_URL            mysql://user:password@host:3306/database
  REDIS_URL            redis://host:6379, or redis+cluster:// or redis+sentinel://
  MYSQL_TLS_CA, REDIS_TLS_CA
                       PEM file of your own authority; _CERT and _KEY name a client certificate
  STOCKGATE_TLS_CERT, STOCKGATE_TLS_KEY
                       PEM files with which to serve HTTPS
  HOST, PORT           where to listen (127.0.0.1 and 8080); a worker listens only if PORT is set
  STOCKGATE_DRAIN_MS   how long serve goes on after SIGTERM, unready (5000, or 0 on loopback)
  STOCKGATE_KEYS       bearer keys as name:role:key, comma-separated; the roles are shop, support, staff and admin
  STOCKGATE_PUBLIC_PORT, STOCKGATE_PUBLIC_HOST
                       where to serve only the page of a buyer in a queue, with no key
  STOCKGATE_PUBLIC_ORIGINS
                       the sites whose own pages may read entries there, comma-separated
  STOCKGATE_API_KEY    bearer key for a shop: read items, reserve, confirm, release, extend
  STOCKGATE_ADMIN_KEY  bearer key for everything
  STOCKGATE_WEBHOOK_URL, STOCKGATE_WEBHOOK_SECRET
                       where to send events, and the whsec_ secrets that sign them, comma-separated
  HTTPS_PROXY, HTTP_PROXY, NO_PROXY
                       the proxy for webhooks, and the hosts that they reach without it
  LOG_LEVEL            debug, info, warn, error or silent

Exit code: 0 fine, 1 a finding or a failure, 2 wrong usage.`;

const JSON_OPTION = ["--json", "print the result as JSON"] as const;
const SKUS_ARGUMENT = ["[sku...]", "the items (default: all)"] as const;

// An action imports what is heavy by itself, so that no command waits for the libraries of another.
const program = new Command("stockgate")
  .description("Sell hot items to a crowd without selling one unit too many or too few.")
  .version(VERSION)
  .addHelpText("after", ENVIRONMENT_HELP)
  .showHelpAfterError("(stockgate --help lists the commands)")
  .configureOutput({ outputError: (text, write) => write(printableLines(text)) })
  .exitOverride();

program
  .command("dev")
  .description("find or start MySQL and Redis, migrate, and serve a sample item")
  .option("--data-dir <folder>", "where local servers keep their data", ".stockgate")
  .action(async (options) => (await import("./commands/dev.js")).dev(options));
program
  .command("serve")
  .description("run the HTTP service and the jobs")
  .option("--no-jobs", "leave expiry and rebalancing to another process")
  .option("--no-keys", "start though no key is set: on loopback only, and every caller is an admin")
  .action(async (options) => (await import("./commands/serve.js")).serve(options));
program
  .command("worker")
  .description("run only the jobs: expiry and rebalancing")
  .action(async () => (await import("./commands/serve.js")).worker());
program
  .command("migrate")
  .description("create or update Stockgate's tables")
  .option(...JSON_OPTION)
  .action(runMigrate);
addItemCommands(program);
addUnitCommands(program);
addReservationCommands(program);
addQueueCommands(program);
addConsumerCommands(program);
addEndingCommands(program);
program
  .command("audit")
  .description("check items' figures against their reservations, and their queues")
  .argument(...SKUS_ARGUMENT)
  .option(...JSON_OPTION)
  .action(runAudit);
program
  .command("rebalance")
  .description("move stock to the shards that are running low")
  .argument(...SKUS_ARGUMENT)
  .option(...JSON_OPTION)
  .action(runRebalance);
addDiagnosticCommands(program);
addRehearseCommand(program);

/** Prints the error, and returns the exit code. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const badInput = error instanceof StockgateError && error.code === "invalid_request";
  // The library calls these options mysql and redis; here they came from the environment.
  const message = badInput
    ? error.message
        .replace(/^(mysql|redis) /, (_, option: string) => `${option.toUpperCase()}_URL `)
        .replace(/^webhooks\[0\]\.(\w+)/, (_, field: string) => `STOCKGATE_WEBHOOK_${field.toUpperCase()}`)
    : messageOf(error);
  console.error(`stockgate: ${printableLines(message)}`);
  return badInput || error instanceof UsageError ? 2 : 1;
}

// EPIPE means that the reader has had enough, as `head` does.
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") process.exitCode = report(error);
});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
