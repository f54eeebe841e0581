// Usage: npm run bench -- [design...] [--against ref] [--runs 3] [--chart file.svg]
import { writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildRef } from "../support/build-ref.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { startServers } from "../support/servers.js";
import { barChart } from "./chart.js";
import { compareLocks } from "./locks.js";
import { compareLookups } from "./lookups.js";
import { DESIGNS, TARGETS } from "./plan.js";
import { median, printRows, shown } from "./show.js";
import { compareHistories } from "./years.js";

const LOAD = { callers: 256, warmUpMs: 3000, measureMs: 3000 };
const TRIAL_LOAD = { ...LOAD, warmUpMs: 500, measureMs: 1500 };
const POOL_SIZES = [2, 4, 8, 16, 32, 64];
const MOST_LOCK_COST = 2;
const CHARTED = ["oneRow", "conditional", "shards", "skipLocked", "stockgate", "retries", "noRedis", "ceiling"];

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { runs: { type: "string", default: "3" }, chart: { type: "string" }, against: { type: "string" } },
});
const KNOWN = [...Object.keys(DESIGNS), "locks", "lookups", "years"];
const names = positionals.length > 0 ? positionals : KNOWN;
if (!names.every((name) => KNOWN.includes(name))) throw new Error(`The designs are ${KNOWN.join(", ")}.`);

const THIS_BUILD = join(import.meta.dirname, "../..");

async function inScratchDatabase(urls, work, build = THIS_BUILD) {
  const database = { ...(await createScratchDatabase(urls)), build };
  return work(database).finally(database.drop);
}

async function describeDurableServer({ sql }) {
  const [{ version, megabytes, ...settings }] = await sql(`select version() as version, @@log_bin as log_bin,
    @@sync_binlog as sync_binlog, @@innodb_flush_log_at_trx_commit as innodb_flush_log_at_trx_commit,
    @@innodb_buffer_pool_size div 1048576 as megabytes`);
  const durability = Object.entries(settings)
    .map(([name, value]) => `${name}=${value}`)
    .join(", ");
  if (Object.values(settings).some((value) => value !== 1)) throw new Error(`Each of these must be 1: ${durability}`);
  return `MySQL ${version} (${durability}, buffer pool ${megabytes} MB)`;
}

async function bestPoolSize(urls, run) {
  const trials = [];
  // The first trial runs on cold code, so that size gets another.
  for (const size of [POOL_SIZES[0], ...POOL_SIZES]) {
    trials.push({ size, ...(await inScratchDatabase(urls, (database) => run(database, TRIAL_LOAD, size))) });
  }
  return trials.sort((a, b) => b.perSecond - a.perSecond)[0].size;
}

async function runInTurn(urls, designs) {
  try {
    for (const design of designs) {
      if (design.pooled) design.poolSize = await bestPoolSize(urls, design.run);
      if (design.prepare) design.database = { ...(await createScratchDatabase(urls)), build: design.build };
      await design.prepare?.(design.database);
    }
    for (let turn = 1; turn <= Number(flags.runs); turn++) {
      for (const { title, run, load, poolSize = 1, database, build, runs } of designs) {
        const work = (scratch) => run(scratch, { ...LOAD, ...load }, poolSize);
        runs.push(await (database ? work(database) : inScratchDatabase(urls, work, build)));
        console.error(`Run ${turn}, ${title}: ${Math.round(runs.at(-1).perSecond)}/s`);
      }
    }
  } finally {
    for (const { database } of designs) await database?.drop();
  }
}

function report(designs) {
  const of = (name, figure = "perSecond") => {
    const values = designs.find((design) => design.name === name)?.runs.map((run) => run[figure]);
    return (values && median(values)) ?? Number.NaN;
  };
  printRows([
    ["Design", "Per second", "p50 ms", "p90 ms", "p99 ms", ...(flags.against ? [`Against ${flags.against}`] : [])],
    ...designs.map(({ name, title, poolSize }) => [
      poolSize ? `${title} (pool of ${poolSize})` : title,
      ...["perSecond", "p50Ms", "p90Ms", "p99Ms"].map((figure) => shown(of(name, figure))),
      ...(flags.against ? [shown(of(name) / of(`${name}@ref`))] : []),
    ]),
  ]);
  const judged = TARGETS.map((target) => ({ ...target, value: target.value(of) })).filter(
    ({ value }) => !Number.isNaN(value),
  );
  const isMet = ({ value, least, most }) => (least === undefined ? value <= most : value >= least);
  printRows([
    ["Measure", "Result", "Target", "Met"],
    ...judged.map((target) => [
      target.title,
      shown(target.value),
      target.least === undefined ? `at most ${target.most}` : `at least ${target.least}`,
      isMet(target) ? "yes" : "no",
    ]),
  ]);
  if (!judged.every(isMet)) process.exitCode = 1;
  if (!flags.chart) return;
  const bars = CHARTED.map((name) => ({ title: DESIGNS[name].title, value: Number(of(name).toPrecision(3)) }));
  writeFileSync(flags.chart, barChart("Durable sales of one item per second, 256 callers", bars));
}

const servers = await startServers();
try {
  const urls = { mysql: servers.mysql.url, redis: servers.redis.url };
  console.log(await inScratchDatabase(urls, describeDurableServer));
  console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0].model}`);
  const other = flags.against && (await buildRef(flags.against));
  const designs = names
    .filter((name) => name in DESIGNS)
    .flatMap((name) => {
      const design = { name, ...DESIGNS[name], build: THIS_BUILD, runs: [] };
      if (!other || design.baseline) return design;
      return [
        design,
        { ...design, name: `${name}@ref`, title: `${design.title}, at ${flags.against}`, build: other, runs: [] },
      ];
    });
  await runInTurn(urls, designs);
  if (designs.length > 0) report(designs);
  if (names.includes("locks") && (await compareLocks(urls)) > MOST_LOCK_COST) process.exitCode = 1;
  if (names.includes("lookups")) await compareLookups(urls);
  if (names.includes("years") && !(await compareHistories(urls))) process.exitCode = 1;
} finally {
  await servers.stop();
}
