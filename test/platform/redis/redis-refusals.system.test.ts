import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { checkRedisAnswers, connectToRedis, REDIS_CHECKS } from "../../../src/tools/doctor/check-redis.js";
import { startRush, untilOwned } from "../../support/fleet.js";
import { order, together, useWorld } from "../../support/world.js";
import { useYard } from "../../support/yard.js";

const world = useWorld();
const shared = useYard(async (yard) => ({ redis: await yard.redis() }));

async function userWith(name, rules) {
  await shared.redis.client.acl("SETUSER", name, "on", ">s3cret", ...rules.split(" "));
  return `redis://${name}:s3cret@${shared.redis.address}`;
}

async function open(redis, jobs = true) {
  const log = [];
  const note = (_, message) => log.push(message);
  return { log, gateway: await world.open({ redis, jobs, logger: { info() {}, warn: note, error: note } }) };
}

async function findingsOn(redis, checks = ["redis_commands", "redis_channels"]) {
  const client = connectToRedis(redis);
  onTestFinished(() => client.disconnect());
  const findings = await checkRedisAnswers(client);
  for (const name of checks) findings.push(...(await REDIS_CHECKS[name](client)));
  return findings.map(({ message }) => message);
}

async function emptyAShard(gateway) {
  const sku = await world.item(40, { shards: 4 });
  expect(await gateway.reserve(order(sku, 0, { quantity: 10 }))).toMatchObject({ ok: true });
  return () => expect.poll(async () => (await gateway.items.get(sku)).shardStock[0]).toBeGreaterThan(0);
}

/** Over several of the worker's restarts. A loop with no pause makes thousands. */
async function expectFewErrors() {
  const { client } = shared.redis;
  await client.config("RESETSTAT");
  await sleep(2500);
  expect(Number(/total_error_replies:(\d+)/.exec(await client.info("stats"))[1])).toBeLessThan(100);
}

test("a user with +@all -@dangerous, and only its own keys and channels, has all that Redis does", async () => {
  const redis = `${await userWith("hosted", "~shop:sg:* &shop:sg:* +@all -@dangerous")}?keyPrefix=shop:`;
  const [{ gateway, log }, other] = await together(2, () => open(redis));
  await (await emptyAShard(gateway))();
  const sku = await world.item(1_000_000);
  const rush = startRush([gateway, other.gateway], sku);
  await untilOwned([gateway, other.gateway], sku);
  await rush.stop();
  expect(log.filter((line) => /denies|refuses/.test(line))).toEqual([]);
  expect(await findingsOn(redis)).toEqual([]);
});

test.each([
  ["keyless", "&* +@all", "~*", "denies this user a key or a command", 1],
  ["unblocking", "~* &* +@all -@blocking", "+@all", "refuses the rebalancer (NOPERM", 0],
  ["listless", "~* &* +@all -rpoplpush", "+@all", "refuses the rebalancer (", 0],
])("a user who is denied what the jobs need is told once: %s", async (name, rules, more, words, findings) => {
  const redis = await userWith(name, rules);
  const { gateway, log } = await open(redis);
  await expect.poll(() => log.join()).toContain(name === "keyless" ? "ACL SETUSER" : words);
  const expectRefill = await emptyAShard(gateway);
  await expectFewErrors();
  expect(log.filter((line) => line.includes(words))).toHaveLength(1);
  expect(log.join()).not.toContain("s3cret");
  expect(await findingsOn(redis)).toHaveLength(findings);
  await userWith(name, more);
  await expectRefill();
});

test("a Redis that is out of memory is left in peace, named once, and used again when it has room", async () => {
  const { client, url } = shared.redis;
  const limitTo = (bytes) => client.config("SET", "maxmemory", bytes);
  onTestFinished(() => limitTo(0));
  await limitTo(1);
  const { gateway, log } = await open(url);
  await expect.poll(() => log).not.toEqual([]);
  const expectRefill = await emptyAShard(gateway);
  await expectFewErrors();
  expect(log).toEqual([expect.stringContaining("is out of memory")]);
  expect(await findingsOn(url, ["redis_commands"])).toEqual([expect.stringContaining("is out of memory")]);
  await limitTo(0);
  await expectRefill();
  const other = await open(url, false);
  await expect.poll(() => other.gateway.fleet()).toMatchObject({ scope: "fleet", gateways: [{}, {}] });
});

test.each([
  ["mute", "~* resetchannels +@all"],
  ["deaf", "~* &* +@all -subscribe"],
])("a user with no channels is told, and has one process for a fleet until that is mended: %s", async (name, rules) => {
  const redis = await userWith(name, rules);
  const [{ gateway, log }] = await together(2, () => open(redis, false));
  await expect.poll(() => log).toEqual([expect.stringContaining("denies this user its pub/sub channels")]);
  expect(await gateway.fleet()).toMatchObject({ scope: "process", gateways: [{ state: "live" }] });
  expect(await findingsOn(redis)).toEqual([expect.stringContaining("channels")]);
  await userWith(name, "&* +@all");
  await expect.poll(() => gateway.fleet()).toMatchObject({ scope: "fleet", gateways: [{}, {}] });
  expect(log.filter((line) => line.includes("channels"))).toHaveLength(1);
});
