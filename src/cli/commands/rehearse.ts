import { existsSync } from "node:fs";
import { appendFile, rm, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { codeOf } from "../../ledger/errors.js";
import { MAX_UNITS } from "../../ledger/values.js";
import type { RehearsalPlan } from "../../tools/rehearsal/plan.js";
import { rehearse } from "../../tools/rehearsal/rehearse.js";
import type { Report } from "../../tools/rehearsal/report.js";
import { reportPage } from "../../tools/rehearsal/report-page.js";
import type { Stage } from "../../tools/rehearsal/stage.js";
import { summarise } from "../../tools/rehearsal/summary.js";
import { integer } from "../flags.js";
import { startProgress } from "../progress.js";
import { bearerKey, mysqlUrl, redisUrl, UsageError } from "../settings.js";
import { printable, printJson, table } from "../terminal.js";
import { count } from "../words.js";

/** Each buyer in a queue is kept in memory until the end. */
const MAX_QUEUED_BUYERS = 200_000;
const DEFAULT_WALK_AWAY_PERCENT = 20;
/** Less than the age at which the next rehearsal would delete the item. */
const KEEP_MS = 3_600_000;

type Flags = Pick<RehearsalPlan, "buyers" | "stock" | "concurrency" | "holdMs"> &
  Partial<Record<"shards" | "rate" | "abandon" | "maxSeconds" | "walkAway" | "maxActive" | "absentAfterMs", number>> &
  Partial<Record<"seats" | "queue" | "keep" | "json", boolean>> &
  Record<"perUserLimit" | "pay" | "doubleClick", number> & { url?: string; html?: string };

function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (integer(text) >= least && integer(text) <= most) return integer(text);
    throw new InvalidArgumentError(`It must be from ${least} to ${most.toLocaleString("en-US")}.`);
  };
}

function queueOption(flags: string, description: string, least: number, most: number): Option {
  return new Option(flags, `${description}; implies --queue`).argParser(between(least, most)).implies({ queue: true });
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
    .option(
      "--max-seconds <seconds>",
      "send no more buyers after this long (default: 60, or 300 with a queue)",
      between(1, 1800),
    )
    .option("--seats", "sell the numbered seats of a hall")
    .option("--queue", "put a waiting room before the sale")
    .addOption(
      queueOption(
        "--walk-away <percent>",
        `buyers who join and never poll (default: ${DEFAULT_WALK_AWAY_PERCENT})`,
        0,
        100,
      ),
    )
    .addOption(queueOption("--max-active <count>", "the most turns that are open at once", 1, 10_000))
    .addOption(queueOption("--absent-after-ms <ms>", "when the queue passes over a silent buyer", 300, 3_600_000))
    .option("--keep", "after the report, keep the item and its orders until Ctrl-C, or for an hour")
    .option("--html <file>", "also write the report as one page with charts")
    .option("--json", "print the report as JSON")
    .action(run);
}

async function openStage({ url, concurrency }: Flags): Promise<Stage> {
  if (url === undefined) {
    const { localStage } = await import("../../tools/rehearsal/local-stage.js");
    return localStage(mysqlUrl(), redisUrl());
  }
  const address = URL.parse(url);
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password) {
    throw new UsageError("--url must be like http://127.0.0.1:8080. Its key goes in STOCKGATE_ADMIN_KEY.");
  }
  const { remoteStage } = await import("../../tools/rehearsal/stage.js");
  // Double clicks and the samples of lock waits need connections too.
  return remoteStage(address, bearerKey("STOCKGATE_ADMIN_KEY"), concurrency * 2 + 1);
}

function* warningsFor({ url }: Flags, { perSecond: rate, buyers, maxSeconds }: RehearsalPlan): Generator<string> {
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

function planOf(flags: Flags): RehearsalPlan {
  const { buyers, stock, concurrency, holdMs, seats = false, maxActive = null, absentAfterMs = null } = flags;
  if (seats && stock > MAX_UNITS)
    throw new UsageError(`A hall has at most ${count(MAX_UNITS, "seat")}. Lower --stock.`);
  if (flags.queue && buyers > MAX_QUEUED_BUYERS) {
    throw new UsageError(`A rehearsal's queue takes at most ${count(MAX_QUEUED_BUYERS, "buyer")}. Lower --buyers.`);
  }
  const walkAwayPercent = flags.walkAway ?? DEFAULT_WALK_AWAY_PERCENT;
  return {
    ...{ buyers, stock, concurrency, holdMs, seats },
    maxSeconds: flags.maxSeconds ?? (flags.queue ? 300 : 60),
    queue: flags.queue ? { walkAwayPercent, maxActive, absentAfterMs } : null,
    shards: flags.shards ?? null,
    perUserLimit: flags.perUserLimit || null,
    perSecond: flags.rate ?? null,
    payPercent: flags.abandon === undefined ? flags.pay : 100 - flags.abandon,
    doubleClickPercent: flags.doubleClick,
  };
}

async function run(flags: Flags): Promise<void> {
  const [plan, { buyers, html }] = [planOf(flags), flags];
  // Before the sale, so that a wrong path does not cost its result.
  if (html !== undefined) await requireWritable(html);
  const stage = await openStage(flags);
  for (const warning of warningsFor(flags, plan)) console.error(`stockgate: ${warning}`);
  const stop = new AbortController();
  const onSignal = (): void => stop.abort();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, onSignal);
  const progress = startProgress("Buyers", buyers);
  let delivered = null as Report | null;
  async function keep(early: Report): Promise<void> {
    if (!flags.keep || stop.signal.aborted) return;
    progress.stop();
    await deliver(early, flags);
    delivered = early;
    console.error(`stockgate: "${early.item?.sku}" and its orders are kept. Press Ctrl-C to delete them.`);
    await sleep(KEEP_MS, null, { signal: stop.signal }).catch(() => null);
  }
  let report: Report;
  try {
    report = await rehearse(stage, plan, { signal: stop.signal, onProgress: progress.advanceTo, beforeDeleting: keep });
  } finally {
    progress.stop();
    await stage.close();
  }

  if (!delivered) return deliver(report, flags);
  for (const note of report.notes.slice(delivered.notes.length)) console.error(`stockgate: ${note}`);
}

async function deliver(report: Report, { html, json }: Flags): Promise<void> {
  if (html !== undefined) await writeFile(html, reportPage(report));
  if (json) printJson(report);
  else print(report);
  if (!report.verdict.ok) process.exitCode = 1;
}

function print(report: Report): void {
  const { heading, opening, tables, lines } = summarise(report);
  const { message, problems } = report.verdict;
  console.log([printable(heading), opening, ...tables.map(({ head, rows }) => table(head, rows))].join("\n"));
  console.log([...lines, "", message, ...problems].map(printable).join("\n"));
}
