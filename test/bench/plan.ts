import * as baselines from "./baselines.js";
import { storeHistory } from "./history.js";
import * as library from "./library.js";
import { emptyRoute, inProcesses, overHttp } from "./processes.js";

const ALONE = { callers: 1 };
/** V8 has compiled this process's code in earlier turns, and takes some seconds over a new one's. */
const NEW_PROCESS = { warmUpMs: 8000 };

/** A `pooled` design gets the best pool size that a trial finds. One with `prepare` keeps its database for all runs. */
export const DESIGNS = {
  oneRow: { title: "One row, FOR UPDATE", run: baselines.oneRowForUpdate, pooled: true },
  conditional: { title: "One row, conditional UPDATE", run: baselines.conditionalUpdate, pooled: true },
  shards: { title: "16 shards, a transaction per buyer", run: baselines.shardsForUpdate, pooled: true },
  skipLocked: { title: "A row per unit, SKIP LOCKED", run: baselines.skipLocked, pooled: true },
  stockgate: { title: "Stockgate", run: library.headline },
  noRedis: { title: "Stockgate without Redis", run: library.withoutRedis },
  retries: { title: "Stockgate, one buyer in 50 retrying", run: library.withRetries },
  ceiling: { title: "Bulk inserts, no stock check", run: baselines.bulkInserts },
  soldOut: { title: "Refusals once sold out", run: library.soldOut },
  confirm: { title: "Reserve, then confirm", run: library.reserveThenConfirm },
  ownTransaction: { title: "In the caller's transaction", run: library.inCallersTransaction },
  hundredShards: { title: "100 shards", run: library.hundredShards },
  skewed: { title: "Every buyer on one shard", run: library.skewedUsers },
  emptyRoute: { title: "An empty Fastify route", run: emptyRoute, load: NEW_PROCESS },
  http: { title: "Over HTTP", run: overHttp, load: NEW_PROCESS },
  oneRowAlone: { title: "One caller: one row, FOR UPDATE", run: baselines.oneRowForUpdate, load: ALONE },
  alone: { title: "One caller: Stockgate", run: library.headline, load: ALONE },
  cartPerBuyer: { title: "Carts: a transaction per buyer", run: baselines.cartPerBuyer, pooled: true },
  carts: { title: "Carts: Stockgate", run: library.zipfCarts },
  oneProcess: { title: "One fresh process", run: inProcesses(1), load: NEW_PROCESS },
  fourProcesses: { title: "Four processes", run: inProcesses(4), load: NEW_PROCESS },
  fourNoRedis: {
    title: "Four processes without Redis",
    run: (database, load) => inProcesses(4)({ ...database, urls: { mysql: database.urls.mysql } }, load),
    load: NEW_PROCESS,
  },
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
  { title: "100 shards against 16", value: ratio("hundredShards", "stockgate"), least: 0.7 },
  { title: "One hot shard against an even crowd", value: ratio("skewed", "stockgate"), least: 0.7 },
  { title: "Carts against a transaction per buyer", value: ratio("carts", "cartPerBuyer"), least: 5 },
  { title: "Four processes against one", value: ratio("fourProcesses", "oneProcess"), least: 0.5 },
  { title: "Their largest share over the smallest, less 1", value: (of) => of("fourProcesses", "spread"), most: 0.2 },
  { title: "Two million stored against none", value: ratio("history", "oneProcess"), least: 0.7 },
  { title: "That process's peak memory, MB", value: (of) => of("history", "peakMegabytes"), most: 200 },
];
