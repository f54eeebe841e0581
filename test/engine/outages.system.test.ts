import { describe, expect, test } from "vitest";
import { startServe } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { order, silentLogger, tally, together, useWorld } from "../support/world.js";

const world = useWorld();
const COMMIT = /commit;/;

describe("Redis", () => {
  test.each(["refusing", "silent"])("%s: the sale stays exact, and the gate comes back by itself", async (mode) => {
    const log = [];
    const logger = { ...silentLogger, warn: (_, line) => log.push(line), info: (_, line) => log.push(line) };
    const { gateway, proxy } = await world.openBehindProxy("redis", { logger });
    const sku = await world.item(50, { shards: 4 });
    proxy.become(mode);
    expect(tally(await together(80, (user) => gateway.reserve(order(sku, user))))).toEqual({ won: 50, sold_out: 30 });
    await world.expectBooks(sku, { held: 50 });

    proxy.become("open");
    await expect
      .poll(() => log.filter((line) => line.startsWith("Redis")))
      .toEqual([expect.stringContaining("is not answering"), expect.stringContaining("is answering again")]);
    const gated = await world.item(1);
    await world.redis.set(await world.gateKey(gated), "somebody", "PX", 60_000);
    expect(await gateway.reserve(order(gated, 1, { waitMs: 0 }))).toMatchObject({ code: "busy" });
  });

  test("slow but answering, it is left out until it is quick again", async () => {
    const log = [];
    const logger = { ...silentLogger, warn: (_, line) => log.push(line), info: (_, line) => log.push(line) };
    const { gateway, proxy } = await world.openBehindProxy("redis", { logger });
    const sku = await world.item(5);
    proxy.delay(250);
    for (let user = 0; log.length === 0 && user < 3; user++) await gateway.reserve(order(sku, user));
    expect(log).toEqual([expect.stringContaining("replies take over 50 ms")]);

    await expect.poll(() => proxy.count(/:probe/)).toBeGreaterThan(1);
    await world.redis.set(await world.gateKey(sku), "somebody", "PX", 60_000);
    expect(await gateway.reserve(order(sku, 16, { waitMs: 0 }))).toMatchObject({ ok: true });
    expect(log).toHaveLength(1);
    proxy.delay(0);
    await expect.poll(() => log.at(-1)).toContain("is answering again");
    expect(await gateway.reserve(order(sku, 32, { waitMs: 0 }))).toMatchObject({ code: "busy" });
  });

  test("an error at the re-check of the gate does not roll the round back", async () => {
    const [mysql, redis] = await Promise.all([startProxy(world.urls.mysql), startProxy(world.urls.redis)]);
    const gateway = await world.open({ mysql: mysql.url, redis: redis.url });
    const atWrite = mysql.hold(/insert into/);
    const purchase = gateway.reserve(order(await world.item(1), 1));
    const letWrite = await atWrite;
    redis.become("refusing");
    letWrite();
    expect(await purchase).toMatchObject({ ok: true });
    expect(mysql.count(/rollback/)).toBe(0);
  });

  test("a gateway starts without it, and its rebalancer starts when it comes", async () => {
    const proxy = await startProxy(world.urls.redis);
    proxy.become("refusing");
    const gateway = await world.open({ redis: proxy.url, jobs: true });
    const sku = await world.item(40, { shards: 4 });
    expect(await gateway.reserve(order(sku, 0, { quantity: 10 }))).toMatchObject({ ok: true });
    proxy.become("open");
    await expect.poll(async () => (await gateway.items.get(sku)).shardStock[0]).toBeGreaterThan(0);
  });

  test("flushes all through a rush change no outcome", async () => {
    const sku = await world.item(300);
    const gateways = await together(2, () => world.open());
    const results = [];
    for (let wave = 0; wave < 10; wave++) {
      const sales = together(50, (user) => gateways[user % 2].reserve(order(sku, wave * 50 + user)));
      await world.deleteRedisKeys();
      results.push(...(await sales));
    }
    expect(tally(results)).toEqual({ won: 300, sold_out: 200 });
    await world.expectBooks(sku, { held: 300 });
  });
});

describe("MySQL", () => {
  test.each([
    ["before the round has written", (proxy) => proxy.cutBefore(/insert into/)],
    ["just before COMMIT", (proxy) => proxy.cutBefore(COMMIT)],
    ["in place of the reply to COMMIT", (proxy) => proxy.cutAfter(COMMIT)],
    [
      "while COMMIT is still on its way",
      (proxy) => proxy.strand(COMMIT).then((deliver) => world.rowWaiters().then(deliver)),
    ],
    ["unknown to the server, which never gets COMMIT", (proxy) => proxy.strand(COMMIT)],
  ])("a connection cut %s still gives the true outcome", async (_, fault) => {
    const sku = await world.item(3);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const [, results] = await Promise.all([fault(proxy), together(5, (user) => gateway.reserve(order(sku, user)))]);
    expect(tally(results)).toEqual({ won: 3, sold_out: 2 });
    expect(results.some((result) => result.replayed)).toBe(false);
    await world.expectBooks(sku, { held: 3 });
  });

  test("a confirm whose reply is lost is still told that it was the one that confirmed", async () => {
    const id = await world.hold(await world.item(1), 1);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const [, result] = await Promise.all([proxy.cutAfter(COMMIT), gateway.confirm(id)]);
    expect(result).toMatchObject({ ok: true, replayed: false });
  });

  test("gone right after COMMIT is outcome_unknown, and the retry sells nothing twice", async () => {
    const sku = await world.item(5);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const request = order(sku, 1);
    void proxy.cutAfter(COMMIT).then(() => proxy.become("refusing"));
    await expect(gateway.reserve(request)).rejects.toMatchObject({ code: "outcome_unknown" });
    proxy.become("open");
    expect(await gateway.reserve(request)).toMatchObject({ ok: true, replayed: true });
    await world.expectBooks(sku, { held: 1 });
  });

  test("away is unavailable for every call, and the gateway recovers without a restart", async () => {
    const sku = await world.item(5);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const { reservation } = await gateway.reserve(order(sku, 1));
    proxy.become("refusing");
    const calls = [
      gateway.reserve(order(sku, 2)),
      gateway.reserve(order("uncached", 2)),
      gateway.confirm(reservation.id),
      gateway.items.get(sku),
      gateway.items.audit(sku),
      gateway.items.create({ sku: "never", stock: 1 }),
    ];
    expect(tally(await Promise.all(calls.map((call) => call.catch((error) => error))))).toEqual({ unavailable: 6 });
    expect(await gateway.isReady()).toBe(false);
    proxy.become("open");
    expect(await gateway.isReady()).toBe(true);
    expect(await gateway.confirm(reservation.id)).toMatchObject({ ok: true });
  });

  test("readiness tells a frozen server from one that keeps every connection busy", async () => {
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const allInUse = together(4, () => proxy.hold(/shard_figures/));
    const reads = together(6, () => gateway.items.list().catch(() => null));
    await allInUse;
    expect(await gateway.isReady()).toBe(true);
    proxy.become("silent");
    expect(await gateway.isReady()).toBe(false);
    proxy.become("refusing");
    await reads;
  });

  test("frozen, every call still ends, and so does closing", async () => {
    const sku = await world.item(5);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    await gateway.reserve(order(sku, 1));
    proxy.become("silent");
    const calls = [gateway.reserve(order(sku, 2, { waitMs: 200 })), gateway.items.get(sku).catch((error) => error)];
    expect((await Promise.all(calls)).map((result) => result.code)).toEqual(["busy", "unavailable"]);
    await gateway.close();
  });
});

test("a frozen process loses its gate and rows, and its stale round does no harm", async () => {
  const sku = await world.item(1);
  const proxy = await startProxy(world.urls.mysql);
  const service = await startServe({ ...world.urls, mysql: proxy.url }, {}, ["--no-jobs"]);
  const atWrite = proxy.hold(/insert into/);
  const frozenPurchase = service.reserve(order(sku, 1));
  const letWrite = await atWrite;
  service.child.kill("SIGSTOP");
  letWrite();
  expect(await world.gateway.reserve(order(sku, 2))).toMatchObject({ ok: true });
  service.child.kill("SIGCONT");
  expect(await frozenPurchase).toMatchObject({ code: "sold_out" });
  await world.expectBooks(sku, { held: 1 });
});

test("close answers the calls under way, and refuses new ones", async () => {
  const sku = await world.item(50);
  const gateway = await world.open({ jobs: true });
  const unlock = await world.lockRows(sku);
  const purchases = together(20, (user) => gateway.reserve(order(sku, user)));
  await world.rowWaiters();
  const closed = gateway.close();
  await expect(gateway.reserve(order(sku, 99))).rejects.toMatchObject({ code: "unavailable" });
  await unlock();
  await closed;
  expect(tally(await purchases)).toEqual({ won: 20 });
});

test("an item that a failover has lost is not sold from the rows of the next item to get its id", async () => {
  const lost = await world.item(5);
  const [id, gateway] = [await world.idOf(lost), await world.open()];
  expect(await gateway.items.adjust(lost, { idempotencyKey: "more", delta: 1 })).toMatchObject({ ok: true });
  await world.sql("delete from sg_shards where item_id = ?", [id]);
  await world.sql("delete from sg_items where id = ?", [id]);
  await world.sql("alter table sg_items auto_increment = ?", [id]);
  const heir = await world.item(5);
  expect(await world.idOf(heir)).toBe(id);
  await world.redis.set(await world.counterKey(heir), 5);

  expect(await gateway.reserve(order(lost, 1))).toMatchObject({ code: "unknown_item" });
  await world.expectBooks(heir, { available: 5 });
});
