import { createScratchDatabase } from "../support/scratch-database.js";
import { median } from "./show.js";

const LOAD = { callers: 256, warmUpMs: 700, measureMs: 2000 };
const TRIAL_LOAD = { warmUpMs: 150, measureMs: 400 };
const POOL_SIZES = [64, 16, 4, 2];

/** The usual load with a design's changes, and with its times multiplied by `scale`. */
export function scaled(changes, scale) {
  const load = { ...LOAD, ...changes };
  return { ...load, scale, warmUpMs: load.warmUpMs * scale, measureMs: load.measureMs * scale };
}

export async function inScratchDatabase(urls, build, work) {
  const database = { ...(await createScratchDatabase(urls)), build };
  return work(database).finally(database.drop);
}

async function bestPoolSize(urls, { run, build, load }, scale) {
  const trials = [];
  for (const size of POOL_SIZES) {
    // A longer line for the connections would only make the trial slow to end.
    const trial = scaled({ ...load, ...TRIAL_LOAD, callers: size }, scale);
    trials.push({ size, ...(await inScratchDatabase(urls, build, (database) => run(database, trial, size))) });
  }
  return trials.sort((a, b) => b.perSecond - a.perSecond)[0].size;
}

/** Returns each design's name and title, with the medians of its figures. */
export async function runInTurn(urls, designs, { runs, scale }) {
  const entries = [];
  for (const design of designs) {
    entries.push({ ...design, poolSize: design.pooled && (await bestPoolSize(urls, design, scale)), turns: [] });
  }
  for (let turn = 1; turn <= runs; turn++) {
    for (const { title, run, load, poolSize, build, turns } of entries) {
      const startedAt = performance.now();
      turns.push(await inScratchDatabase(urls, build, (database) => run(database, scaled(load, scale), poolSize || 1)));
      const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
      console.error(`Run ${turn}, ${title}: ${Math.round(turns.at(-1).perSecond)}/s, in ${seconds} s`);
    }
  }
  return entries.map(({ name, title, poolSize, turns }) => ({
    name,
    title: poolSize ? `${title} (${poolSize} connections)` : title,
    ...Object.fromEntries(Object.keys(turns[0]).map((figure) => [figure, median(turns.map((one) => one[figure]))])),
  }));
}
