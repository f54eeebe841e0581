// When its input ends, it tries to buy "drop" once for each of 60 users, and counts to 30 under a lock.
// Arguments after the build: "old" or "new", and "redis" or "no-redis".
import { once } from "node:events";
import { open } from "./open.js";

const [name, redis] = process.argv.slice(3);
const gateway = await open(redis === "redis" ? {} : { redis: null });
const waitMs = 30_000;

async function buy(caller) {
  const results = [];
  const users = Array.from({ length: 15 }, (_, turn) => turn * 4 + caller);
  // Two callers meet the other process at every user. Two start from the far end, so that the slower wins some too.
  if (name === "new" && caller >= 2) users.reverse();
  for (const userId of users) {
    const lines = [{ sku: "drop", quantity: 1 }];
    results.push(await gateway.reserve({ userId, idempotencyKey: name, lines, confirm: userId % 3 === 0, waitMs }));
  }
  return results;
}

async function readThenWrite(tx) {
  const [[{ value }]] = await tx.execute("select value from counter");
  await tx.execute(`update counter set value = ${value + 1}`);
}

console.log("ready");
await once(process.stdin.resume(), "end");
const buying = Promise.all([0, 1, 2, 3].map(buy));
console.log("buying");
const results = (await buying).flat();
await Promise.all(Array.from({ length: 30 }, () => gateway.withLock("counter", readThenWrite, { waitMs })));
await gateway.close();
console.log(JSON.stringify(results));
