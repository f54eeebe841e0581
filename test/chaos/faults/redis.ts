import { rm } from "node:fs/promises";
import { join } from "node:path";
import { insist, sleep, times, until } from "../helpers.js";

const STALL = { under: 2000 };
/** The rebalancer's connections take 4 s to give up on a silent Redis, counted from their next command. */
const BACK_AT_WORK = { under: 20_000 };

/** Shows each of Redis's three jobs being done again, by every gateway. Returns the milliseconds that this took. */
export async function untilRedisIsBackAtWork(stage) {
  const startedAt = Date.now();
  const { client } = stage.redis;
  const sku = await stage.createItem("probe", { stock: 400_000, shards: 4 });
  const [gate, counter] = await Promise.all([stage.keyOf(sku, "gate:1"), stage.keyOf(sku, "counter")]);
  const buy = (gateway, userId, more) => stage.call(gateway, stage.order(sku, { userId, ...more }));

  await client.set(gate, "somebody", "PX", 60_000);
  const isGated = async (gateway) => (await buy(gateway, "1", { waitMs: 0 })).code === "busy";
  await Promise.all(stage.gateways.map((each) => until(`${each.name} heeds the gate`, () => isGated(each), 50)));
  // Only a buyer makes a counter, and one who came just before the breaker closed has met the gate without doing so.
  const isCounted = async (gateway) => (await isGated(gateway)) && Number(await client.get(counter)) > 390_000;
  for (const each of stage.gateways) {
    await client.del(counter);
    await until(`${each.name} makes the counter`, () => isCounted(each), 50);
  }
  await client.del(gate);

  const [first] = stage.gateways;
  await until(
    "a shard is empty",
    async () => (await buy(first, "0", { lines: [{ sku, quantity: 100_000 }] })).reservation,
  );
  const isRefilled = async () => (await first.send("GET", `/v1/items/${sku}`)).body.shardStock?.[0] > 0;
  await until("the rebalancer has refilled a shard", isRefilled, 50);
  await until(
    "the scan is scheduled",
    async () => client.zcard(`sg:{${await stage.scope()}}:jobs:rebalance:repeat`),
    50,
  );
  return Date.now() - startedAt;
}

const redisFault = (disturb) => async (stage) => {
  const from = Date.now();
  // Sales have to go on while the fault lasts, and not merely after it.
  const salesGoOn = (ms) => sleep(ms).then(() => stage.stallSince(from));
  await disturb(stage.redis, salesGoOn, stage);
  stage.measure("gate, counter and rebalancer back, ms", await untilRedisIsBackAtWork(stage), BACK_AT_WORK);
  stage.measure("longest stall, ms", await stage.stallSince(from), STALL);
};

const eachProxy = (stage, act) => stage.gateways.map(({ proxies }) => act(proxies.redis));

const slowRedis = (delayMs) =>
  redisFault(async (_redis, salesGoOn, stage) => {
    eachProxy(stage, (proxy) => proxy.delay(delayMs));
    await salesGoOn(2500).finally(() => eachProxy(stage, (proxy) => proxy.delay(0)));
  });

const wrongCounter = (values) => async (stage) => {
  const { client } = stage.redis;
  const sku = await stage.createItem("counted", { stock: 30, shards: 4 });
  const key = await stage.keyOf(sku, "counter");
  const buy = (count) =>
    Promise.all(
      times(count, (index) => stage.call(stage.gateways.at(index % stage.gateways.length), stage.order(sku))),
    );
  const countOf = (calls, code) => calls.filter((call) => call.code === code).length;

  await buy(1);
  const value = stage.random.pick(values);
  await client.set(key, value);
  insist(countOf(await buy(9), "ok") === 9, `With the counter at ${value}, a buyer was refused.`);
  const isAbout = (units) => async () => {
    const counter = await client.get(key);
    return /^\d+$/.test(counter) && Math.abs(counter - units) <= 9;
  };
  if (!(value > 0)) await until(`a counter of ${value} is repaired`, isAbout(20));
  const crowd = await buy(40);
  insist(countOf(crowd, "ok") === 20, `With the counter at ${value}, ${countOf(crowd, "ok")} won the last 20 units.`);
  await until(`a counter of ${value} is repaired`, isAbout(0));
};

export const REDIS_FAULTS = {
  "redis-flushed": redisFault(async ({ client }) => {
    await Promise.all([client.flushall(), client.script("FLUSH")]);
  }),

  "redis-killed": redisFault(async (redis, salesGoOn) => {
    await redis.kill();
    await salesGoOn(300);
    await redis.start();
  }),

  "redis-frozen": redisFault(async (redis, salesGoOn, { random }) => {
    redis.freeze();
    await salesGoOn(random.pick([600, 600, 2200])).finally(redis.thaw);
  }),

  "redis-out-of-memory": redisFault(async ({ client }, salesGoOn) => {
    await client.config("RESETSTAT");
    await client.config("SET", "maxmemory", "1");
    await salesGoOn(600).finally(() => client.config("SET", "maxmemory", "0"));
    insist((await client.info("errorstats")).includes("errorstat_OOM"), "Redis refused no write.");
  }),

  "redis-back-with-old-data": redisFault(async (redis, salesGoOn) => {
    await redis.client.set("age", "old");
    await redis.client.save();
    await redis.client.set("age", "new");
    await salesGoOn(400);
    await redis.kill();
    await redis.start();
    insist((await redis.client.getdel("age")) === "old", "Redis did not load the old data.");
    await rm(join(redis.dir, "dump.rdb"));
  }),

  // Just too quick for the breaker, plainly slow, and just inside a command's time limit.
  "redis-slow": slowRedis(40),
  "redis-slower": slowRedis(150),
  "redis-slowest": slowRedis(450),

  "redis-black-holed": redisFault(async (_redis, _salesGoOn, stage) => {
    eachProxy(stage, (proxy) => proxy.blackHole());
  }),

  "counter-too-high": wrongCounter(["1000000", "9223372036854775807", "99999999999999999999999"]),
  "counter-too-low": wrongCounter(["0", "-1000000", "not a number"]),
};
