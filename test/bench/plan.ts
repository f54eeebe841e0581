import * as baselines from "./baselines.js";
import { besideConsoles } from "./consoles.js";
import { drainBacklog } from "./consumer.js";
import * as fairness from "./fairness.js";
import { fleet, ownersClosing } from "./fleet.js";
import * as headline from "./headline.js";
import * as library from "./library.js";
import { emptyRoute, inOwnProcess, inProcesses, overHttp, throughClient } from "./processes.js";
import { regularBuyer } from "./regular.js";
import { oneSellOut } from "./seats.mjs";
import { ENDING_DESIGNS } from "./years.js";

const DELAYS_MS = [1, 5];
const ALONE = { callers: 1, holdsOnly: true };
const CROWD = { callers: 2048 };
/** V8 has compiled this process's code in earlier turns, and takes some seconds over a new one's. */
const NEW_PROCESS = { warmUpMs: 8000 };

/**
 * A `pooled` design gets the best pool size that a trial finds. Where a title does not say purchases, buyers only hold.
 * A `baseline` has no Stockgate in it, so `--against` does not run it twice.
 */
export const DESIGNS = {
  oneRow: { title: "One row, FOR UPDATE", run: baselines.oneRowForUpdate, baseline: true, pooled: true },
  conditional: { title: "One row, conditional UPDATE", run: baselines.conditionalUpdate, baseline: true, pooled: true },
  shards: { title: "16 shards, a transaction per buyer", run: baselines.shardsForUpdate, baseline: true, pooled: true },
  skipLocked: { title: "A row per unit, SKIP LOCKED", run: baselines.skipLocked, baseline: true, pooled: true },
  stockgate: { title: "Stockgate", run: headline.purchases },
  steady: {
    title: `Stockgate, steady arrivals, p99 under ${headline.MOST_P99_MS} ms`,
    run: headline.steadyArrivals,
    load: { warmUpMs: 300, measureMs: 1500 },
  },
  crowd: { title: "Purchases, 2,048 callers", run: headline.purchases, load: CROWD },
  noRedis: { title: "Purchases without Redis", run: headline.withoutRedis },
  holds: { title: "Holds", run: library.holds },
  crowdHolds: { title: "Holds, 2,048 callers", run: library.holds, load: CROWD },
  regular: { title: "A user with 50,000 reservations", run: regularBuyer },
  retries: { title: "One buyer in 50 retrying", run: library.withRetries },
  ceiling: { title: "Bulk writes, no stock check", run: baselines.bulkInserts, baseline: true },
  soldOut: { title: "Refusals once sold out", run: library.soldOut },
  writer: { title: "With an order row, by a writer", run: library.withWriter },
  ownTransaction: {
    title: "With an order row, in the caller's transaction",
    run: library.inCallersTransaction,
    load: { callers: 32 },
  },
  consumer: { title: "A consumer that writes a row for each event", run: drainBacklog },
  hundredShards: { title: "100 shards", run: library.hundredShards },
  skewed: { title: "Every buyer on one shard", run: library.skewedUsers },
  emptyRoute: { title: "An empty Fastify route", run: emptyRoute, baseline: true, load: NEW_PROCESS },
  http: { title: "Over HTTP", run: overHttp, load: NEW_PROCESS },
  consoles: { title: "Over HTTP, beside five consoles", run: besideConsoles, load: NEW_PROCESS },
  client: { title: "Through the client", run: throughClient, load: NEW_PROCESS },
  oneRowAlone: {
    title: "One caller: one row, FOR UPDATE",
    run: baselines.oneRowForUpdate,
    baseline: true,
    load: ALONE,
  },
  alone: { title: "One caller: Stockgate", run: library.holds, load: ALONE },
  cartPerBuyer: {
    title: "Carts: a transaction per buyer",
    run: baselines.cartPerBuyer,
    baseline: true,
    pooled: true,
    load: { holdsOnly: true },
  },
  carts: { title: "Carts: Stockgate", run: library.zipfCarts },
  oneProcess: { title: "One fresh process", run: inProcesses(1), load: NEW_PROCESS },
  fourProcesses: { title: "Four processes", run: inProcesses(4), load: NEW_PROCESS },
  fourNoRedis: {
    title: "Four processes without Redis",
    run: (database, load) => inProcesses(4)({ ...database, urls: { mysql: database.urls.mysql } }, load),
    load: NEW_PROCESS,
  },
  ...Object.fromEntries(
    DELAYS_MS.flatMap((delayMs) => [
      ...[1, 8, 32].map((gateways) => [
        `fleet${gateways}at${delayMs}`,
        { title: `${gateways} gateways, ${delayMs} ms away`, run: fleet({ gateways, delayMs }) },
      ]),
      [
        `noRedis8at${delayMs}`,
        {
          title: `8 gateways without Redis, ${delayMs} ms away`,
          run: fleet({ gateways: 8, delayMs, withRedis: false }),
        },
      ],
    ]),
  ),
  ownersClosing: { title: "8 gateways, whose owners close", run: ownersClosing },
  crowdProcess: {
    title: "2,048 callers in a fresh process",
    run: inProcesses(1),
    load: { ...NEW_PROCESS, callers: 2048 },
  },
  reads: { title: "items.get, 2,000 callers", run: fairness.itemReads, load: { callers: 2000 } },
  pollers: { title: "Sales beside 2,000 pollers", run: fairness.besidePollers },
  lists: { title: "Sales beside 50 readers of lists", run: fairness.besideLists },
  feed: { title: "Sales beside 20 readers of the feed", run: fairness.besideFeed },
  heavyCarts: { title: "Sales beside 32 buyers of 900 claims", run: fairness.besideHeavyCarts },
  stampede: { title: "150,000 buyers for 5,000 units", run: fairness.stampede },
  steady1: { title: "200 buyers a second, 1 gateway", run: fairness.steadyFleet({ gateways: 1, delayMs: 5 }) },
  steady8: { title: "200 buyers a second, 8 gateways", run: fairness.steadyFleet({ gateways: 8, delayMs: 5 }) },
  steady8NoRedis: {
    title: "200 buyers a second, 8 gateways without Redis",
    run: fairness.steadyFleet({ gateways: 8, delayMs: 5, withRedis: false }),
  },
  ...ENDING_DESIGNS,
  distantRedis: { title: "Redis 30 ms away", run: fairness.withDistantRedis },
  room: { title: "Joins, with 100,000 in the waiting room", run: inOwnProcess("queues.mjs", "waitingRoom") },
  raffle: { title: "Sales during a draw of 100,000", run: inOwnProcess("queues.mjs", "raffle") },
  sellOut: {
    title: "Parties seated among 50,000 seats",
    run: (database, load) => library.withGateway(database, {}, (gateway) => oneSellOut(gateway, load)),
  },
  seats: { title: "Parties seated, beside other ways and pollers", run: inOwnProcess("seats.mjs", "oneHall") },
  tenHalls: { title: "Parties seated among ten times as many", run: inOwnProcess("seats.mjs", "tenHalls") },
};

/** Each makes whole purchases. */
export const HEADLINE = ["oneRow", "conditional", "shards", "skipLocked", "stockgate", "steady", "ceiling"];

export const RELEASE = "7c563ca";

const NO_SLOWER = { reach: 0.9, aim: 1.2 };
const FINISHED = { title: "The same, deferred work finished", figure: "finishedPerSecond" };

/** `reach` and `aim` are ratios to the release's rate in the same run. Only a miss of `reach` fails the run. */
export const TARGETS = [
  { title: "Purchases, 2,048 callers", design: "crowd", reach: 1.75, aim: 3 },
  { ...FINISHED, design: "crowd" },
  { title: "Purchases, 256 callers", design: "stockgate", reach: 1.4, aim: 2 },
  { ...FINISHED, design: "stockgate" },
  { title: "Holds alone, 2,048 callers", design: "crowdHolds", reach: 1.3, aim: 2 },
  { title: "Holds alone, 256 callers", design: "holds", reach: 1.1, aim: 1.5 },
  { title: "Holds with `{ tx }` and an order row, 32 callers", design: "ownTransaction", reach: 3, aim: 5 },
  { title: "Holds by one caller", design: "alone", ...NO_SLOWER },
  { title: "Holds of carts of 1 to 3, from 10,000 items", design: "carts", ...NO_SLOWER },
  { title: "Parties of 1 to 6 seated, among 50,000 seats", design: "sellOut", ...NO_SLOWER },
  { title: "Refusals once sold out", design: "soldOut", ...NO_SLOWER },
  { title: "Holds through 8 gateways, 1 ms from the servers", design: "fleet8at1", ...NO_SLOWER },
  { title: "Holds by a user with 50,000 reservations", design: "regular", ...NO_SLOWER },
];

export const STORED = {
  count: 2_000_000,
  load: { ...CROWD, warmUpMs: 4000, measureMs: 6000 },
  reach: 2.25,
  aim: 3,
  mostAuditGrowth: 15,
};
