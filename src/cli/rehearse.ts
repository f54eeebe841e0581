import { appendFile, writeFile } from "node:fs/promises";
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
  const stage = await openStage(flags);
  const stop = new AbortController();
  const onSignal = (): void => stop.abort();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, onSignal);
  const progress = startProgress("Buyers", buyers);
  let report: Report;
  try {
    // Before the sale, so that a wrong path does not cost its result.
    if (html !== undefined) {
      await appendFile(html, "").catch((error) =>
        Promise.reject(new UsageError(`Cannot write ${html} (${codeOf(error)}).`)),
      );
    }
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
