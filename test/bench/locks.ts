// One caller and one key, so nobody waits: what is left is the cost of the lock itself.
import assert from "node:assert/strict";
import { sql } from "drizzle-orm";
import { createPool } from "mysql2/promise";
import { createGateway, migrate } from "../../dist/index.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { measure } from "./measure.mjs";
import { median, printRows, shown } from "./show.js";

/** Short turns, so that the machine's changes of pace reach every design alike. */
const TURN = { callers: 1, warmUpMs: 10, measureMs: 50 };
const TURNS = 31;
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

const DESIGNS = {
  withLock: withLock(() => "counter"),
  "withLock, gate: false": withLock(() => "counter", { gate: false }),
  "withLock, a new key each time": withLock(() => `new-${newKeys++}`),
};

/** The median call of each side, and the median of the ratios between neighbouring turns. */
async function compare(database, sides, writes) {
  const turns = sides.map(() => []);
  await database.sql("update counters set value = 0");
  let allCalls = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    for (const [side, { call }] of sides.entries()) {
      const { calls, count, p50Ms } = await measure(() => call(writes), TURN);
      allCalls += calls;
      turns[side].push(count > 0 ? p50Ms : TURN.measureMs);
    }
  }
  assert.deepEqual(await database.sql("select value from counters"), [{ value: writes ? allCalls : 0 }]);
  const [hand, ours] = turns;
  return { handMs: median(hand), ms: median(ours), ratio: median(ours.map((ms, turn) => ms / hand[turn])) };
}

/** Prints what a lock costs around one UPDATE and around nothing. */
export async function compareLocks(servers) {
  const database = await createScratchDatabase(servers);
  const hand = byHand(database.urls);
  try {
    await migrate(database.urls);
    await database.sql("create table counters (id int primary key, value bigint not null)");
    await database.sql("insert into counters values (1, 0)");
    const rows = [];
    for (const [design, open] of Object.entries(DESIGNS)) {
      const lock = await open(database.urls);
      try {
        for (let calls = 0; design === "withLock" && calls < WARM_UP_CALLS; calls++) {
          for (const { call } of [hand, lock]) await call(false);
        }
        rows.push({ design, callback: "empty", ...(await compare(database, [hand, lock], false)) });
        rows.push({ design, callback: "one UPDATE", ...(await compare(database, [hand, lock], true)) });
      } finally {
        await lock.close();
      }
    }
    printRows([
      ["Uncontended lock", "Callback", "By hand, ms", "Stockgate, ms", "Ratio"],
      ...rows.map(({ design, callback, handMs, ms, ratio }) => [design, callback, ...[handMs, ms, ratio].map(shown)]),
    ]);
  } finally {
    await hand.close();
    await database.drop();
  }
}
