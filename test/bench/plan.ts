import * as baselines from "./baselines.js";
import { besideConsoles } from "./consoles.js";
import { drainBacklog } from "./consumer.js";
import * as fairness from "./fairness.js";
import { fleet, ownersClosing } from "./fleet.js";
import { storeHistory } from "./history.js";
import * as library from "./library.js";
import { emptyRoute, inOwnProcess, inProcesses, overHttp, throughClient } from "./processes.js";
import { ENDING_DESIGNS } from "./years.js";

const DELAYS_MS = [1, 5];
const ALONE = { callers: 1 };
/** V8 has compiled this process's code in earlier turns, and takes some seconds over a new one's. */
const NEW_PROCESS = { warmUpMs: 8000 };

/**
 * A `pooled` design gets the best pool size that a trial finds. One with `prepare` keeps its database for all runs.
 * A `baseline` has no Stockgate in it, so `--against` does not run it twice.
 */
export const DESIGNS = {
  oneRow: { title: "One row, FOR UPDATE", run: baselines.oneRowForUpdate, baseline: true, pooled: true },
  conditional: { title: "One row, conditional UPDATE", run: baselines.conditionalUpdate, baseline: true, pooled: true },
  shards: { title: "16 shards, a transaction per buyer", run: baselines.shardsForUpdate, baseline: true, pooled: true },
  skipLocked: { title: "A row per unit, SKIP LOCKED", run: baselines.skipLocked, baseline: true, pooled: true },
  stockgate: { title: "Stockgate", run: library.headline },
  crowd: { title: "Stockgate, 2,048 callers", run: library.headline, load: { callers: 2048 } },
  noRedis: { title: "Stockgate without Redis", run: library.withoutRedis },
  retries: { title: "Stockgate, one buyer in 50 retrying", run: library.withRetries },
  ceiling: { title: "Bulk inserts, no stock check", run: baselines.bulkInserts, baseline: true },
  soldOut: { title: "Refusals once sold out", run: library.soldOut },
  confirm: { title: "Reserve, then confirm", run: library.reserveThenConfirm },
  writer: { title: "With an order row, by a writer", run: library.withWriter },
  ownTransaction: { title: "With an order row, in the caller's transaction", run: library.inCallersTransaction },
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
  alone: { title: "One caller: Stockgate", run: library.headline, load: ALONE },
  cartPerBuyer: { title: "Carts: a transaction per buyer", run: baselines.cartPerBuyer, baseline: true, pooled: true },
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
  seats: { title: "Parties seated among 50,000 seats", run: inOwnProcess("seats.mjs", "oneHall") },
  tenHalls: { title: "Parties seated among ten times as many", run: inOwnProcess("seats.mjs", "tenHalls") },
  history: {
    title: "Two million reservations stored",
    run: inProcesses(1),
    load: NEW_PROCESS,
    prepare: (database) => storeHistory(database, 2_000_000),
  },
};

const ratio = (design, other) => (of) => of(design) / of(other);

/** `of` gives the median of one of a design's figures, by default its rate. */
export const TARGETS = [
  { title: "Sales against one-row FOR UPDATE", value: ratio("stockgate", "oneRow"), least: 20 },
  { title: "Sales against SKIP LOCKED", value: ratio("stockgate", "skipLocked"), least: 6 },
  { title: "p99 of a sale, ms", value: (of) => of("stockgate", "p99Ms"), most: 100 },
  { title: "Refusals against sales", value: ratio("soldOut", "stockgate"), least: 4 },
  { title: "Refusals per statement", value: (of) => of("soldOut", "perStatement"), least: 50 },
  { title: "Transactions for refusals", value: (of) => of("soldOut", "transactions"), most: 0 },
  { title: "Reserve and confirm against reserve", value: ratio("confirm", "stockgate"), least: 0.4 },
  {
    title: "HTTP against the slower of empty route and library",
    value: (of) => of("http") / Math.min(of("emptyRoute"), of("stockgate")),
    least: 0.5,
  },
  {
    title: "One caller's p50 against one row",
    value: (of) => of("alone", "p50Ms") / of("oneRowAlone", "p50Ms"),
    most: 2.5,
  },
  { title: "Sales with a writer against those without", value: ratio("writer", "stockgate"), least: 0.6 },
  { title: "A writer against the caller's transaction", value: ratio("writer", "ownTransaction"), least: 30 },
  { title: "The client against a request for each sale", value: ratio("client", "http"), least: 2 },
  { title: "Sales beside five consoles, against alone", value: (of) => of("consoles", "againstAlone"), least: 0.95 },
  { title: "A consumer's events against sales", value: ratio("consumer", "stockgate"), least: 1 },
  { title: "100 shards against 16", value: ratio("hundredShards", "stockgate"), least: 0.7 },
  { title: "One hot shard against an even crowd", value: ratio("skewed", "stockgate"), least: 0.7 },
  { title: "Carts against a transaction per buyer", value: ratio("carts", "cartPerBuyer"), least: 5 },
  { title: "Four processes against one", value: ratio("fourProcesses", "oneProcess"), least: 0.5 },
  { title: "Their largest share over the smallest, less 1", value: (of) => of("fourProcesses", "spread"), most: 0.2 },
  ...DELAYS_MS.flatMap((ms) => [
    ...[8, 32].flatMap((count) => [
      {
        title: `${count} gateways against one, ${ms} ms away`,
        value: ratio(`fleet${count}at${ms}`, `fleet1at${ms}`),
        least: 0.7,
      },
      {
        title: "Their largest share over the smallest, less 1",
        value: (of) => of(`fleet${count}at${ms}`, "spread"),
        most: 0.2,
      },
    ]),
    {
      title: `8 gateways against the same without Redis, ${ms} ms away`,
      value: ratio(`fleet8at${ms}`, `noRedis8at${ms}`),
      least: 2,
    },
  ]),
  { title: "Longest stall when an owner closes, ms", value: (of) => of("ownersClosing", "stallMs"), most: 200 },
  { title: "Peak memory with 2,048 callers, MB", value: (of) => of("crowdProcess", "peakMegabytes"), most: 300 },
  ...["pollers", "lists", "feed"].map((name) => ({
    title: `${DESIGNS[name].title}, against alone`,
    value: ratio(name, "stockgate"),
    least: 0.6,
  })),
  {
    title: "Sales beside 32 buyers of 900 claims, against alone",
    value: ratio("heavyCarts", "stockgate"),
    least: 0.25,
  },
  { title: "p50 of 8 gateways against one", value: (of) => of("steady8", "p50Ms") / of("steady1", "p50Ms"), most: 1.5 },
  { title: "Share of buyers told busy without Redis", value: (of) => of("steady8NoRedis", "busyShare"), most: 0.01 },
  { title: "Trips of the breaker with Redis 30 ms away", value: (of) => of("distantRedis", "trips"), most: 1 },
  {
    title: "Bytes stored for a sale, against the other commit",
    value: (of) => of("stockgate", "bytesPerSale") / of("stockgate@ref", "bytesPerSale"),
    most: 1,
  },
  ...Object.entries(ENDING_DESIGNS).map(([name, { title }]) => ({
    title: `${title}, against alone`,
    value: ratio(name, "stockgate"),
    least: 0.8,
  })),
  ...[
    ["room", "againstSales", "Joins against sales", { least: 0.5 }],
    ["room", "pollsPerStatement", "Polls for each statement", { least: 50 }],
    ["room", "backAgainstFront", "Polls at the back against those at the front", { least: 0.9 }],
    ["room", "salesBesidePollers", "Sales beside 2,000 pollers of entries, against alone", { least: 0.6 }],
    ["room", "peakMegabytes", "Peak memory with that queue, MB", { most: 300 }],
    ["raffle", "drawMs", "From the draw to its last grant, ms", { most: 10_000 }],
    ["raffle", "grantMs", "From a freed unit to the next grant, ms", { most: 1000 }],
    ["seats", "againstPlain", "Parties seated against a plain item", { least: 0.4 }],
    ["seats", "againstByHand", "Parties seated against a transaction for each", { least: 10 }],
    ["seats", "strandedShare", "Share of seats stranded by parties of 2 to 6", { most: 0.01 }],
    ["seats", "besidePollers", "Parties seated beside 2,000 pollers, against alone", { least: 0.6 }],
    ["seats", "answerBytes", "Bytes of the bitmap in an answer", { most: 10_000 }],
    ["tenHalls", "peakMegabytes", "Peak memory with 500,000 seats, MB", { most: 400 }],
  ].map(([design, figure, title, bound]) => ({ title, value: (of) => of(design, figure), ...bound })),
  { title: "Ten times the seats against 50,000", value: ratio("tenHalls", "seats"), least: 0.7 },
  { title: "Two million stored against none", value: ratio("history", "oneProcess"), least: 0.7 },
  { title: "That process's peak memory, MB", value: (of) => of("history", "peakMegabytes"), most: 200 },
];
