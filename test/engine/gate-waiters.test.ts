import { expect, onTestFinished, test, vi } from "vitest";
import { Gates } from "../../src/engine/gates.js";
import { systemClock, systemRandom } from "../../src/gateway/system-ports.js";
import { RedisLink } from "../../src/platform/redis/link.js";
import { redisPorts } from "../../src/platform/redis/ports.js";
import { silentLogger, together, useWorld } from "../support/world.js";

const world = useWorld();
const shards = (itemId, ...numbers) => new Map([[itemId, new Set(numbers)]]);
const patiently = () => true;
const atOnce = () => false;
const lineOf = (itemId) => world.redis.llen(world.keys.waiters(itemId));

async function openGates() {
  const link = new RedisLink(world.urls.redis, world.keys, silentLogger);
  onTestFinished(() => link.close());
  await link.start();
  return { link, gates: new Gates({ clock: systemClock, random: systemRandom, redis: redisPorts(link) }) };
}

test("an item's gates are taken all together or not at all", async () => {
  const { gates } = await openGates();
  const holder = await gates.enter(shards(1, 2), atOnce);
  expect(await gates.enter(shards(1, 0, 1, 2), atOnce)).toBe(1);
  expect(await world.redis.exists(world.keys.gate(1, 0), world.keys.gate(1, 1))).toBe(0);
  expect(await holder.passOn()).toBe(true);
});

test("processes get the gate in the order that they asked, and the last holder cannot jump the line", async () => {
  const [first, ...others] = await together(4, openGates);
  const holder = await first.gates.enter(shards(2, 0), atOnce);
  const served = [];
  const takeTurn = async ({ gates }, name) => {
    const pass = await gates.enter(shards(2, 0), patiently);
    served.push(name);
    await pass.passOn();
  };
  const turns = [];
  for (const [index, other] of others.entries()) {
    turns.push(takeTurn(other, index));
    await expect.poll(() => lineOf(2)).toBe(index + 1);
  }
  await Promise.all([holder.passOn(), takeTurn(first, "again"), ...turns]);
  expect(served).toEqual([0, 1, 2, "again"]);
});

test("the next in line is woken without waiting for its poll", async () => {
  const [a, b] = await together(2, openGates);
  const subscribers = async () => (await world.redis.pubsub("NUMSUB", world.keys.wakeChannel))[1];
  await expect.poll(subscribers).toBe(3);
  const holder = await a.gates.enter(shards(3, 0), atOnce);
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const pass = await b.gates.enter(shards(3, 0), () => Boolean(holder.passOn()));
  expect(await pass.passOn()).toBe(true);
});

test("a process that dies in the line drops out of it", async () => {
  const [a, dead, b] = await together(3, openGates);
  const holder = await a.gates.enter(shards(4, 0), atOnce);
  const abandoned = dead.gates.enter(shards(4, 0), patiently);
  await expect.poll(() => lineOf(4)).toBe(1);
  dead.link.close();
  await abandoned;
  await holder.passOn();
  const pass = await b.gates.enter(shards(4, 0), patiently);
  expect(await world.redis.exists(world.keys.gate(4, 0))).toBe(1);
  expect(await pass.passOn()).toBe(true);
});

test("a dead holder's gate lapses", async () => {
  const [dead, b] = await together(2, openGates);
  const lost = await dead.gates.enter(shards(5, 0), atOnce);
  dead.link.close();
  const pass = await b.gates.enter(shards(5, 0), patiently);
  expect(await pass.passOn()).toBe(true);
  await lost.passOn();
});
