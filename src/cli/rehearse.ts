import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { appendFile, rm, writeFile } from "node:fs/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { codeOf } from "../domain/errors.js";
import { type Plan, type Report, rehearse } from "../rehearsal/rehearse.js";
import { reportPage } from "../rehearsal/report-page.js";
import type { Stage } from "../rehearsal/stage.js";
import { summarise } from "../rehearsal/summary.js";
import { integer } from "./flags.js";
import { startProgress } from "./progress.js";
import { bearerKey, mysqlUrl, redisUrl, UsageError } from "./settings.js";
import { printable, printJson, table } from "./terminal.js";
import { count } from "./words.js";

type Flags = Pick<Plan, "buyers" | "stock" | "concurrency" | "holdMs" | "maxSeconds"> &
  Partial<Record<"shards" | "rate" | "abandon", number>> &
  Record<"perUserLimit" | "pay" | "doubleClick", number> & { url?: string; html?: string; json?: boolean };

function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (integer(text) >= least && integer(text) <= most) return integer(text);
    throw new InvalidArgumentError(`It must be from ${least} to ${most.toLocaleString("en-US")}.`);
  };
}

export function addRehearseCommand(program: Command): void {
  const percent = between(0, 100);
  program
    .command("rehearse")
    .description("load-test a sale of a throwaway item, and check that it sells exactly out")
    .option("--url <url>", "a running gateway (default: one in this process, on MYSQL_URL and REDIS_URL)")
    .option("--buyers <count>", "the size of the crowd", between(1, 2_000_000), 20_000)
    .option("--stock <units>", "what there is to sell", between(1, 2_000_000), 10_000)
    .option("--shards <count>", "the item's shards", between(1, 256))
    .option("--per-user-limit <units>", "the item's limit, or 0 for none", between(0, 1_000_000), 1)
    .option("--concurrency <count>", "the most buyers under way at once", between(1, 10_000), 256)
    .option(
      "--rate <per-second>",
      "buyers arrive at this rate (default: as fast as they are served)",
      between(1, 1_000_000),
    )
    .option("--pay <percent>", "winners who pay", percent, 80)
    .addOption(
      new Option("--abandon <percent>", "winners who let their hold lapse").argParser(percent).conflicts("pay"),
    )
    .option("--double-click <percent>", "buyers who send their request twice at once", percent, 10)
    .option("--hold-ms <ms>", "how long a hold lasts", between(100, 600_000), 3000)
    .option("--max-seconds <seconds>", "send no more buyers after this long", between(1, 1800), 60)
    .option("--html <file>", "also write the report as one page with charts")
    .option("--json", "print the report as JSON")
    .action(run);
}

async function openStage({ url, concurrency }: Flags): Promise<Stage> {
  if (url === undefined) {
    const { createGateway } = await import("../gateway/create-gateway.js");
    return createGateway({ mysql: mysqlUrl(), redis: redisUrl(), jobs: false });
  }
  const address = URL.parse(url);
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password) {
    throw new UsageError("--url must be like http://127.0.0.1:8080. Its key goes in STOCKGATE_ADMIN_KEY.");
  }
  const { remoteStage } = await import("../rehearsal/stage.js");
  // Double clicks and the samples of lock waits need connections too.
  return remoteStage(address, bearerKey("STOCKGATE_ADMIN_KEY"), concurrency * 2 + 1);
}

function* warningsFor({ url, rate, buyers, maxSeconds }: Flags): Generator<string> {
  if (url === undefined && !redisUrl()) yield "REDIS_URL is not set, so this rehearses a sale without Redis.";
  if (rate && buyers > rate * maxSeconds) {
    yield `At this rate only ${count(rate * maxSeconds, "buyer")} can come in ${maxSeconds} s. Raise --max-seconds, or lower --buyers.`;
  }
}

/** Leaves no empty file behind, in case the rehearsal then fails. */
async function requireWritable(file: string): Promise<void> {
  const existed = existsSync(file);
  await appendFile(file, "").catch((error) => {
    throw new UsageError(`Cannot write ${file} (${codeOf(error)}).`);
  });
  if (!existed) await rm(file);
}

async function run(flags: Flags): Promise<void> {
  const { buyers, stock, concurrency, holdMs, maxSeconds, html } = flags;
  const plan: Plan = {
    ...{ buyers, stock, concurrency, holdMs, maxSeconds },
    shards: flags.shards ?? null,
    perUserLimit: flags.perUserLimit || null,
    perSecond: flags.rate ?? null,
    payPercent: flags.abandon === undefined ? flags.pay : 100 - flags.abandon,
    doubleClickPercent: flags.doubleClick,
  };
  // Before the sale, so that a wrong path does not cost its result.
  if (html !== undefined) await requireWritable(html);
  const stage = await openStage(flags);
  for (const warning of warningsFor(flags)) console.error(`stockgate: ${warning}`);
  const stop = new AbortController();
  // Each caller listens to it while its buyer is not yet due.
  setMaxListeners(0, stop.signal);
  const onSignal = (): void => stop.abort();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, onSignal);
  const progress = startProgress("Buyers", buyers);
  let report: Report;
  try {
    report = await rehearse(stage, plan, { signal: stop.signal, onProgress: progress.advanceTo });
  } finally {
    progress.stop();
    await stage.close();
  }

  if (html !== undefined) await writeFile(html, reportPage(report));
  if (flags.json) printJson(report);
  else print(report);
  if (!report.verdict.ok) process.exitCode = 1;
}

function print(report: Report): void {
  const { opening, tables, lines } = summarise(report);
  const { message, problems } = report.verdict;
  console.log([opening, ...tables.map(({ head, rows }) => table(head, rows))].join("\n"));
  console.log([...lines, "", message, ...problems].map(printable).join("\n"));
}
