import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { expect, test } from "vitest";
import { envOf, start } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { times } from "../support/world.js";
import { bump, readThenWrite, useLockWorld } from "./support.js";

const world = useLockWorld();

function startWorker(job, options, urls = world.urls) {
  const args = [join(import.meta.dirname, "worker.js"), job, JSON.stringify(options)];
  const worker = start(process.execPath, args, envOf(urls));
  async function stop() {
    worker.child.stdin.end();
    const { code, stdout, stderr } = await worker.ended;
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout.trim().split("\n").at(-1));
  }
  return { ...worker, stop };
}

test("three processes lose no update while Redis is flushed, frozen and gone, and a holder is killed", async () => {
  const redis = await startProxy(world.urls.redis);
  const urls = { ...world.urls, redis: redis.url };
  const victim = startWorker("hold", { timeoutMs: 60_000 }, urls);
  await victim.waitFor(/holding/);
  const workers = times(3, () => startWorker("count", { waitMs: 30_000 }, urls));
  for (const worker of workers) await worker.waitFor(/ready/);
  const goesOn = async () => {
    const before = await world.valueOf();
    await expect.poll(() => world.valueOf()).toBeGreaterThan(before + 10);
  };

  expect(await world.valueOf()).toBe(0);
  victim.child.kill("SIGKILL");
  await goesOn();
  for (const _flush of times(20, String)) await world.deleteRedisKeys();
  await goesOn();
  for (const state of ["silent", "refusing", "open"]) {
    redis.become(state);
    await goesOn();
  }

  const outcomes = await Promise.all(workers.map((worker) => worker.stop()));
  // A call whose gate was flushed under it is rolled back, and says so.
  for (const { busy: _lostGate, ...others } of outcomes) expect(Object.keys(others)).toEqual(["committed"]);
  expect(await world.valueOf()).toBe(outcomes.reduce((sum, { committed }) => sum + committed, 0));
});

test("a frozen holder loses its lock in seconds, while a silent callback and an idle connection live on", async () => {
  const frozen = startWorker("hold", { timeoutMs: 60_000 });
  const idle = await world.open();
  const connectionId = () => idle.withLock("idle", async (tx) => (await tx.execute(sql`select connection_id()`))[0]);
  const before = await connectionId();
  const silent = world.gateway.withLock("silent", async (tx) => {
    await sleep(4200);
    await bump(tx, 2);
  });

  await frozen.waitFor(/holding/);
  frozen.child.kill("SIGSTOP");
  await world.gateway.withLock("counter", (tx) => readThenWrite(tx), { waitMs: 10_000 });
  frozen.child.kill("SIGCONT");
  expect(await frozen.stop()).not.toHaveProperty("committed");

  await silent;
  expect([await world.valueOf(1), await world.valueOf(2)]).toEqual([1, 1]);
  expect(await connectionId()).toEqual(before);
});
