import { availableParallelism, cpus } from "node:os";
import { createScratchDatabase } from "../support/scratch-database.js";
import { startServers } from "../support/servers.js";
import { oneRowForUpdate, stockgate } from "./designs.js";
import { drive } from "./drive.js";

const LOAD = { callers: 256, warmUpMs: 1500, measureMs: 5000 };
const TRIAL_LOAD = { ...LOAD, warmUpMs: 500, measureMs: 2000 };
const POOL_SIZES = [2, 4, 16, 64];
const RUNS = 3;
const LEAST_RATIO = 10;

async function inScratchDatabase(urls, work) {
  const database = await createScratchDatabase(urls);
  return work(database).finally(database.drop);
}

function measure(urls, design, load) {
  return inScratchDatabase(urls, async (database) => {
    const shop = await design(database);
    try {
      const figures = await drive(shop.sell, load);
      await shop.check(figures.sales);
      return figures;
    } finally {
      await shop.close();
    }
  });
}

async function describeDurableServer({ sql }) {
  const [{ version, ...settings }] = await sql(`select version() as version, @@log_bin as log_bin,
    @@sync_binlog as sync_binlog, @@innodb_flush_log_at_trx_commit as innodb_flush_log_at_trx_commit`);
  const durability = Object.entries(settings)
    .map(([name, value]) => `${name}=${value}`)
    .join(", ");
  if (Object.values(settings).some((value) => value !== 1)) throw new Error(`Each of these must be 1: ${durability}`);
  return `MySQL ${version} (${durability})`;
}

async function bestPoolSize(urls) {
  const trials = [];
  for (const size of POOL_SIZES) trials.push({ size, ...(await measure(urls, oneRowForUpdate(size), TRIAL_LOAD)) });
  return trials.sort((a, b) => b.perSecond - a.perSecond)[0].size;
}

async function compare(urls) {
  console.log(await inScratchDatabase(urls, describeDurableServer));
  console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0].model}`);
  console.log(
    `One hot item, ${LOAD.callers} callers, median of ${RUNS} runs of ${LOAD.measureMs / 1000} s, taken in turn\n`,
  );

  const poolSize = await bestPoolSize(urls);
  const designs = [
    { name: `One row, FOR UPDATE per buyer (pool of ${poolSize})`, design: oneRowForUpdate(poolSize), runs: [] },
    { name: "Stockgate", design: stockgate, runs: [] },
  ];
  for (let run = 0; run < RUNS; run++) {
    for (const { design, runs } of designs) runs.push(await measure(urls, design, LOAD));
  }

  const median = ({ runs }, figure) => runs.map((run) => run[figure]).sort((a, b) => a - b)[(RUNS - 1) / 2];
  const rowOf = (design) => ({
    "sales/s": Math.round(median(design, "perSecond")),
    ...Object.fromEntries(["p50", "p90", "p99"].map((name) => [`${name} ms`, Math.round(median(design, name))])),
  });
  console.table(Object.fromEntries(designs.map((design) => [design.name, rowOf(design)])));
  const ratio = median(designs[1], "perSecond") / median(designs[0], "perSecond");
  console.log(
    `Stockgate sold ${ratio.toFixed(1)} times as fast (target: ${LEAST_RATIO}). The books added up after every run.`,
  );
  if (ratio < LEAST_RATIO) process.exitCode = 1;
}

const servers = await startServers();
await compare({ mysql: servers.mysql.url, redis: servers.redis.url }).finally(servers.stop);
