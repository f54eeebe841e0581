// Support's lookups on a small and a large history, and sales beside each job that ends things.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { createGateway } from "../../dist/index.js";
import { CleanUp } from "../../dist/platform/clean-up.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { storeHistory } from "./history.js";
import { holds, withGateway } from "./library.js";
import { median, printRows, shown } from "./show.js";

const [ROUND, TURNS, PAGE] = [100, 101, 100];
const DAY = 10 * ROUND;
const FOR_A_JOB = 100_000;

const idOf = (ms) =>
  `${ms.toString(16).padStart(12, "0")}70008000000000000000`.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
const timeOf = (ms) => new Date(ms).toISOString();

/** Reservation n is made n ms after 1970 began, as its id says, and each round's events are one batch. */
async function storeYears(database, count, buyer = null) {
  await storeHistory(database, count, { perMs: 1, buyer });
  // The item is older than its sales.
  await database.sql("update sg_event_batches set at = '1970-01-01'");
  await database.sql(`insert into sg_event_batches (token, at, count, events)
    select 0, min(created_at), count(*), compress(json_arrayagg(json_object('type', 'reservation.confirmed',
      'reservationId', bin_to_uuid(id), 'data', json_object('userId', user_id, 'previousStatus', null, 'status', status,
        'expiresAt', null, 'paymentId', null, 'metadata', null, 'lines', cast(\`lines\` as json)))))
    from sg_reservations group by floor((timestampdiff(microsecond, '1970-01-01', created_at) - 1000) / ${ROUND * 1000})
    order by 2`);
}

const LOOKUPS = {
  history: async ({ reservations }, ms) => assert.equal((await reservations.history(idOf(ms))).length, 1),
  async "reservations of a period"({ reservations }, ms) {
    const page = await reservations.list({ from: timeOf(ms), to: timeOf(ms + PAGE), order: "newest" });
    assert.equal(page.reservations.length, PAGE);
  },
  async "events of a period and type"({ events }, ms) {
    const page = await events.list({ from: timeOf(ms), to: timeOf(ms + ROUND), types: ["reservation.confirmed"] });
    assert.equal(page.events.length, ROUND);
  },
  // The stored history is packed into minutes, so ten rounds stand for a day of a thousand sales.
  async "summary of a day's sales"({ sales }, ms) {
    const from = Math.max(1, ms - DAY);
    const { rows } = await sales.summary({ from: timeOf(from), to: timeOf(from + DAY), per: "day" });
    assert.equal(rows[0].sold, DAY);
  },
};

export async function compareHistories(servers, build, scale) {
  const cleanUp = new CleanUp();
  try {
    const shops = [];
    for (const size of [10_000, Math.round(1_000_000 * scale)]) {
      const database = { ...(await createScratchDatabase(servers)), build };
      cleanUp.add(database.drop);
      await storeYears(database, size);
      const gateway = await createGateway({ mysql: database.urls.mysql, jobs: false });
      cleanUp.add(gateway.close);
      const startedAt = performance.now();
      await gateway.reservations.toPayBack();
      console.error(`Indexed ${shown(size)} events in ${shown(performance.now() - startedAt)} ms.`);
      shops.push({ size, gateway });
    }
    const rows = [];
    for (const [name, lookUp] of Object.entries(LOOKUPS)) {
      const times = shops.map(() => []);
      for (let turn = 0; turn < TURNS * shops.length; turn++) {
        const [{ size, gateway }, startedAt] = [shops[turn % 2], performance.now()];
        await lookUp(gateway, randomInt(1, size - 2 * PAGE));
        times[turn % 2].push(performance.now() - startedAt);
      }
      const [small, large] = times.map(median);
      rows.push([name, small, large, large / small]);
    }
    printRows([
      ["Lookup", ...shops.map(({ size }) => `${shown(size)} stored, ms`), "Ratio"],
      ...rows.map(([name, ...figures]) => [name, ...figures.map(shown)]),
    ]);
    console.log(`\nPeak memory: ${shown(process.resourceUsage().maxRSS / 1024)} MB`);
  } finally {
    await cleanUp.run();
  }
}

/** The job has a gateway of its own, as on the command line, and is stopped by closing that once the sale is over. */
const beside = (job, prepare?, buyer?) => async (database, load) => {
  await storeYears(database, Math.round(FOR_A_JOB * load.scale), buyer);
  let outcome = null;
  const figures = await withGateway(database, { redis: null, jobs: false }, async (gateway) => {
    await prepare?.(gateway);
    let endedEarly = false;
    outcome = job(gateway)
      .catch((error) => error)
      .finally(() => {
        endedEarly = true;
      });
    const sales = await holds(database, load);
    if (endedEarly) console.error("The job ended before the sale did, so this rate is too high.");
    return sales;
  });
  const { ok, code, message } = await outcome;
  assert.ok(ok || code === "unavailable", message);
  return figures;
};

const catchUp = (gateway) => gateway.reservations.toPayBack();

export const ENDING_DESIGNS = {
  cancel: { title: "Sales beside a cancellation", run: beside(({ items }) => items.cancel("past")) },
  archive: { title: "Sales beside an archiving", run: beside(({ items }) => items.archive("past")) },
  erase: { title: "Sales beside an erasure", run: beside(({ users }) => users.erase("regular"), catchUp, "regular") },
  prune: {
    title: "Sales beside a prune",
    run: beside(({ prune }) => prune({ before: "2000-01-01T00:00:00Z" }), catchUp),
  },
};
