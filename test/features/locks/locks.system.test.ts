import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { findServers } from "../../../src/tools/dev-servers/find-servers.js";
import { scratchFolder } from "../../support/processes.js";
import { times } from "../../support/world.js";
import { startWorker, useLockWorld } from "./support.js";

const world = useLockWorld();

/** A Redis that only this test uses, as a local process so that it can be sent signals. */
async function startOwnRedis() {
  const env = { ...process.env, MYSQL_URL: world.urls.mysql, REDIS_URL: undefined };
  const search = { env, dataDir: await scratchFolder(), report: console.log };
  const servers = await findServers(search, { isAvailable: async () => false });
  onTestFinished(servers.stop);
  const client = new Redis(servers.redis.url);
  onTestFinished(() => client.disconnect());
  return { url: servers.redis.url, client, pid: Number(/process_id:(\d+)/.exec(await client.info("server"))[1]) };
}

test.each(["crowd", "shortcut"])(
  "%s: no update is lost when Redis is flushed, frozen or killed, or a holder killed",
  async (job) => {
    const redis = await startOwnRedis();
    const urls = { ...world.urls, redis: redis.url };
    const victim = startWorker("hold", { timeoutMs: 60_000 }, urls);
    await victim.waitFor(/holding/);
    const workers = times(3, () => startWorker(job, { waitMs: 30_000 }, urls));
    for (const worker of workers) await worker.waitFor(/ready/);
    const goesOn = async () => {
      const before = await world.valueOf();
      await expect.poll(() => world.valueOf()).toBeGreaterThan(before + 10);
    };

    expect(await world.valueOf()).toBe(0);
    victim.child.kill("SIGKILL");
    await goesOn();
    for (const _flush of times(10, String)) {
      await redis.client.flushall();
      await goesOn();
    }
    redis.client.disconnect();
    for (const signal of ["SIGSTOP", "SIGCONT", "SIGKILL"]) {
      process.kill(redis.pid, signal);
      await goesOn();
    }

    const outcomes = await Promise.all(workers.map((worker) => worker.stop()));
    // A call whose gate was flushed under it is rolled back, and says so.
    for (const { busy: _lostGate, ...others } of outcomes) expect(Object.keys(others)).toEqual(["committed"]);
    expect(await world.valueOf()).toBe(outcomes.reduce((sum, { committed }) => sum + committed, 0));
  },
);
