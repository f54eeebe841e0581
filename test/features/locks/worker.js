// A process of its own for the tests to race, freeze and kill. Arguments: one of `JOBS`, and the lock's options.
import { once } from "node:events";
import { sql } from "drizzle-orm";
import { createGateway } from "../../../dist/index.js";

const [job, options] = [process.argv[2], JSON.parse(process.argv[3])];
const gateway = await createGateway({ mysql: process.env.MYSQL_URL, redis: process.env.REDIS_URL, jobs: false });
let toldToStop = false;
const stop = once(process.stdin.resume(), "end").then(() => {
  toldToStop = true;
});

async function readThenWrite(tx) {
  const [[{ value }]] = await tx.execute(sql`select value from counters where id = 1`);
  await tx.execute(sql`update counters set value = ${value + 1} where id = 1`);
}

async function hold(tx) {
  await readThenWrite(tx);
  console.log("holding");
  await stop;
}

const outcomes = {};
async function call(work) {
  const outcome = await gateway.withLock("counter", work, options).then(
    () => "committed",
    (error) => error.code,
  );
  outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
}

async function count(freeLocksBetween) {
  for (let calls = 0; calls < 5000 && !toldToStop; calls++) {
    for (let free = 0; free < freeLocksBetween; free++) await gateway.withLock(`own ${process.pid}`, () => {});
    await call(readThenWrite);
  }
}

const JOBS = {
  hold: () => call(hold),
  crowd: () => Promise.all([count(0), count(0), count(0)]),
  shortcut: () => count(16),
};

console.log("ready");
await JOBS[job]();
await gateway.close();
console.log(JSON.stringify(outcomes));
