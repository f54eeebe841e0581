import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { expect, test } from "vitest";
import { bump, readThenWrite, startWorker, useLockWorld } from "./support.js";

const world = useLockWorld();

test("a frozen holder loses its lock in seconds, while a silent callback and an idle connection live on", async () => {
  const frozen = startWorker("hold", { timeoutMs: 60_000 }, world.urls);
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
