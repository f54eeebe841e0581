import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { buildRef } from "../support/build-ref.js";
import { envOf, ROOT, start } from "../support/processes.js";
import { emptyDatabase, order, silentLogger } from "../support/world.js";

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

  test("reads the same after migrate", async () => {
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

test.each([RELEASE, "7c563ca"])("a process of %s that runs through the upgrade moves no more stock", async (ref) => {
  const [build, database] = [await buildRef(ref), await emptyDatabase()];
  await cli(build, database, "migrate");
  const { createGateway } = await import(join(build, "dist/index.js"));
  const old = await createGateway({ ...database.urls, jobs: false, logger: silentLogger });
  onTestFinished(() => old.close());
  await old.items.create({ sku: "drop", stock: 10, shards: 2 });
  const { reservation: held } = await old.reserve(order("drop", "holder"));
  const { reservation: paid } = await old.reserve(order("drop", "payer", { confirm: true }));

  await cli(current, database, "migrate");
  const readBooks = () =>
    call(current, database, [["items.get", "drop"], ["items.audit", "drop"], ["reservations.list"], ["events.list"]]);
  const before = await readBooks();
  expect(before.slice(0, 2)).toMatchObject([{ available: 8, held: 1, sold: 1 }, { ok: true }]);
  for (const attempt of [
    () => old.reserve(order("drop", "late")),
    () => old.confirm(held.id),
    () => old.release(held.id),
    () => old.refund(paid.id, { idempotencyKey: "back", all: true }),
    () => old.items.adjust("drop", { idempotencyKey: "more", delta: 5 }),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "internal" });
  }
  expect(await readBooks()).toEqual(before);
});

test("a program that buys and locks runs twice at once on a database of the release, and sells exactly", async () => {
  const database = await emptyDatabase();
  await cli(released, database, "migrate");
  await call(released, database, [["items.create", { sku: "drop", stock: 50, shards: 2, perUserLimit: 1 }]]);
  await database.sql("create table counter (id int primary key, value int) select 1 as id, 0 as value");
  await cli(current, database, "migrate");
  const racers = ["old", "new"].map((name) => startProgram("racer.js", current, database, name, "redis"));
  for (const racer of racers) await racer.waitFor(/ready/);
  for (const racer of racers) racer.child.stdin.end();

  const won = (await Promise.all(racers.map(answerOf))).flat().filter(({ ok }) => ok);
  expect([won.length, new Set(won.map(({ reservation }) => reservation.userId)).size]).toEqual([50, 50]);
  expect(await database.sql("select value from counter")).toEqual([{ value: 60 }]);
  expect(await call(current, database, [["items.audit", "drop"]])).toEqual([{ ok: true, problems: [] }]);
});

test("a commit that is missing is named, with the way to get it", async () => {
  await expect(buildRef("0000000")).rejects.toThrow(/Cannot build 0000000.*git fetch --unshallow/);
});
