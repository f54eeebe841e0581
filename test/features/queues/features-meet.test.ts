import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();
const one = (sku) => [{ sku, quantity: 1 }];

async function queueOver(skus, settings) {
  const { queues, items } = await world.open({ jobs: true });
  const name = randomUUID();
  expect(await queues.create({ name, skus, ...settings })).toMatchObject({ ok: true });
  return {
    name,
    queues,
    items,
    join: (userId, lines?) => queues.join(name, { userId, lines }),
    reaches: (userId, entry) => expect.poll(() => queues.entry(name, userId)).toMatchObject(entry),
    events: async (type) => (await world.events()).filter((event) => event.type === type && event.data.queue === name),
  };
}

test.each([
  ["its only item is cancelled", 1, 1500],
  ["one of its items is cancelled as it ends", 2, 3],
])("each entry of a list lapses once when %s", async (_, itemCount, entryCount) => {
  const skus = await together(itemCount, () => world.item(0));
  const { queues, items } = world.gateway;
  const name = randomUUID();
  await queues.create({ name, skus, grants: "hold" });
  await together(entryCount, (userId) => queues.join(name, { userId, lines: one(skus[0]) }));
  if (itemCount > 1) await world.sql("update sg_queues set ends_at = utc_timestamp(3) where name = ?", [name]);
  await items.cancel(skus[0]);

  await expect.poll(async () => (await queues.get(name)).counts).toMatchObject({ waiting: 0, lapsed: entryCount });
  const lapses = (await world.events()).filter(({ type, data }) => type === "entry.lapsed" && data.queue === name);
  expect(lapses).toHaveLength(entryCount);
  expect(await queues.audit(name)).toEqual({ ok: true, problems: [] });
});

test("leaving releases the granted hold, and no cart that has been amended to other items", async () => {
  const [sku, other] = [await world.item(2), await world.item(1)];
  const { name, queues, join, reaches } = await queueOver([sku], { grants: "hold" });
  const holdOf = async (userId) => {
    await join(userId, one(sku));
    await reaches(userId, { state: "granted" });
    return (await queues.entry(name, userId)).reservationId;
  };
  const [amended, kept] = [await holdOf("ana"), await holdOf("bo")];
  await world.gateway.amend(amended, { idempotencyKey: "other", lines: one(other) });

  expect(await queues.leave(name, "ana")).toMatchObject({ entry: { state: "left" }, replayed: true });
  expect(await queues.leave(name, "bo")).toMatchObject({ entry: { state: "left" }, replayed: false });
  expect([await world.statusOf(amended), await world.statusOf(kept)]).toEqual(["held", "released"]);
});

test("lines that together pass their pool's limit are refused", async () => {
  const pool = await world.item(9, { perUserLimit: 1 });
  const sizes = await together(2, () => world.item(1, { pools: [pool] }));
  const { join } = await queueOver(sizes, { grants: "hold", drawAt: "2999-01-01T00:00:00Z" });
  expect(await join("ana", sizes.flatMap(one))).toMatchObject({ code: "limit_reached", sku: pool, limit: 1 });
});

test("joining again with other lines changes them and keeps the place", async () => {
  const [forty, fortyOne] = await together(2, () => world.item(0));
  const { name, queues, items, join, reaches, events } = await queueOver([forty, fortyOne], { grants: "hold" });
  await join("ana", one(forty));
  await join("bo", one(fortyOne));
  const changed = { entry: { position: 1, lines: one(fortyOne) } };
  expect(await join("ana", one(fortyOne))).toMatchObject({ ...changed, replayed: false });
  expect(await join("ana", one(fortyOne))).toMatchObject({ ...changed, replayed: true });
  expect(await events("entry.changed")).toMatchObject([{ data: { userId: "ana", wanted: one(fortyOne) } }]);

  await items.adjust(fortyOne, { idempotencyKey: "more", delta: 1 });
  await reaches("ana", { state: "granted", lines: one(fortyOne) });
  expect(await join("ana", one(fortyOne))).toMatchObject({ replayed: true });
  expect(await join("ana", one(forty))).toMatchObject({ code: "invalid_state" });
  expect(await queues.audit(name)).toEqual({ ok: true, problems: [] });
});

test.each([
  [
    "is paused",
    (items, sku) => items.update(sku, { paused: true }),
    (items, sku) => items.update(sku, { paused: false }),
  ],
  [
    "runs out",
    (items, sku) => items.setStock(sku, { idempotencyKey: "none", stock: 0 }),
    (items, sku) => items.setStock(sku, { idempotencyKey: "one", stock: 1 }),
  ],
])("a turn that ends while the item %s keeps its place", async (_, stop, resume) => {
  const sku = await world.item(1);
  const room = await queueOver([sku], { grants: "turn", grantMs: 60_000, absentAfterMs: 0 });
  await room.join("ana");
  await room.join("bo");
  await room.reaches("ana", { state: "granted" });
  await stop(room.items, sku);
  await endTurns(room.name);
  await room.reaches("ana", { state: "waiting", position: 1 });

  await expect.poll(() => room.events("entry.returned")).toHaveLength(1);
  await resume(room.items, sku);
  await room.reaches("ana", { state: "granted" });
  expect(await world.gateway.reserve(order(sku, "ana"))).toMatchObject({ ok: true });
  expect(await room.events("entry.lapsed")).toEqual([]);
});

test("a turn that a pause has cut short is given again, once", async () => {
  const sku = await world.item(1);
  const room = await queueOver([sku], { grants: "turn", grantMs: 1000, absentAfterMs: 0 });
  await room.join("ana");
  await room.join("bo");
  await room.reaches("ana", { state: "granted" });
  for (const paused of [true, false]) await room.items.update(sku, { paused });
  await room.reaches("ana", { state: "lapsed" });
  await room.reaches("bo", { state: "granted" });
  expect((await room.events("entry.granted")).map(({ data }) => data.userId)).toEqual(["ana", "ana", "bo"]);
});

function endTurns(name) {
  const past = "utc_timestamp(3) - interval 1 second";
  return world.sql(
    `update sg_entries set granted_until = ${past}, due_at = ${past} where queue = ? and state = 'granted'`,
    [name],
  );
}

test("a user at their limit cannot join, though a retry of a granted join is a replay", async () => {
  const pool = await world.item(9, { perUserLimit: 1 });
  const sku = await world.item(9, { pools: [pool] });
  await world.hold(sku, "ana", { confirm: true });
  const { join, reaches } = await queueOver([sku], { grants: "hold" });
  expect(await join("ana", one(sku))).toMatchObject({ code: "limit_reached", sku: pool, limit: 1, used: 1 });
  await join("bo", one(sku));
  await reaches("bo", { state: "granted" });
  expect(await join("bo", one(sku))).toMatchObject({ ok: true, replayed: true });
});
