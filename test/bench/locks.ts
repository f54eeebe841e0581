// One caller and one key, so nobody waits: what is left is the cost of the lock itself.
import assert from "node:assert/strict";
import { sql } from "drizzle-orm";
import { createPool } from "mysql2/promise";
import { createGateway, migrate } from "../../dist/index.js";
import { toDriverOptions } from "../../src/mysql/target.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { measure } from "./measure.mjs";

/** Short turns, so that the machine's changes of pace reach every design alike. */
const TURN = { callers: 1, warmUpMs: 10, measureMs: 50 };
const TURNS = 41;
/** V8 takes about this many calls to compile code that runs once in each. */
const WARM_UP_CALLS = 10_000;
const WRITE = "update counters set value = value + 1 where id = 1";

/** Plain mysql2, with no time limit, no gate and a row that is known to exist. */
function byHand(urls) {
  const pool = createPool({ ...toDriverOptions(urls.mysql), connectionLimit: 1 });
  async function call(writes) {
    const connection = await pool.getConnection();
    try {
      await connection.query("begin");
      await connection.query("select value from counters where id = ? for update", [1]);
      if (writes) await connection.query(WRITE);
      await connection.query("commit");
    } finally {
      connection.release();
    }
  }
  return { call, close: () => pool.end() };
}

let newKeys = 0;

const withLock = (keyOf, options?) => async (urls) => {
  const gateway = await createGateway({ ...urls, jobs: false });
  const [write, nothing] = [(tx) => tx.execute(sql.raw(WRITE)), async () => {}];
  return { call: (writes) => gateway.withLock(keyOf(), writes ? write : nothing, options), close: gateway.close };
};

const BY_HAND = "BEGIN, FOR UPDATE, COMMIT by hand";
const DESIGNS = {
  [BY_HAND]: byHand,
  withLock: withLock(() => "counter"),
  "withLock, gate: false": withLock(() => "counter", { gate: false }),
  "withLock, a new key each time": withLock(() => `new-${newKeys++}`),
};

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** By design: its median call, and the median of its ratios to the hand-written turn just before. */
async function costsOf(database, designs, writes) {
  const turns = Object.fromEntries(Object.keys(designs).map((name) => [name, []]));
  await database.sql("update counters set value = 0");
  let allCalls = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    for (const [name, { call }] of Object.entries(designs)) {
      const { calls, perSecond, p50Ms } = await measure(() => call(writes), TURN);
      allCalls += calls;
      turns[name].push(perSecond > 0 ? p50Ms : TURN.measureMs);
    }
  }
  assert.deepEqual(await database.sql("select value from counters"), [{ value: writes ? allCalls : 0 }]);
  return (name) => ({
    ms: median(turns[name]),
    ratio: median(turns[name].map((ms, turn) => ms / turns[BY_HAND][turn])),
  });
}

/** Prints what a lock costs around one UPDATE and around nothing. Returns the worse of `withLock`'s two ratios. */
export async function compareLocks(servers) {
  const database = await createScratchDatabase(servers);
  const designs = {};
  try {
    await migrate(database.urls);
    await database.sql("create table counters (id int primary key, value bigint not null)");
    await database.sql("insert into counters values (1, 0)");
    for (const [name, open] of Object.entries(DESIGNS)) designs[name] = await open(database.urls);
    for (let index = 0; index < WARM_UP_CALLS; index++) {
      for (const name of [BY_HAND, "withLock"]) await designs[name].call(index % 10 === 0);
    }
    const writing = await costsOf(database, designs, true);
    const empty = await costsOf(database, designs, false);

    const rounded = (value) => Number(value.toFixed(2));
    const rowOf = (name) => ({
      "one UPDATE, ms": rounded(writing(name).ms),
      "x by hand": rounded(writing(name).ratio),
      "empty, ms": rounded(empty(name).ms),
      "empty, x by hand": rounded(empty(name).ratio),
    });
    console.log(`One uncontended lock: the median call, in the median of ${TURNS} turns`);
    console.table(Object.fromEntries(Object.keys(DESIGNS).map((name) => [name, rowOf(name)])));
    return Math.max(writing("withLock").ratio, empty("withLock").ratio);
  } finally {
    for (const { close } of Object.values(designs)) await close();
    await database.drop();
  }
}
