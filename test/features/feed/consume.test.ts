import { sql } from "drizzle-orm";
import { bigint, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { listConsumers } from "../../../src/features/feed/consumer-status.js";
import { numberCommitted } from "../../../src/features/feed/read-events.js";
import { checkConsumers } from "../../../src/tools/doctor/check-consumers.js";
import { order, silentLogger, times, together, useWorld } from "../../support/world.js";
import { poolOn } from "../../tools/shop.js";

const world = useWorld();
const seen = mysqlTable("seen", { name: varchar("name", { length: 128 }), id: bigint("id", { mode: "number" }) });
beforeAll(() => world.sql("create table seen (n int auto_increment primary key, name varchar(128), id bigint)"));

const store = (name) => (tx, events) => tx.insert(seen).values(events.map(({ id }) => ({ name, id: Number(id) })));
const idsOf = async (name) =>
  (await world.sql("select id from seen where name = ? order by n", [name])).map(({ id }) => id);
const allIds = async () => times((await world.events()).length, (index) => index + 1);
const statusOf = async (name) => (await world.gateway.consumers.list()).find((each) => each.name === name);
const caughtUp = (name) => expect.poll(() => statusOf(name)).toMatchObject({ behind: 0, failures: 0 });

test("two gateways write each event once and in order, and never run at the same time", async () => {
  const name = "o'both\\ é";
  const sku = await world.item(500);
  let [running, most] = [0, 0];
  for (const gateway of [await world.open(), await world.open()]) {
    const callback = async (tx, events) => {
      most = Math.max(most, ++running);
      await store(name)(tx, events);
      running -= 1;
    };
    gateway.events.consume(name, callback, { batchSize: 7 });
  }
  await together(100, (user) => world.hold(sku, user));
  await caughtUp(name);
  expect(await idsOf(name)).toEqual(await allIds());
  expect(most).toBe(1);
});

test('"now" begins between two events, and only the first time', async () => {
  const gateway = await world.open({ locks: { schema: { seen } } });
  const [sku, users] = [await world.item(5), []];
  const callback = async (tx, events) => {
    await tx.query.seen.findFirst();
    users.push(...events.map(({ data }) => data.userId));
  };
  const reader = gateway.events.consume("late", callback, { from: "now" });
  await gateway.reserve(order(sku, "first"));
  await caughtUp("late");
  await reader.stop();
  await world.hold(sku, "second");
  expect(await statusOf("late")).toMatchObject({ behind: 1 });
  gateway.events.consume("late", callback, { from: "now" });
  await caughtUp("late");
  expect(users).toEqual(["first", "second"]);
});

test("a consumer is as far behind, between whichever two statements its events are numbered", async () => {
  const sku = await world.item(99);
  const [pool, otherPool] = times(2, () => poolOn(world.urls.mysql));
  await world.sql("insert into sg_consumers (kind, name, position, moved_at, failures) values (?)", [
    ["consumer", "idle", 0, "2020-01-01", 0],
  ]);
  onTestFinished(() => world.sql("delete from sg_consumers where name = 'idle'"));
  for (let [numberedAfter, statements] = [1, 1]; numberedAfter <= statements; numberedAfter++) {
    await world.sql("update sg_consumers set position = ? where name = 'idle'", [(await allIds()).length]);
    await world.hold(sku, numberedAfter);
    statements = 0;
    const stepwise = (session) => {
      const one = (query) =>
        session.one(query).finally(() => ++statements === numberedAfter && numberCommitted(otherPool));
      async function all(queries) {
        const results = [];
        for (const query of queries) results.push(await one(query));
        return results;
      }
      return { one, all };
    };
    const listed = await listConsumers({ read: (work) => pool.read((session) => work(stepwise(session))) });
    const { behind, lagMs } = listed.find(({ name }) => name === "idle");
    expect(behind).toBe(1);
    // The event's age, and not the years since the consumer last moved.
    expect(lagMs).toBeLessThan(3_600_000);
  }
});

test("a batch that throws is rolled back, shown, and tried again after growing pauses", async () => {
  await world.item(1);
  const [tries, logged] = [[], []];
  let isBroken = true;
  const gateway = await world.open({ logger: { ...silentLogger, warn: (_, message) => logged.push(message) } });
  gateway.events.consume("broken", async (tx, events) => {
    tries.push(performance.now());
    await store("broken")(tx, events);
    if (isBroken) await tx.execute(sql`insert into nowhere values (${"hunter2"})`);
  });
  await expect.poll(async () => (await statusOf("broken"))?.failures).toBe(3);
  expect(await idsOf("broken")).toEqual([]);
  expect(await gateway.metrics()).toMatch(/consumer_failures{kind="consumer",name="broken"} [3-9]/);
  const findings = await checkConsumers(poolOn(world.urls.mysql));
  expect(findings).toMatchObject([{ message: expect.stringMatching(/"broken" is stuck.*ER_NO_SUCH_TABLE/) }]);
  isBroken = false;
  await caughtUp("broken");
  expect(tries[3] - tries[2]).toBeGreaterThan(490);
  expect(await idsOf("broken")).toEqual(await allIds());
  expect(JSON.stringify([logged, await statusOf("broken")])).not.toContain("hunter2");
});

test("a hung callback is cut off and gets smaller batches, while locks and sales go on", async () => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  const sku = await world.item(9);
  await world.hold(sku, 0);
  const calls = [];
  const callback = async (tx, events, { signal }) => {
    calls.push({ size: events.length, signal });
    await store("hung")(tx, events);
    if (calls.length === 1) await new Promise(() => {});
  };
  gateway.events.consume("hung", callback, { timeoutMs: 500 });
  await expect.poll(() => calls.length).toBe(1);
  expect(await gateway.withLock("key", () => calls[0].signal.aborted)).toBe(false);
  expect(await gateway.reserve(order(sku, 1))).toMatchObject({ ok: true });
  await caughtUp("hung");
  expect(calls[0].signal.aborted).toBe(true);
  expect(calls[1].size).toBe(Math.ceil(calls[0].size / 2));
  expect(await idsOf("hung")).toEqual(await allIds());
  expect((await statusOf("hung")).lastFailure.message).toContain("timeoutMs");
});

test("close() lets the batch under way commit, and refuses new consumers", async () => {
  await world.item(1);
  const gateway = await world.open();
  let closed = null;
  gateway.events.consume("closing", (tx, events) => {
    closed = gateway.close();
    return store("closing")(tx, events);
  });
  await expect.poll(() => closed !== null).toBe(true);
  await closed;
  expect(await idsOf("closing")).toEqual(await allIds());
  expect(() => gateway.events.consume("more", () => {})).toThrow("closed");
});

test("a consumer that nobody runs shows as stalled, and one that is removed stops", async () => {
  const logged = [];
  const gateway = await world.open({ logger: { ...silentLogger, warn: (_, message) => logged.push(message) } });
  const reader = gateway.events.consume("old", () => {});
  await caughtUp("old");
  await reader.stop();
  await world.item(1);
  await world.sql("update sg_event_batches set at = at - interval 2 hour");
  expect((await statusOf("old")).stalledMs).toBeLessThan(60_000);
  await world.sql("update sg_consumers set moved_at = moved_at - interval 1 hour where name = 'old'");
  for (const _numbered of [false, true]) {
    const { behind, lagMs, stalledMs } = await statusOf("old");
    expect([behind, ...[lagMs, stalledMs].map((ms) => Math.round(ms / 3_600_000))]).toEqual([1, 2, 1]);
    await gateway.events.list({ limit: 1000 });
  }
  const findings = await checkConsumers(poolOn(world.urls.mysql));
  expect(findings).toMatchObject([{ remedy: expect.stringContaining("consumers remove") }]);

  gateway.events.consume("old", () => {});
  await caughtUp("old");
  expect(await gateway.consumers.remove("old", "webhook")).toEqual({ removed: false });
  expect(await gateway.consumers.remove("old")).toEqual({ removed: true });
  await expect.poll(() => logged).toEqual([expect.stringContaining("removed")]);
  expect(await statusOf("old")).toBeUndefined();
});

test("while every COMMIT fails, a consumer that is ahead of the numbering pauses, and a lookup gives up", async () => {
  const logged = [];
  const logger = { ...silentLogger, warn: (_, message) => logged.push(message) };
  const { proxy, gateway } = await world.openBehindProxy("mysql", { logger, redis: null });
  await world.item(1);
  await world.sql("insert into sg_consumers (kind, name, position, moved_at, failures) values (?)", [
    ["consumer", "ahead", (await allIds()).length, new Date(), 0],
  ]);
  const commits = [];
  proxy.rewrite((text) => text.replace(/\bcommit\b/, () => commits.push(performance.now()) && "kommit"));
  const reader = gateway.events.consume("ahead", () => {});
  await expect.poll(() => commits.length).toBeGreaterThan(1);
  await reader.stop();
  expect(commits[1] - commits[0]).toBeGreaterThan(490);
  expect(logged).toEqual([expect.stringContaining("waits for MySQL")]);
  await expect(gateway.reservations.find("anything")).rejects.toMatchObject({ name: "StockgateError" });
});

test.each([
  ["name", ["", () => {}]],
  ["callback", ["a", null]],
  ["from", ["a", () => {}, { from: "then" }]],
])("a bad %s is refused at once", (field, args) => {
  expect(() => world.gateway.events.consume(...args)).toThrow(
    expect.objectContaining({ code: "invalid_request", field }),
  );
});
