import { program } from "commander";
import { startServers } from "../support/servers.js";
import { wholeFrom } from "../support/whole-from.js";
import { mix, shrinkFailure } from "./mix.js";
import { describeFailure } from "./steps.js";

const { seed, calls, seconds, shrinkSeconds } = program
  .name("npm run mix --")
  .description("Runs every operation against the others on real servers, and shrinks what fails to a few steps.")
  .option("--seed <n>", "decides the choices", wholeFrom(0), 1)
  .option("--calls <n>", "stop after about this many calls (default: 10000)", wholeFrom(1))
  .option("--seconds <n>", "stop after about this long", wholeFrom(1))
  .option("--shrink-seconds <n>", "the most time to spend on shrinking each failure", wholeFrom(0), 120)
  .parse()
  .opts();

const running = await startServers();
const servers = { mysql: running.mysql.url, redis: running.redis.url };
try {
  const [mostCalls, stopAt] = [calls ?? (seconds ? Infinity : 10_000), Date.now() + (seconds ?? Infinity) * 1000];
  const { answers, failures } = await mix(servers, seed, (sofar) => sofar.calls >= mostCalls || Date.now() > stopAt);
  for (const [call, counts] of Object.entries(answers.byOperation)) {
    const parts = Object.entries(counts).map(([outcome, count]) => `${count} ${outcome}`);
    console.log(call.padEnd(24), parts.join(", "));
  }
  const share = Math.round(100 * answers.shareOk);
  console.log(`Seed ${seed}: ${answers.calls} calls, of which ${share}% succeeded. Rules broken: ${failures.length}.`);
  for (const { problem } of failures) console.log(`- ${problem.rule}: ${problem.detail}`);
  for (const failure of failures)
    console.log(`\n${describeFailure(await shrinkFailure(servers, failure, shrinkSeconds * 1000))}`);
  process.exitCode = failures.length > 0 ? 1 : 0;
} finally {
  await running.stop();
}
