// Usage: npm run bench -- [part or design...] [--against ref] [--runs 1] [--scale 1] [--chart file.svg]
// The results go to standard output as Markdown, and the progress to standard error.
import { writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildRef } from "../support/build-ref.js";
import { openServerYard } from "../support/own-servers.js";
import { startGroup } from "../support/replication-group.js";
import { startServers } from "../support/servers.js";
import { BOX_OFFICE } from "./box-office.js";
import { barChart } from "./chart.js";
import { compareLocks } from "./locks.js";
import { compareLookups } from "./lookups.js";
import { DESIGNS, HEADLINE, RELEASE, STORED, TARGETS } from "./plan.js";
import { printDesigns, printHeadline, printTargets } from "./report.js";
import { inScratchDatabase, runInTurn, scaled } from "./run.js";
import { printRows, shown } from "./show.js";
import { holdsWithStored } from "./stored.js";
import { survey } from "./survey.js";
import { compareHistories } from "./years.js";

const THIS_BUILD = join(import.meta.dirname, "../..");

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "1" },
    scale: { type: "string", default: "1" },
    chart: { type: "string" },
    against: { type: "string" },
  },
});
const [runs, scale, against] = [Number(flags.runs), Number(flags.scale), flags.against ?? RELEASE];
if (!(Number.isInteger(runs) && runs > 0)) throw new Error("--runs must be a whole number above 0.");
if (!(scale >= 0.01)) throw new Error("--scale must be 0.01 or more.");

async function describeDurableServer({ sql }) {
  const [{ version, megabytes, ...settings }] = await sql(`select version() as version, @@log_bin as log_bin,
    @@sync_binlog as sync_binlog, @@innodb_flush_log_at_trx_commit as innodb_flush_log_at_trx_commit,
    @@innodb_buffer_pool_size div 1048576 as megabytes`);
  if (Object.values(settings).some((value) => value !== 1))
    throw new Error(`Each of these must be 1: ${JSON.stringify(settings)}`);
  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, with Node ${process.versions.node}`;
  console.log(`\nThe run was on ${machine}, and MySQL ${version} with a buffer pool of ${megabytes} MB.`);
}

const onBuild = (build) => (name) => ({ name, ...DESIGNS[name], build });

/** The first design of a part to use a build also warms up its code. */
const warming = (first) => (design) =>
  design.name === first ? { ...design, load: { ...design.load, warmUpMs: 2500 } } : design;

/** A fault of the other commit cannot be mended here. Its row then has no ratio, and counts as missed. */
const mayFail = (design) => ({
  ...design,
  run: (...args) =>
    design.run(...args).catch((error) => {
      console.error(`${design.title} failed at ${against}: ${error.message}`);
      return { perSecond: 0 };
    }),
});

/** Each design beside its twin on the other commit, so that both meet the machine at the same pace. */
async function runBesideOther(urls, names, adapt = (design) => design) {
  const builds = [THIS_BUILD, await buildRef(against)];
  const pairs = names
    .map((name) => builds.map((build) => adapt(onBuild(build)(name))))
    .map(([ours, theirs]) => [ours, mayFail(theirs)]);
  const figures = await runInTurn(urls, pairs.flat(), { runs, scale });
  return Object.fromEntries(names.map((name, index) => [name, figures.slice(2 * index, 2 * index + 2)]));
}

function judge(rows, other = `At \`${against}\``) {
  if (!printTargets(rows, other)) process.exitCode = 1;
}

async function runDesigns(urls, names) {
  const twinned = flags.against ? names.filter((name) => !DESIGNS[name].baseline) : [];
  const pairs = twinned.length > 0 ? await runBesideOther(urls, twinned) : {};
  const alone = names.filter((name) => !twinned.includes(name));
  const figures = await runInTurn(urls, alone.map(onBuild(THIS_BUILD)), { runs, scale });
  printDesigns(
    names.map((name) => pairs[name] ?? [figures[alone.indexOf(name)]]),
    flags.against,
  );
}

const PARTS = {
  async headline(urls) {
    const bars = printHeadline(
      await runInTurn(urls, HEADLINE.map(onBuild(THIS_BUILD)).map(warming("stockgate")), { runs, scale }),
    );
    if (flags.chart) writeFileSync(flags.chart, barChart("Durable purchases of one item per second", bars));
  },
  async release(urls) {
    const names = [...new Set(TARGETS.map(({ design }) => design))];
    const pairs = await runBesideOther(urls, names, warming(names[0]));
    judge(TARGETS.map((target) => ({ ...target, pair: pairs[target.design] })));
  },
  async stored(urls) {
    const [builds, count] = [[THIS_BUILD, await buildRef(against)], Math.round(STORED.count * scale)];
    const { audits, pair } = await holdsWithStored(
      urls,
      builds,
      count,
      scaled(STORED.load, scale),
      describeDurableServer,
    );
    judge([{ ...STORED, title: `Holds with ${count.toLocaleString("en-US")} stored, 2,048 callers`, pair }]);
    const growth = audits[1] / audits[0];
    printRows([
      ["Audit of a tenth, s", "Of all, s", "Ratio", "At most"],
      [...audits, growth, STORED.mostAuditGrowth].map(shown),
    ]);
    if (growth > STORED.mostAuditGrowth) process.exitCode = 1;
  },
  async boxOffice(urls) {
    const designs = BOX_OFFICE.flatMap(({ title, runs: pair }) =>
      pair.map((run, at) => ({
        title: at === 0 ? title : "The same without",
        run,
        build: THIS_BUILD,
        load: { warmUpMs: 2500 },
      })),
    );
    const figures = await runInTurn(urls, designs, { runs, scale });
    judge(
      BOX_OFFICE.map((row, at) => ({ ...row, pair: figures.slice(2 * at, 2 * at + 2) })),
      "Without the feature",
    );
  },
  others: (urls) =>
    runDesigns(
      urls,
      Object.keys(DESIGNS).filter((name) => !HEADLINE.includes(name)),
    ),
  async group(urls) {
    const yard = await openServerYard();
    try {
      const { url } = await startGroup(yard, { canCut: false });
      const inGroup = { urls: { mysql: url, redis: urls.redis }, build: THIS_BUILD };
      const { run, load } = warming("stockgate")(onBuild(THIS_BUILD)("stockgate"));
      const alone = await inScratchDatabase(urls, THIS_BUILD, (database) => run(database, scaled(load, scale)));
      const rates = [(await run(inGroup, scaled(load, scale))).perSecond, alone.perSecond];
      printRows([
        ["Purchases/s on a group of three", "On one server", "Ratio"],
        [...rates, rates[0] / rates[1]].map(shown),
      ]);
    } finally {
      await yard.close();
    }
  },
  survey: (urls) => survey(urls, THIS_BUILD),
  locks: compareLocks,
  lookups: (urls) => compareLookups(urls, THIS_BUILD, scale),
  years: (urls) => compareHistories(urls, THIS_BUILD, scale),
};

const names = positionals.length > 0 ? positionals : ["headline", "release", "stored"];
const [parts, designs] = [PARTS, DESIGNS].map((known) => names.filter((name) => Object.hasOwn(known, name)));
if (parts.length + designs.length < names.length)
  throw new Error(
    `The parts are ${Object.keys(PARTS).join(", ")}. The designs are ${Object.keys(DESIGNS).join(", ")}.`,
  );

const servers = await startServers();
try {
  const urls = { mysql: servers.mysql.url, redis: servers.redis.url };
  if (names.some((name) => name !== "stored")) await inScratchDatabase(urls, THIS_BUILD, describeDurableServer);
  for (const part of parts) await PARTS[part](urls);
  if (designs.length > 0) await runDesigns(urls, designs);
} finally {
  await servers.stop();
}
