import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { int, mysqlTable } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { expect, onTestFinished, test, vi } from "vitest";
import { updateVersioned } from "../../../src/index.js";
import { MAX_NAMES, Meter } from "../../../src/platform/metrics/meter.js";
import { statsOf } from "../../../src/platform/metrics/stats.js";
import { order, times, together, useWorld } from "../../support/world.js";

const world = useWorld();

/** The sum of the series that have these labels, or undefined if there is none. */
async function read(gateway, metric, labels = {}) {
  const values = (await gateway.metrics())
    .split("\n")
    .filter((line) => new RegExp(`^stockgate_${metric}[{ ]`).test(line))
    .filter((line) => Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)))
    .map((line) => Number(line.split(" ").at(-1)));
  return values.length === 0 ? undefined : values.reduce((sum, value) => sum + value);
}

const codesOf = (gateway) =>
  Object.fromEntries(gateway.stats().outcomes.map(({ call, code, count }) => [`${call} ${code}`, count]));
const subjectOf = (stats, name) => stats.subjects.find((subject) => subject.name === name);

test("each answer is counted once, by its gateway, under its category and code, and no sku, user or key shows", async () => {
  const [gateway, idle] = [await world.open(), await world.open()];
  const sku = await world.item(21, { category: "shoes", shards: 1 });
  const first = order(sku, "secret-user");
  const { reservation } = await gateway.reserve(first);
  await gateway.reserve(first);
  await drizzle(world.pool).transaction((tx) => gateway.reserve(order(sku, 1), { tx }));
  await together(25, (user) => gateway.reserve(order(sku, user)));
  await gateway.confirm(reservation.id);
  await gateway.release("secret-id");
  await gateway.reserve(order("secret-sku", 1));
  await gateway.withLock("secret-key", () => {});

  expect(codesOf(gateway)).toEqual({
    "reserve ok": 21,
    "reserve replayed": 1,
    "reserve sold_out": 6,
    "reserve unknown_item": 1,
    "confirm ok": 1,
    "release unknown_reservation": 1,
    "withLock committed": 1,
  });
  expect(await read(gateway, "calls_total", { name: "shoes", call: "reserve", code: "ok" })).toBe(21);
  expect(await read(gateway, "reserve_seconds_bucket", { name: "shoes", le: "+Inf" })).toBe(28);
  const rounds = await read(gateway, "round_size_count");
  expect(await read(gateway, "round_size_sum")).toBeGreaterThan(rounds);
  expect(await read(gateway, "lock_hold_seconds_count", { kind: "item" })).toBe(rounds);
  expect(await gateway.metrics()).not.toMatch(new RegExp(`secret|${sku}`));
  expect(await read(idle, "calls_total")).toBeUndefined();
});

test("a locked row shows as queue depth, slow waits and timeouts, and not as a long hold", async () => {
  const gateway = await world.open({ maxWaiting: 3 });
  const sku = await world.item(5, { category: "stuck" });
  const unlock = await world.lockRows(sku);
  const answers = together(4, (user) => gateway.reserve(order(sku, user, { waitMs: 300 })));
  expect(gateway.stats().queues.purchases).toBe(3);
  await answers;
  await unlock();
  expect(await read(gateway, "queue_depth")).toBe(0);
  expect(await read(gateway, "lock_timeouts_total")).toBe(4);
  expect(subjectOf(gateway.stats(), "stuck").health).toMatchObject({
    timeouts: { value: 1, ok: false },
    slowWaits: { ok: false },
    meanHoldMs: { value: null, ok: null },
  });
});

test("a round's refusal at a gate, and its loss of one, are counted", async () => {
  const gateway = await world.open();
  const sku = await world.item(5, { category: "gated", shards: 1 });
  const gate = await world.gateKey(sku);
  await world.redis.set(gate, "another process", "PX", 10_000);
  await gateway.reserve(order(sku, 1, { waitMs: 0 }));
  await expect.poll(() => read(gateway, "gate_refusals_total", { name: "gated" })).toBe(1);
  await world.redis.del(gate);

  // The round is held up at its insert, between taking the gate and checking it.
  const blocker = await world.pool.getConnection();
  onTestFinished(() => blocker.destroy());
  await blocker.query("lock tables sg_event_batches write");
  const answer = gateway.reserve(order(sku, 1));
  await expect.poll(() => world.redis.del(gate)).toBe(1);
  await blocker.query("unlock tables");
  expect(await answer).toMatchObject({ ok: true });
  expect(await read(gateway, "gate_losses_total", { name: "gated" })).toBe(1);
});

test("counter repairs, borrows and rebalances are counted", async () => {
  const gateway = await world.open();
  const sku = await world.item(40, { category: "moving", shards: 4 });
  const count = (metric) => read(gateway, metric, { name: "moving" });
  await gateway.reserve(order(sku, 0));
  expect([await count("redis_repairs_total"), await count("borrows_total")]).toEqual([1, 0]);
  await gateway.reserve(order(sku, 0, { quantity: 12 }));
  expect([await count("redis_repairs_total"), await count("borrows_total")]).toEqual([1, 1]);
  await together(2, () => gateway.items.rebalance(sku));
  expect(await count("rebalances_total")).toBe(1);
  await gateway.reserve(order(sku, 1, { quantity: 27 }));
  await world.redis.set(await world.counterKey(sku), 1000);
  expect(await gateway.reserve(order(sku, 1))).toMatchObject({ code: "sold_out" });
  expect(await count("redis_repairs_total")).toBe(2);
});

test("an overdue hold shows while nobody runs the jobs, and as expiry lag once somebody does", async () => {
  expect(await read(world.gateway, "oldest_overdue_hold_seconds")).toBe(0);
  await world.lapse(await world.hold(await world.item(1, { category: "late" }), 1));
  const overdue = await read(world.gateway, "oldest_overdue_hold_seconds");
  expect(overdue).toSatisfy((seconds) => seconds >= 1 && seconds < 60);
  const sweeper = await world.open({ jobs: true, redis: null });
  await expect.poll(() => read(sweeper, "expiry_lag_seconds_count", { name: "late" })).toBe(1);
  expect(await read(sweeper, "expiry_lag_seconds_sum")).toSatisfy((seconds) => seconds >= overdue && seconds < 60);
  expect(await read(sweeper, "oldest_overdue_hold_seconds")).toBe(0);
  expect(await read(sweeper, "redis_breaker_open")).toBeUndefined();
});

test("the breaker's state follows Redis, and a scrape outlives MySQL", async () => {
  const redis = await world.openBehindProxy("redis");
  const sku = await world.item(5);
  expect(await read(redis.gateway, "redis_breaker_open")).toBe(0);
  redis.proxy.become("refusing");
  await redis.gateway.reserve(order(sku, 1));
  expect(redis.gateway.stats().breaker).toEqual({ open: true, trips: 1 });
  expect(await read(redis.gateway, "redis_breaker_open")).toBe(1);
  expect(await read(redis.gateway, "redis_repairs_total")).toBe(0);

  const mysql = await world.openBehindProxy("mysql");
  const id = await world.hold(sku, 1);
  expect(await read(mysql.gateway, "mysql_up")).toBe(1);
  mysql.proxy.become("refusing");
  expect(await read(mysql.gateway, "mysql_up")).toBe(0);
  await Promise.allSettled([mysql.gateway.reserve(order(sku, 1)), mysql.gateway.confirm(id)]);
  await expect.poll(() => codesOf(mysql.gateway)).toEqual({ "reserve unavailable": 1, "confirm unavailable": 1 });
});

test("a lock's holds, timeouts, refusals, version conflicts and deadlocks are counted under its name", async () => {
  const [gateway, rival] = [await world.open(), await world.open()];
  const wallets = mysqlTable("wallets", { id: int("id").primaryKey(), version: int("version") });
  await world.sql("create table wallets (id int primary key, version int)");
  await world.sql("insert into wallets values (1, 5), (2, 5)");
  const name = "wallet";
  await gateway.withLock(
    "a",
    async () => {
      expect(await read(gateway, "queue_depth", { queue: "locks" })).toBe(1);
      await Promise.allSettled([rival.withLock("a", () => {}, { name, waitMs: 80 })]);
    },
    { name },
  );
  expect(await read(gateway, "lock_hold_seconds_sum", { name })).toBeGreaterThan(0.05);
  expect(await read(rival, "lock_wait_seconds_bucket", { name, le: 0.05 })).toBe(0);
  for (const metric of ["lock_timeouts_total", "gate_refusals_total"])
    expect(await read(rival, metric, { name })).toBe(1);

  await gateway
    .withLock("a", (tx) => updateVersioned(tx, wallets, { id: 1, version: 4 }, {}), { name })
    .catch(() => {});
  expect(await read(gateway, "version_conflicts_total", { name })).toBe(1);

  let holding = 0;
  const cross = (id) => async (tx) => {
    await tx.execute(sql`select 1 from wallets where id = ${id} for update`);
    for (holding += 1; holding < 2; ) await sleep(1);
    await tx.execute(sql`select 1 from wallets where id = ${3 - id} for update`);
  };
  await Promise.allSettled([1, 2].map((id) => gateway.withLock(`own-${id}`, cross(id), { name })));
  expect(await read(gateway, "deadlocks_total", { name })).toBe(1);
});

test("a lock in observe is ready for probe from its thousandth attempt", async () => {
  const gateway = await world.open({ locks: { modes: { coupon: "observe" }, poolSize: 4 } });
  const attempt = () => gateway.withLock("key", () => {}, { name: "coupon", waitMs: 30_000 });
  await together(999, attempt);
  expect(await read(gateway, "lock_next_stage", { verdict: "too_few_attempts" })).toBe(1);
  await attempt();
  expect(subjectOf(gateway.stats(), "coupon").nextStage).toMatchObject({
    mode: "probe",
    verdict: "ready",
    attempts: 1000,
  });
  expect(await read(gateway, "lock_next_stage", { name: "coupon", verdict: "ready" })).toBe(1);
  expect(await read(gateway, "lock_next_stage")).toBe(1);
});

test("any number of categories and lock names make a bounded number of series, and lose no count", async () => {
  const gateway = await world.open();
  const skus = await together(MAX_NAMES + 10, (index) => world.item(1, { category: `category-${index}` }));
  await Promise.all(skus.map((sku) => gateway.reserve(order(sku, 1))));
  await Promise.all(
    skus.map((name) => gateway.withLock(name, () => {}, { name, mode: "probe", gate: false }).catch(() => {})),
  );
  expect(gateway.stats().subjects).toHaveLength(2 * (MAX_NAMES + 1));
  expect(await read(gateway, "calls_total")).toBe(2 * skus.length);
  expect(await read(gateway, "calls_total", { kind: "lock", name: "(other)" })).toBe(10);
  expect(await read(gateway, "lock_next_stage", { name: "(other)" })).toBeUndefined();
});

function meterWith(mode, odd, oddCount) {
  const meter = new Meter(() => ({ queues: {}, breaker: null }));
  const usual = { name: "lock", call: "withLock", mode, outcome: "committed", waitMs: 50, holdMs: 49, gate: "held" };
  for (const record of times(20_000, (index) => (index < oddCount ? { ...usual, ...odd } : usual)))
    meter.onLock(record);
  return meter;
}

test.each([
  ["timeouts", { outcome: "busy" }, 10, "not_ready"],
  ["versionConflicts", { outcome: "version_conflict" }, 2, "ready"],
  ["meanHoldMs", { holdMs: 10_049 }, 2, "not_ready"],
  ["slowWaits", { waitMs: 50.1 }, 20, "ready"],
])("the %s line is crossed exactly at its limit", (line, odd, atLimit, verdictInObserve) => {
  const stageOf = (mode, oddCount) => subjectOf(statsOf(meterWith(mode, odd, oddCount)), "lock").nextStage;
  expect(stageOf("probe", atLimit - 1)).toMatchObject({ mode: "enforce", verdict: "ready", crossed: [] });
  expect(stageOf("probe", atLimit)).toMatchObject({ verdict: "not_ready", crossed: [line] });
  expect(stageOf("observe", atLimit).verdict).toBe(verdictInObserve);
  expect(stageOf("enforce", atLimit)).toBeNull();
});

test("health forgets what is over five minutes old, and the verdict on a stage does not", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  const meter = meterWith("probe", { outcome: "busy" }, 100);
  vi.advanceTimersByTime(200_000);
  meter.onLock({ name: "lock", call: "withLock", mode: "probe", outcome: "committed", waitMs: 1, holdMs: 1 });
  expect(subjectOf(statsOf(meter), "lock")).toMatchObject({ recentCalls: 20_001, health: { timeouts: { ok: false } } });
  vi.advanceTimersByTime(101_000);
  expect(subjectOf(statsOf(meter), "lock")).toMatchObject({
    recentCalls: 1,
    health: { timeouts: { ok: true } },
    nextStage: { verdict: "not_ready" },
  });
});
