import { program } from "commander";
import { wholeFrom } from "../support/whole-from.js";
import { explain, simulate, stepsOf } from "./simulate.js";

const { seed, runs, faults, json, trace } = program
  .name("npm run simulate --")
  .description("Runs the engine under faults on a virtual clock. Each run takes the next seed.")
  .option("--seed <n>", "the first run's seed", wholeFrom(0), 1)
  .option("--runs <n>", "how many runs (default: 100)", wholeFrom(1))
  .option("--faults <n>", "run until this many faults have struck", wholeFrom(1))
  .option("--json", "end with one line of JSON: { runs, faults, digest }")
  .option("--trace", "print every step of the first seed, and run no other")
  .parse()
  .opts();

if (trace) console.log((await stepsOf(seed)).join("\n"));
const startedAt = performance.now();
const total = await simulate({ seed, faults, runs: trace ? 1 : (runs ?? (faults ? Infinity : 100)) });
const seconds = (performance.now() - startedAt) / 1000;

if (total.failure) {
  console.error(await explain(total.failure.seed));
  process.exitCode = 1;
}
if (json) {
  const failure = total.failure ?? undefined;
  console.log(JSON.stringify({ runs: total.runs, faults: total.faults, digest: total.digest, failure }));
} else {
  if (!total.failure) for (const counts of [total.struck, total.answers, total.decided]) console.table(counts);
  const pace = `${seconds.toFixed(1)} s (${Math.round(total.faults / seconds)} a second)`;
  console.log(`${total.runs} runs, ${total.faults} faults in ${pace}, digest ${total.digest}`);
}
