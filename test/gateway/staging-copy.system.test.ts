import { drizzle } from "drizzle-orm/mysql2";
import { createConnection } from "mysql2/promise";
import { expect, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { startRush, untilOwned } from "../support/fleet.js";
import { startProxy } from "../support/proxy.js";
import { order, silentLogger, tally, together } from "../support/world.js";
import { useYard } from "../support/yard.js";

// The copy is of the data folder, so it has the same server_uuid, id and secret. Both use one database of one Redis.
const shared = useYard(async (yard) => {
  const [live, redis] = await Promise.all([yard.mysql(), yard.redis()]);
  await migrate({ mysql: live.url });
  const gateway = await createGateway({ mysql: live.url, jobs: false });
  for (const sku of ["both", "lured", "moved"]) await gateway.items.create({ sku, stock: 1_000_000 });
  for (const sku of ["gated", "uneven"]) await gateway.items.create({ sku, stock: 40, shards: 4 });
  await gateway.close();
  return { live, redis, copy: await yard.mysql([], { copyOf: live }) };
});

async function open({ url }, jobs = false) {
  const gateway = await createGateway({ mysql: url, redis: shared.redis.url, jobs, logger: silentLogger });
  onTestFinished(() => gateway.close());
  return gateway;
}

/** Every call won, and this server has exactly those sales. */
async function expectSoldOn(server, sku, results) {
  expect(tally(results)).toEqual({ won: results.length });
  const held = "select sum(held) as held from shop.sg_shards join shop.sg_items on id = item_id where sku = ?";
  expect(Number((await server.sql(held, [sku]))[0].held)).toBe(results.length);
}

test("a copy and the live server each have an owner, a fleet and sales of their own", async () => {
  const { live, copy } = shared;
  expect(await copy.sql("select @@server_uuid")).toEqual(await live.sql("select @@server_uuid"));
  // One of the live gateways comes by another address.
  const sides = [
    await Promise.all([open(live), open(await startProxy(live.url))]),
    await together(2, () => open(copy)),
  ];
  const rushes = sides.map((gateways) => startRush(gateways, "both"));
  for (const gateways of sides) await untilOwned(gateways, "both");
  const results = await Promise.all(rushes.map((rush) => rush.stop()));
  await expectSoldOn(live, "both", results[0]);
  await expectSoldOn(copy, "both", results[1]);

  const idsSeenBy = async (gateway) => (await gateway.fleet()).gateways.map(({ id }) => id);
  for (const [one, other] of sides) {
    const own = [(await idsSeenBy(one))[0], (await idsSeenBy(other))[0]];
    await expect.poll(() => idsSeenBy(one)).toEqual(own);
  }
});

test("the copy's owner declines the calls of a live gateway that takes it for a neighbour", async () => {
  const { live, copy, redis } = shared;
  const staging = await together(2, () => open(copy));
  const stagingRush = startRush(staging, "lured");
  await untilOwned(staging, "lured");

  // As if they had just been on the live server.
  const holder = await createConnection(`${live.url}?allowPublicKeyRetrieval=true`);
  onTestFinished(() => holder.destroy());
  for (const channel of await redis.client.pubsub("CHANNELS", "*:to:*")) {
    const lock = "concat('stockgate:', left(sha2(concat(database(), ?), 256), 48))";
    await holder.query(`do get_lock(${lock}, 0)`, [channel.split(":").at(-1)]);
  }
  const gateway = await open(live);
  const liveRush = startRush([gateway], "lured");
  await expect.poll(() => gateway.stats().forwardedCalls).toBeGreaterThan(20);
  await expectSoldOn(live, "lured", await liveRush.stop());
  await expectSoldOn(copy, "lured", await stagingRush.stop());
});

test("the copy has counters, gates and jobs of its own", async () => {
  const { live, copy, redis } = shared;
  await redis.client.flushall();
  const [gateway, staging] = [await open(live), await open(copy, true)];
  await gateway.reserve(order("gated", 0));
  await staging.reserve(order("gated", 0, { quantity: 5 }));
  const counters = async () => (await redis.client.mget(await redis.client.keys("*:counter"))).sort();
  await expect.poll(counters).toEqual(["35", "39"]);
  expect(await staging.withLock("key", () => gateway.withLock("key", () => "ran"))).toBe("ran");

  for (const each of [gateway, staging]) await each.reserve(order("uneven", 0, { quantity: 10 }));
  const firstShardOn = async (each) => (await each.items.get("uneven")).shardStock[0];
  await expect.poll(() => firstShardOn(staging)).toBeGreaterThan(0);
  // The live job still waits for a live worker.
  await expect.poll(() => redis.client.keys("*:rebalance:wait")).toHaveLength(1);
  await open(live, true);
  await expect.poll(() => firstShardOn(gateway)).toBeGreaterThan(0);
});

test("a transaction on the copy is refused", async () => {
  const gateway = await open(shared.live);
  const connection = await createConnection(`${shared.copy.url}?allowPublicKeyRetrieval=true`);
  onTestFinished(() => connection.destroy());
  const sale = drizzle(connection).transaction((tx) => gateway.reserve(order("moved", 0), { tx }));
  await expect(sale).rejects.toMatchObject({ field: "tx", message: expect.stringContaining("same MySQL server") });
});

test("a gateway whose address moves to another server joins the gateways there, and leaves no jobs behind", async () => {
  const { live, copy, redis } = shared;
  await redis.client.flushall();
  const proxy = await startProxy(live.url);
  const moved = await open(proxy, true);
  const schedules = () => redis.client.keys("*:rebalance:repeat");
  await expect.poll(schedules).toHaveLength(1);
  const [old] = await schedules();

  proxy.pointAt(copy.url);
  await live.kill();
  const gateways = [moved, await open(copy)];
  await expect.poll(schedules).toEqual([expect.not.stringContaining(old)]);
  await expect.poll(() => redis.client.keys(old.replace(/repeat$/, "*"))).toEqual([]);
  const rush = startRush(gateways, "moved");
  await untilOwned(gateways, "moved");
  await expectSoldOn(copy, "moved", await rush.stop());
});
