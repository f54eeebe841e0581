// One caller and one key, so nobody waits: what is left is the cost of the lock itself.
import assert from "node:assert/strict";
import { sql } from "drizzle-orm";
import { createPool } from "mysql2/promise";
import { createGateway, migrate } from "../../dist/index.js";
import { toDriverOptions } from "../../src/mysql/target.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { measure } from "./measure.mjs";

const LOAD = { callers: 1, warmUpMs: 100, measureMs: 250 };
const JIT_WARM_UP_MS = 3000;
const RUNS = 9;
const WRITE = "update counters set value = value + 1 where id = 1";

/** Plain mysql2, with no time limit, no gate and a row that is known to exist. */
async function byHand(urls, writes) {
  const pool = createPool({ ...toDriverOptions(urls.mysql), connectionLimit: 1 });
  async function call() {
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

const withLock = (keyOf, options?) => async (urls, writes) => {
  // Closing it after each run keeps its tracking of call chains from slowing the other side.
  const gateway = await createGateway({ ...urls, jobs: false });
  const work = writes ? (tx) => tx.execute(sql.raw(WRITE)) : () => {};
  return { call: () => gateway.withLock(keyOf(), work, options), close: () => gateway.close() };
};

const BY_HAND = "BEGIN, FOR UPDATE, COMMIT by hand";
const DESIGNS = {
  [BY_HAND]: byHand,
  withLock: withLock(() => "counter"),
  "withLock, gate: false": withLock(() => "counter", { gate: false }),
  "withLock, a new key each time": withLock(() => `new-${newKeys++}`),
};

async function medianCosts(database, writes) {
  const costs = Object.fromEntries(Object.keys(DESIGNS).map((name) => [name, []]));
  for (let run = 0; run < RUNS; run++) {
    for (const [name, open] of Object.entries(DESIGNS)) {
      await database.sql("update counters set value = 0");
      const { call, close } = await open(database.urls, writes);
      const { calls, p50Ms } = await measure(call, LOAD).finally(close);
      assert.deepEqual(await database.sql("select value from counters"), [{ value: writes ? calls : 0 }]);
      costs[name].push(p50Ms);
    }
  }
  return (name) => costs[name].sort((a, b) => a - b)[(RUNS - 1) / 2];
}

/** Prints what a lock costs around one UPDATE and around nothing. Returns `withLock`'s ratio around the UPDATE. */
export async function compareLocks(servers) {
  const database = await createScratchDatabase(servers);
  try {
    await migrate(database.urls);
    await database.sql("create table counters (id int primary key, value bigint not null)");
    await database.sql("insert into counters values (1, 0)");
    // The first few thousand calls of a process run before V8 has compiled them.
    for (const open of [byHand, DESIGNS.withLock]) {
      const { call, close } = await open(database.urls, true);
      await drive(call, { ...LOAD, warmUpMs: JIT_WARM_UP_MS }).finally(close);
    }
    const writing = await medianCosts(database, true);
    const empty = await medianCosts(database, false);

    const rounded = (value) => Number(value.toFixed(2));
    const rowOf = (name) => ({
      "one UPDATE, ms": rounded(writing(name)),
      "x by hand": rounded(writing(name) / writing(BY_HAND)),
      "empty, ms": rounded(empty(name)),
      "empty, x by hand": rounded(empty(name) / empty(BY_HAND)),
    });
    console.log(`One uncontended lock: the median call, in the median of ${RUNS} runs taken in turn`);
    console.table(Object.fromEntries(Object.keys(DESIGNS).map((name) => [name, rowOf(name)])));
    return writing("withLock") / writing(BY_HAND);
  } finally {
    await database.drop();
  }
}
