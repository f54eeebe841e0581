import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { buildRef } from "../support/build-ref.js";
import { startRush, untilOwned } from "../support/fleet.js";
import { envOf, ROOT, start } from "../support/processes.js";
import { emptyDatabase, order, silentLogger, together } from "../support/world.js";

const RELEASE = "6360f10";
const STATUSES = ["held", "confirmed", "released", "expired", "refund_due", "refunded"];
const current = ROOT;
let released = "";

beforeAll(async () => {
  released = await buildRef(RELEASE);
});

const startProgram = (name, build, { urls }, ...args) =>
  start(process.execPath, [join(import.meta.dirname, name), build, ...args], envOf(urls));

async function outputOf({ ended }) {
  const { code, stdout, stderr } = await ended;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

const answerOf = async (program) => JSON.parse((await outputOf(program)).trim().split("\n").at(-1));
const runShop = (build, database) => answerOf(startProgram("shop.js", build, database));
const call = (build, database, calls) => answerOf(startProgram("calls.js", build, database, JSON.stringify(calls)));

async function cli(build, { urls }, ...args) {
  const command = start(process.execPath, [join(build, "dist/cli/main.js"), ...args, "--json"], envOf(urls));
  return JSON.parse(await outputOf(command));
}

/** Takes out what differs between any two runs: ids, the clock's times, cursors and the shard that a buyer drew on. */
function comparable(answers) {
  const ids = [];
  const numberOf = (id) => (ids.includes(id) ? ids.indexOf(id) : ids.push(id) - 1);
  const text = JSON.stringify(answers, (field, value) => {
    if (field === "shardStock") return { shards: value.length, units: value.reduce((sum, units) => sum + units) };
    if (/^(at|createdAt|updatedAt|confirmedAt|expiresAt)$/.test(field)) return value?.replace(/\d/g, "0") ?? value;
    if (/^(id|next)$/.test(field) && typeof value === "string" && /^\d+$/.test(value)) return "a cursor";
    // Words for people may improve.
    return field === "message" ? typeof value : value;
  });
  return JSON.parse(text.replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, (id) => `id ${numberOf(id)}`));
}

test("a program written against the release sees the same on both builds", async () => {
  const before = await runShop(released, await emptyDatabase());
  expect(new Set(before.reservations.reservations.map(({ status }) => status))).toEqual(new Set(STATUSES));
  const failed = Object.keys(before).filter((label) => "own" in before[label]);
  expect(failed).toEqual(["reserve careless", "lock a missing row"]);
  expect(comparable(await runShop(current, await emptyDatabase()))).toMatchObject(comparable(before));
});

describe("a database that the release filled", () => {
  async function filled() {
    const database = await emptyDatabase();
    return { database, seen: await runShop(released, database) };
  }

  test("reads the same after migrate, through either build", async () => {
    const { database, seen } = await filled();
    const skus = seen.items.items.map(({ sku }) => sku);
    const filters = [
      {},
      ...STATUSES.map((status) => ({ status })),
      ...["pay-first", "pay-second", "pay-late", "pay-at-once"].map((paymentId) => ({ paymentId })),
      { sku: "venue" },
      { userId: 42 },
      { idempotencyKey: "key-held" },
    ];
    const reads = [
      ...filters.map((filter) => ["reservations.list", filter]),
      ...seen.reservations.reservations.map(({ id }) => ["reservations.get", id]),
      ...skus.map((sku) => ["items.get", sku]),
      ...skus.map((sku) => ["items.audit", sku]),
      ["items.list"],
      ["events.list"],
    ];
    const readAll = async (build) => ({
      library: await call(build, database, reads),
      items: await cli(build, database, "items", "list"),
      reservations: await cli(build, database, "reservations", "list"),
    });
    const before = await readAll(released);
    for (const page of before.library.slice(0, filters.length)) expect(page.reservations).not.toEqual([]);

    await cli(current, database, "migrate");
    expect(await readAll(current)).toMatchObject(before);
    expect(await call(released, database, reads)).toEqual(before.library);
  });

  test("replays its keys, keeps its limits, and lets its holds go on", async () => {
    const { database, seen } = await filled();
    await cli(current, database, "migrate");
    const idOf = (user) => seen[`reserve ${user}`].reservation.id;
    const stored = (user) => seen.reservations.reservations.find(({ id }) => id === idOf(user));
    const replayOf = (user) => ({ ok: true, replayed: true, reservation: stored(user) });
    const line = (sku, quantity = 1) => ({ sku, quantity });
    const reserve = (userId, lines, more?) => ["reserve", { userId, idempotencyKey: `key-${userId}`, lines, ...more }];
    const floor = seen.items.items.find(({ sku }) => sku === "floor");
    const sale = { ok: true, replayed: false, reservation: { status: "confirmed" } };
    const steps = [
      [reserve("held", [line("balcony"), line("floor", 2)]), replayOf("held")],
      [reserve(42, [line("茶壶")], { confirm: true, paymentId: "pay-at-once" }), replayOf(42)],
      [reserve("held", [line("floor")]), { code: "key_reused" }],
      [reserve("released", [line("balcony")]), { code: "invalid_state" }],
      [["confirm", idOf("paid"), { paymentId: "pay-first" }], replayOf("paid")],
      [["confirm", idOf("paid"), { paymentId: "pay-second" }], { code: "already_paid" }],
      [["refund", idOf("paid"), { idempotencyKey: "part", lines: [line("floor")] }], replayOf("paid")],
      [["refund", idOf("paid"), { idempotencyKey: "part", all: true }], { code: "key_reused" }],
      [["refund", idOf("refunded"), { idempotencyKey: "all", all: true, restock: false }], replayOf("refunded")],
      [["items.adjust", "floor", { idempotencyKey: "delivery", delta: 5 }], { replayed: true, item: floor }],
      [["items.adjust", "floor", { idempotencyKey: "delivery", delta: 6 }], { code: "key_reused" }],
      [["once", "notice"], { replayed: true, value: { receipt: "№ 7", lines: [1, null] } }],
      [["once", "silent notice"], { replayed: true }],
      [reserve("held", [line("floor", 2)], { idempotencyKey: "more" }), { code: "limit_reached", used: 3 }],
      [["events.list", { after: seen.events.next }], { events: [] }],
      [["confirm", idOf("held")], sale],
      [["confirm", idOf("expired")], sale],
      [["items.get", "venue"], { available: 192, held: 1, sold: 7 }],
      [["items.audit", "venue"], { ok: true, problems: [] }],
    ];
    const calls = steps.map(([step]) => step);
    expect(await call(current, database, calls)).toMatchObject(steps.map(([, answer]) => answer));
  });

  test("goes on from its cursors", async () => {
    const { database, seen } = await filled();
    const lists = [
      ["events", {}],
      ["items", {}],
      ["reservations", {}],
      ["reservations", { status: "held" }],
      ["reservations", { sku: "venue" }],
    ];
    const pages = (build, more) =>
      call(
        build,
        database,
        lists.map(([kind, filter], index) => [`${kind}.list`, { ...filter, ...more(index) }]),
      );
    const whole = await pages(released, () => ({}));
    const first = await pages(released, () => ({ limit: 1 }));
    expect(first.map(({ next }) => next)).toEqual(lists.map(() => expect.any(String)));

    await cli(current, database, "migrate");
    const rest = await pages(current, (index) => ({ after: first[index].next }));
    expect(rest).toMatchObject(lists.map(([kind], index) => ({ [kind]: whole[index][kind].slice(1) })));
    const [, feed] = await call(current, database, [
      ["items.create", { sku: "new", stock: 1 }],
      ["events.list", { after: seen.events.next }],
    ]);
    expect(feed.events).toMatchObject([{ type: "item.created", sku: "new" }]);
  });
});

// 60 users ask each process for one unit. 50 units run out, and of 100 the limit leaves 40.
test.each([
  { stock: 50, redis: "redis" },
  { stock: 50, redis: "no-redis" },
  { stock: 100, redis: "redis" },
  { stock: 100, redis: "no-redis" },
])("an old and a new process sell $stock units side by side, exactly ($redis)", async ({ stock, redis }) => {
  const database = await emptyDatabase();
  await cli(released, database, "migrate");
  await call(released, database, [["items.create", { sku: "drop", stock, shards: 2, perUserLimit: 1 }]]);
  await database.sql("create table counter (id int primary key, value int) select 1 as id, 0 as value");
  // The old process runs through the upgrade.
  const old = startProgram("racer.js", released, database, "old", redis);
  await old.waitFor(/ready/);
  await cli(current, database, "migrate");
  const racers = [old, startProgram("racer.js", current, database, "new", redis)];
  await racers[1].waitFor(/ready/);

  // The stock stays locked until both have begun to buy.
  const barrier = await database.pool.getConnection();
  onTestFinished(() => barrier.destroy());
  await barrier.query("begin");
  await barrier.query("select 1 from sg_shards for update");
  for (const racer of racers) racer.child.stdin.end();
  for (const racer of racers) await racer.waitFor(/buying/);
  const waiting = `select distinct engine_transaction_id from performance_schema.data_locks
    where object_schema = database() and lock_status = 'WAITING'`;
  await expect.poll(async () => (await database.sql(waiting)).length).toBeGreaterThanOrEqual(2);
  await barrier.query("rollback");

  const answers = await Promise.all(racers.map(answerOf));
  for (const results of answers) expect(results.filter(({ ok }) => ok)).not.toEqual([]);
  const won = answers.flat().flatMap(({ ok, reservation }) => (ok ? [reservation] : []));
  const units = Math.min(stock, 60);
  expect([won.length, new Set(won.map(({ userId }) => userId)).size]).toEqual([units, units]);
  const refusals = stock < 60 ? ["sold_out", "limit_reached"] : ["limit_reached"];
  expect(answers.flat().filter(({ ok, code }) => !ok && !refusals.includes(code))).toEqual([]);
  expect(await database.sql("select value from counter")).toEqual([{ value: 60 }]);

  const sold = won.filter(({ status }) => status === "confirmed").length;
  for (const build of [released, current]) {
    const [item, audit, { events }] = await call(build, database, [
      ["items.get", "drop"],
      ["items.audit", "drop"],
      ["events.list", { limit: 1000 }],
    ]);
    expect(item).toMatchObject({ available: stock - units, held: units - sold, sold });
    expect(audit).toMatchObject({ ok: true, problems: [] });
    expect(new Set(events.flatMap(({ reservationId }) => reservationId ?? []))).toEqual(
      new Set(won.map(({ id }) => id)),
    );
  }
});

test("a released gateway sells beside an owner, whose gates it does not share", async () => {
  const { urls } = await emptyDatabase();
  await migrate(urls);
  const options = { ...urls, jobs: false, logger: silentLogger };
  const old = await (await import(join(released, "dist/index.js"))).createGateway(options);
  const gateways = await together(2, () => createGateway(options));
  onTestFinished(() => Promise.all([old, ...gateways].map((gateway) => gateway.close())));
  await old.items.create({ sku: "hot", stock: 1_000_000 });
  const rush = startRush(gateways, "hot");
  await untilOwned(gateways, "hot");
  for (let user = 0; user < 20; user++) {
    expect(await old.reserve(order("hot", user, { waitMs: 3000 }))).toMatchObject({ ok: true });
  }
  await untilOwned(gateways, "hot");
  const { length } = await rush.stop();
  expect(await old.items.get("hot")).toMatchObject({ held: length + 20 });
  expect(await old.items.audit("hot")).toMatchObject({ ok: true });
});

test("a released gateway cannot sell an item that has units, or give its units back", async () => {
  const database = await emptyDatabase();
  await migrate(database.urls);
  const [, held] = await call(current, database, [
    ["items.create", { sku: "seats", units: [{ id: "a" }, { id: "b" }] }],
    ["reserve", order("seats", 1)],
  ]);
  const old = await (await import(join(released, "dist/index.js"))).createGateway({ ...database.urls, jobs: false });
  onTestFinished(() => old.close());
  for (const attempt of [() => old.reserve(order("seats", 2)), () => old.release(held.reservation.id)]) {
    await expect(attempt()).rejects.toMatchObject({ code: "internal" });
  }
  const books = await call(current, database, [
    ["items.get", "seats"],
    ["items.audit", "seats"],
  ]);
  expect(books).toMatchObject([{ held: 1, available: 1 }, { ok: true }]);
});

test("a commit that is missing is named, with the way to get it", async () => {
  await expect(buildRef("0000000")).rejects.toThrow(/Cannot build 0000000.*git fetch --unshallow/);
});
