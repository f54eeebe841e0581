import { availableParallelism } from "node:os";
import Table from "cli-table3";
import { Command, InvalidArgumentError, Option } from "commander";
import { openServerYard } from "../support/own-servers.js";
import { redisVersionIn } from "../support/servers.js";
import { groupBy, openCaseFile } from "./checker/case-file.js";
import { check } from "./checker/check.js";
import { holdsPastDeadline } from "./checker/deadlines.js";
import { quantile, times } from "./helpers.js";
import { FAULTS, runFaults } from "./run-faults.js";
import { soak } from "./soak.js";
import { openStage } from "./stage.js";

/** How often the long run injects a fault: the slower it is, the less often. The first match counts. */
const TIMES = [
  [/^(overload|crowd|slow-clients|holds-lapse)/, 1],
  [/^(clock|queue|redis-black|mysql-connections|commit-reply-cut-and)/, 2],
  [/^(gateway-frozen|owner|commit-reply-black|gap|redis-slow)/, 3],
  [/^(item|mysql|sigterm|redis)/, 5],
  [/^gateway-killed/, 9],
  [/./, 16],
];

function wholeNumber(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 1.");
}

const options = new Command("npm run chaos --")
  .description("Inject faults into a sale on throwaway servers, and judge the promises and the time limits.")
  .option("--seed <number>", "decides the order of the faults, and what buyers do", wholeNumber, 1)
  .addOption(new Option("--fault <name...>", "only these faults").choices(Object.keys(FAULTS)))
  .option("--times <number>", "how often to inject each fault", wholeNumber)
  .option("--soak [seconds]", "look for leaks in place of timing faults (default: 600)", wholeNumber)
  .parse()
  .opts();

function plan(random) {
  const timesOf = (name) => options.times ?? (options.fault ? 1 : TIMES.find(([kind]) => kind.test(name))[1]);
  return random.shuffle((options.fault ?? Object.keys(FAULTS)).flatMap((name) => times(timesOf(name), () => name)));
}

function judgeFigures(figures) {
  const table = new Table({
    head: ["Fault", "Figure", "Runs", "Median", "Worst", "Limit", ""],
    style: { head: [], border: [], compact: true },
  });
  const missed = [];
  for (const alike of groupBy(figures, ({ fault, label }) => `${fault} ${label}`).values()) {
    const [{ fault, label, under, atLeast, medianAtLeast }] = alike;
    const values = alike.map(({ value }) => value);
    const [median, worst] = [quantile(values, 0.5), quantile(values, under ? 1 : 0)];
    const met = !(worst >= under || worst < atLeast || median < medianAtLeast);
    const limit = [under && `< ${under}`, atLeast && `>= ${atLeast}`, medianAtLeast && `median >= ${medianAtLeast}`];
    table.push([
      fault,
      label,
      values.length,
      Math.round(median),
      Math.round(worst),
      limit.find(Boolean) ?? "",
      met ? "" : "MISSED",
    ]);
    if (!met) missed.push(`${fault}: ${label}`);
  }
  console.log(table.sort(([a], [b]) => a.localeCompare(b)).toString());
  return missed;
}

async function injectFaults(stage) {
  const names = plan(stage.random);
  let count = 0;
  await runFaults(stage, names, ({ name, from, tookMs, figures }) => {
    const values = figures.map(({ value }) => Math.round(value)).join(" ");
    console.log(
      `${new Date(from).toISOString().slice(11, 23)} ${++count}/${names.length} ${name} (${tookMs} ms) ${values}`,
    );
  });
  return judgeFigures(stage.figures);
}

const yard = await openServerYard();
let stage = null;
try {
  const [mysql, redis] = await Promise.all([yard.mysql(), yard.redis()]);
  const [{ version }] = await mysql.sql("select version() as version");
  const servers = `MySQL ${version}, ${redisVersionIn(await redis.client.info("server"))}`;
  console.log(`${servers}, Node ${process.version}, ${availableParallelism()} cores, seed ${options.seed}`);
  const soaking = options.soak && { env: { COUNT_TIMERS: "1" } };
  stage = await openStage(yard, { mysql, redis, seed: options.seed, ...soaking });
  const missed = await (soaking ? soak(stage, options.soak === true ? 600 : options.soak) : injectFaults(stage));

  const ledger = await stage.finish();
  const broken = Object.entries(check(stage.history, ledger, { timed: !soaking }));
  const replies = Array.from(
    groupBy(stage.history.calls, ({ code }) => code),
    ([code, { length }]) => `${length} ${code}`,
  );
  const lateness = Array.from(holdsPastDeadline(openCaseFile(stage.history, ledger)), ({ lateMs }) => lateMs);
  console.log(
    `${stage.history.calls.length} calls (${replies.join(", ")}), ${ledger.reservations.length} reservations`,
  );
  console.log(`The latest of ${lateness.length} overdue holds came back after ${quantile(lateness, 1)} ms.`);
  for (const [promise, findings] of broken) {
    console.log(`BROKEN, ${findings.length} times: ${promise}\n  ${findings.slice(0, 8).join("\n  ")}`);
  }
  for (const limit of missed) console.log(`MISSED: ${limit}`);
  if (broken.length + missed.length > 0) process.exitCode = 1;
  else console.log("No promise was broken, and no limit missed.");
} catch (error) {
  for (const { name, log } of stage?.gateways ?? []) console.log(`${name}:\n  ${log.slice(-6).join("\n  ")}`);
  console.error(error);
  process.exitCode = 1;
} finally {
  await yard.close();
}
