import { expect, onTestFinished, test } from "vitest";
import { IndexJob } from "../../../src/features/feed/index-job.js";
import { INDEX_BUILDERS } from "../../../src/gateway/create-context.js";
import { systemClock } from "../../../src/gateway/system-ports.js";
import { ConnectionPool } from "../../../src/platform/mysql/connection-pool.js";
import { toDriverOptions } from "../../../src/platform/mysql/target.js";
import { together, useWorld } from "../../support/world.js";

const world = useWorld();

async function backlog() {
  const [{ events }] = await world.sql(`select (select coalesce(sum(count), 0) from sg_event_batches)
    - coalesce((select value from sg_feed_marks where name = 'indexed'), 0) as events`);
  return Number(events);
}

/** A job whose time passes only when the test says so, and by 10 ms in each step. */
async function openJob() {
  const pool = new ConnectionPool(toDriverOptions(world.urls.mysql), 1);
  onTestFinished(() => pool.close());
  const rests = [];
  let now = 0;
  const clock = {
    ...systemClock,
    now: () => now,
    setTimer(wake, ms) {
      rests.push(ms);
      return systemClock.setTimer(wake, 0);
    },
  };
  async function takeTime() {
    now += 10;
  }
  const job = new IndexJob(pool, [...INDEX_BUILDERS, takeTime], clock);
  function runAfter(ms) {
    now += ms;
    return job.run(new AbortController().signal);
  }
  await world.gateway.reservations.toPayBack();
  await runAfter(0);
  return { runAfter, rests };
}

async function sell(count) {
  const sku = await world.item(count);
  await together(count, (user) => world.hold(sku, `user ${user}`));
}

test("the jobs build the lookups though nobody has asked for one", async () => {
  const id = await world.hold(await world.item(1), "ana");
  await world.gateway.confirm(id, { paymentId: "paid" });
  expect(await backlog()).toBeGreaterThan(0);
  await world.open({ jobs: true, redis: null });
  await expect.poll(backlog, { timeout: 10_000 }).toBe(0);
  expect(await world.sql("select kind from sg_notes where kind > 3 order by kind")).toEqual(
    [4, 8, 9].map((kind) => ({ kind })),
  );
});

test("it leaves a short rush alone, and catches up without a rest once that is over", async () => {
  const { runAfter, rests } = await openJob();
  await sell(600);
  await runAfter(1000);
  expect(await backlog()).toBeGreaterThanOrEqual(600);
  await runAfter(3000);
  expect(await backlog()).toBe(0);
  expect(rests).toEqual([]);
});

test("after 30 s of a rush it works, and rests for as long", async () => {
  const { runAfter, rests } = await openJob();
  async function rushFor(seconds) {
    // A batch's count is all that shows a rush, so this stands for thousands of sales.
    await world.sql("update sg_event_batches set count = count + ? order by id desc limit 1", [seconds * 500]);
    await runAfter(seconds * 1000);
  }
  for (const seconds of [1, 29]) {
    await sell(1);
    await rushFor(seconds);
  }
  expect(await backlog()).toBeGreaterThan(15_000);
  await sell(1);
  await rushFor(2);
  expect(await backlog()).toBe(0);
  expect(new Set(rests)).toEqual(new Set([10]));
});

test("it gives way while somebody else builds the index, and takes over when they stop", async () => {
  const { runAfter } = await openJob();
  await sell(1);
  await world.gateway.reservations.toPayBack();
  await sell(1);
  await runAfter(1000);
  expect(await backlog()).toBeGreaterThan(0);
  await runAfter(1000);
  expect(await backlog()).toBe(0);
});
