// Sales over HTTP, alone and beside what five open consoles ask of the same service.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createScratchDatabase } from "../support/scratch-database.js";
import { measure } from "./measure.mjs";
import { served, withPlainRequests } from "./processes.js";
import { median } from "./show.js";

const CONSOLES = 5;
/** The machine's pace changes by more than the consoles cost, so two services take short turns. */
const TURN = { warmUpMs: 150, measureMs: 1000 };
const TURNS = 30;

/** What the first view of src/http/pages/console reads, and once in how many seconds. */
const POLLS = [
  ["/v1/fleet", 1],
  ["/readyz", 1],
  ["/v1/items?limit=11", 1],
  ["/v1/whoami", 5],
  ["/v1/consumers", 10],
];

/** What the consoles ask in one second. */
function poll(address, second) {
  async function ask(index, path) {
    // Consoles that asked at the same moment would share their reads.
    await sleep(TURN.warmUpMs + (index * TURN.measureMs) / CONSOLES);
    const reply = await fetch(address + path, { headers: { authorization: "Bearer key-of-the-console" } });
    assert.equal(reply.status, 200, await reply.text());
  }
  const ofConsole = (_, index) =>
    POLLS.filter(([, every]) => (second + index) % every === 0).map(([path]) => ask(index, path));
  return Promise.all(Array.from({ length: CONSOLES }, ofConsole).flat());
}

/** Gives `work` a new service, on which it can play a turn. */
const withService = (database, load, isWatched, work) =>
  served((address) =>
    withPlainRequests(address, load, async (post) => {
      let [calls, second] = [0, 0];
      const figures = await work(async () => {
        const selling = measure(() => post(calls++), { ...load, ...TURN });
        return (await Promise.all([selling, isWatched && poll(address, second++)]))[0];
      });
      return { ...figures, calls };
    }),
  )(database, load);

async function compare(playAlone, playWatched, { warmUpMs }) {
  const pairs = [];
  while (pairs.length < warmUpMs / TURN.measureMs + TURNS) pairs.push([await playAlone(), await playWatched()]);
  const timed = pairs.slice(-TURNS);
  const total = (side) => timed.reduce((sum, pair) => sum + pair[side].perSecond, 0);
  const medians = ["p50Ms", "p90Ms", "p99Ms"].map((name) => [name, median(timed.map(([, turn]) => turn[name]))]);
  // By totals, since a median would hide the turns that have the rarer polls.
  return { ...Object.fromEntries(medians), perSecond: total(1) / TURNS, againstAlone: total(1) / total(0) };
}

export async function besideConsoles(database, load) {
  const other = { ...(await createScratchDatabase(database.urls)), build: database.build };
  return withService(other, load, false, (playAlone) =>
    withService(database, load, true, (playWatched) => compare(playAlone, playWatched, load)),
  ).finally(other.drop);
}
