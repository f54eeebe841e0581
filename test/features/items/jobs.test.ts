import { Queue } from "bullmq";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { envOf, startCli } from "../../support/processes.js";
import { order, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const shardStockOf = async (sku) => (await world.gateway.items.get(sku)).shardStock;

function openQueue() {
  const queue = new Queue("rebalance", { connection: world.redis, prefix: world.keys.jobsPrefix });
  onTestFinished(() => queue.close());
  return queue;
}

/** Starts the jobs and waits out their first scan, so that only a new request can rebalance soon. */
async function startJobs() {
  await world.deleteRedisKeys();
  const gateway = await world.open({ jobs: true });
  const queue = openQueue();
  await expect.poll(async () => (await queue.getJobScheduler("scan"))?.iterationCount).toBeGreaterThan(1);
  await expect.poll(() => queue.getJobCountByTypes("active", "waiting")).toBe(0);
  return { gateway, queue };
}

describe("the rebalancer", () => {
  const WITHIN_PROMISE = { timeout: 5000 };
  const expectRefill = (sku, shard) =>
    expect.poll(async () => (await shardStockOf(sku))[shard], WITHIN_PROMISE).toBeGreaterThan(0);

  test.each([
    ["emptied", 100],
    ["overdrawn", 130],
  ])("refills a shard that demand has %s, and favours it", async (_, buyers) => {
    const { gateway } = await startJobs();
    const sku = await world.item(400, { shards: 4 });
    expect(tally(await together(buyers, (user) => gateway.reserve(order(sku, user * 4 + 1))))).toEqual({ won: buyers });
    await expectRefill(sku, 1);
    const shardStock = await shardStockOf(sku);
    expect(shardStock[1]).toBeGreaterThan(shardStock[0]);
    await world.expectBooks(sku, { available: 400 - buyers, held: buyers });
  });

  test("runs in a worker process for a gateway that runs no jobs", async () => {
    await startCli(["worker"], envOf(world.urls)).waitFor(/Running the jobs/);
    const sku = await world.item(40, { shards: 4 });
    await world.hold(sku, 2, { quantity: 10 });
    await expectRefill(sku, 2);
  });

  test("comes back after Redis loses its schedule and its jobs", async () => {
    await startJobs();
    const sku = await world.item(40, { shards: 4 });
    const withoutRedis = await world.open({ redis: null });
    await withoutRedis.reserve(order(sku, 3, { quantity: 10 }));
    await world.deleteRedisKeys();
    await expectRefill(sku, 3);
  });

  test("makes and loses no unit when a job runs many times in the middle of a sale", async () => {
    const [{ gateway, queue }, other] = [await startJobs(), await world.open({ jobs: true })];
    const sku = await world.item(600, { shards: 8 });
    const results = [];
    for (let wave = 0; wave < 10; wave++) {
      const sales = together(50, (user) => [gateway, other][user % 2].reserve(order(sku, user * 8 + (wave % 2))));
      await together(4, () => queue.add("item", { sku }));
      results.push(...(await sales));
    }
    await expect.poll(() => queue.getJobCountByTypes("active", "waiting")).toBe(0);
    expect(tally(results)).toEqual({ won: 500 });
    await world.expectBooks(sku, { available: 100, held: 500 });
  });

  test("of two runs that both saw a low shard, only one moves stock", async () => {
    const sku = await world.item(40, { shards: 4 });
    await world.hold(sku, 0, { quantity: 10 });
    const gateways = await together(2, () => world.open());
    const results = await world.race(sku, ...gateways.map((gateway) => () => gateway.items.rebalance(sku)));
    expect(results.map((result) => result.moved).sort()).toEqual([0, 21]);
    await world.expectBooks(sku, { shardStock: [21, 3, 3, 3] });
  });

  test("leaves an item alone, and unlocked, while no shard is running low", async () => {
    const sku = await world.item(400, { shards: 4 });
    await world.hold(sku, 0, { quantity: 50 });
    await world.lockRows(sku);
    expect(await world.gateway.items.rebalance(sku)).toEqual({ ok: true, moved: 0 });
  });
});

describe("expiry", () => {
  test.each([
    ["with", {}],
    ["without", { redis: null }],
  ])("puts an unpaid hold on sale again within 2 s of its deadline, %s Redis", async (_, options) => {
    const gateway = await world.open({ jobs: true, ...options });
    const sku = await world.item(2);
    const lasting = await world.hold(sku, 1);
    const id = await world.hold(sku, 2, { holdMs: 300 });
    await expect.poll(() => world.statusOf(id)).toBe("expired");
    const { updatedAt, expiresAt } = await gateway.reservations.get(id);
    expect(Date.parse(updatedAt) - Date.parse(expiresAt)).toSatisfy((lateMs) => lateMs >= 0 && lateMs < 2000);
    expect(await world.statusOf(lasting)).toBe("held");
    expect(await gateway.reserve(order(sku, 3))).toMatchObject({ ok: true });
  });

  test.each([3_600_000, -3_600_000])("goes by the database's clock when the process's is %i ms off", async (skewMs) => {
    const sku = await world.item(2);
    const [{ now }] = await world.sql("select unix_timestamp() * 1000 as now");
    vi.useFakeTimers({ toFake: ["Date"], now: now + skewMs });
    onTestFinished(() => vi.useRealTimers());
    const gateway = await world.open({ jobs: true, redis: null });
    const { reservation: lasting } = await gateway.reserve(order(sku, 1));
    const { reservation: brief } = await gateway.reserve(order(sku, 2, { holdMs: 100 }));
    expect(Math.abs(Date.parse(lasting.createdAt) - now)).toBeLessThan(60_000);
    await expect.poll(() => world.statusOf(brief.id)).toBe("expired");
    expect(await world.statusOf(lasting.id)).toBe("held");
  });

  test("gets past pages of holds on a blocked item, and frees those too once it can", async () => {
    const [blocked, free] = [await world.item(2500), await world.item(1)];
    await together(2500, (user) => world.hold(blocked, user, { holdMs: 100 }));
    const id = await world.hold(free, 1, { holdMs: 100 });
    const unlock = await world.lockRows(blocked);
    await together(2, () => world.open({ jobs: true }));
    await expect.poll(() => world.statusOf(id)).toBe("expired");
    await unlock();
    await expect.poll(async () => (await world.gateway.items.get(blocked)).held).toBe(0);
    await world.expectBooks(blocked, { available: 2500 });
    const expiries = (await world.events()).filter(
      (e) => e.type.endsWith("expired") && e.data.lines[0].sku === blocked,
    );
    expect(expiries).toHaveLength(2500);
  });
});
