import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/mysql2";
import { expect, onTestFinished, test } from "vitest";
import { ConnectionPool } from "../../../src/platform/mysql/connection-pool.js";
import { readClock, write } from "../../../src/platform/mysql/query.js";
import { toDriverOptions } from "../../../src/platform/mysql/target.js";
import { startProxy } from "../../support/proxy.js";
import { order, times, together, useWorld } from "../../support/world.js";

const world = useWorld();
const NEW_CONNECTION = /set names/;
const codesOf = async (calls) =>
  new Set(
    await Promise.all(calls.map((call) => call.then(() => "answered").catch((error) => error.code ?? error.kind))),
  );

test("10,000 reads of an item at once are all answered, on the connection that is open", async () => {
  const sku = await world.item(5);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  proxy.forget();
  proxy.delay(3);
  const items = await together(10_000, () => gateway.items.get(sku));
  expect(items.filter((item) => item.available !== 5)).toEqual([]);
  expect(proxy.count(NEW_CONNECTION)).toBe(0);
});

test("more lists than MySQL can serve in time are answered or busy, and no connection is dropped", async () => {
  const sku = await world.item(5);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  proxy.delay(20);
  const lists = times(9000, () => gateway.items.list({ limit: 1 }));
  const codes = codesOf(lists);
  // The last in the queue hears before its turn would have come, while those before it are still being served.
  await expect(lists.at(-1)).rejects.toMatchObject({ code: "busy" });
  expect(await gateway.reserve(order(sku, 1))).toMatchObject({ ok: true });
  proxy.delay(0);
  expect(await codes).toEqual(new Set(["answered", "busy"]));
  proxy.forget();
  await gateway.reserve(order(sku, 2));
  await together(4, () => gateway.items.list());
  expect(proxy.count(NEW_CONNECTION)).toBe(0);
});

test("a caller who has queued for most of its time still has all of it for MySQL", async () => {
  const proxy = await startProxy(world.urls.mysql);
  const pool = new ConnectionPool(toDriverOptions(proxy.url), 1);
  onTestFinished(() => pool.close());
  await pool.one(readClock);
  const nap = () => pool.use(1000, (session) => session.one(write("do sleep(0.6)")));
  expect(await codesOf([nap(), nap(), nap()])).toEqual(new Set(["answered", "overload"]));
  await pool.one(readClock);
  expect(proxy.count(NEW_CONNECTION)).toBe(1);
});

test("while six audits run, reads, new items, callers' transactions and readiness go on", async () => {
  const sku = await world.item(5);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const [first, second, ...rest] = times(6, () => proxy.hold(/sg_notes/));
  const audits = together(6, () => gateway.items.audit(sku));
  await Promise.all([first, second]);
  expect(await gateway.items.get(sku)).toMatchObject({ available: 5 });
  expect(await gateway.items.create({ sku: "meanwhile", stock: 1 })).toMatchObject({ ok: true });
  expect(await drizzle(world.pool).transaction((tx) => gateway.reserve(order(sku, 1), { tx }))).toMatchObject({
    ok: true,
  });
  expect(await gateway.isReady()).toBe(true);
  for (const held of [first, second, ...rest]) (await held)();
  expect((await audits).map((audit) => audit.ok)).toEqual(Array(6).fill(true));
});

test("while reads have all their connections, a caller's transaction goes on and a late callback is killed", async () => {
  const sku = await world.item(5);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const holding = together(4, () => proxy.hold(/rehearsal_until is null/));
  const lists = together(20, () => gateway.items.list());
  const held = await holding;
  expect(await drizzle(world.pool).transaction((tx) => gateway.reserve(order(sku, 1), { tx }))).toMatchObject({
    ok: true,
  });
  const late = gateway.withLock("slow", (tx) => tx.execute(sql`do sleep(30)`), { timeoutMs: 100 });
  await expect(late).rejects.toMatchObject({ code: "timeout" });
  expect(await gateway.withLock("slow", () => "free")).toBe("free");
  for (const letGo of held) letGo();
  await lists;
});

test("a readiness check that is stuck keeps no callback from being killed, and costs others no connection", async () => {
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const idOf = () =>
    gateway.withLock("which", async (tx) => (await tx.execute(sql`select connection_id() as id`))[0][0].id);
  await gateway.withLock("slow", () => {});
  const holding = proxy.hold(/\(readiness\)/);
  const checking = gateway.isReady();
  await holding;
  const late = gateway.withLock("slow", (tx) => tx.execute(sql`do sleep(30)`), { timeoutMs: 100 });
  await expect(late).rejects.toMatchObject({ code: "timeout" });
  expect(await gateway.withLock("slow", () => "free", { waitMs: 500 })).toBe("free");
  const before = await idOf();
  expect(await checking).toBe(false);
  expect(await idOf()).toBe(before);
});

test("a server that sales have lost is not tried on the callbacks' old connections", async () => {
  const sku = await world.item(5);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  await gateway.withLock("key", () => {});
  await Promise.all([proxy.cutBefore(/insert into `sg_event/), gateway.reserve(order(sku, 1))]);
  proxy.blackHole();
  expect(await gateway.withLock("key", () => "new connection")).toBe("new connection");
});

test.each([
  [
    "throws",
    () => {
      throw new Error("The log is broken.");
    },
  ],
  ["rejects", () => Promise.reject(new Error("The log is broken."))],
])("a logger that %s stops neither sales nor expiry", async (_, fail) => {
  const logged = [];
  const log = (_details, message) => logged.push(message) && fail();
  const [mysql, redis] = await Promise.all([startProxy(world.urls.mysql), startProxy(world.urls.redis)]);
  const logger = { info: log, warn: log, error: log };
  const gateway = await world.open({ mysql: mysql.url, redis: redis.url, jobs: true, logger });
  const sku = await world.item(5);
  redis.become("refusing");
  expect(await gateway.reserve(order(sku, 1))).toMatchObject({ ok: true });
  mysql.become("refusing");
  await expect.poll(() => logged.join()).toMatch(/Redis.*expiry sweep/s);
  for (const proxy of [mysql, redis]) proxy.become("open");
  const { reservation } = await gateway.reserve(order(sku, 2, { holdMs: 100 }));
  await expect.poll(() => world.statusOf(reservation.id)).toBe("expired");
  await expect.poll(() => logged.join()).toContain("answering again");
});
