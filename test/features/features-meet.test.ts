import { randomUUID } from "node:crypto";
import { drizzle } from "drizzle-orm/mysql2";
import { describe, expect, test } from "vitest";
import { booksFrom, readFeed } from "../support/books-from-events.js";
import { order, times, useWorld } from "../support/world.js";

const world = useWorld();
const key = () => ({ idempotencyKey: randomUUID() });
const one = (sku, quantity = 1) => [{ sku, quantity }];
const sell = (sku, userId, quantity = 1) => world.hold(sku, userId, { quantity, confirm: true });
const inOwnTransaction = (work) => drizzle(world.pool).transaction(work);
const lastEvent = async (id, type) => (await world.gateway.reservations.history(id)).findLast((e) => e.type === type);

async function databaseTime() {
  const [{ now }] = await world.sql(
    "select cast(utc_timestamp(3) + interval 1000 microsecond as char) as now, sleep(0.002)",
  );
  return `${now.slice(0, 23).replace(" ", "T")}Z`;
}

async function seated(units) {
  const sku = `hall-${randomUUID()}`;
  expect(await world.gateway.items.create({ sku, units })).toMatchObject({ ok: true });
  return sku;
}

test("a call refuses an argument that it does not take, and changes nothing", async () => {
  const { gateway } = world;
  const { items, queues } = gateway;
  const sku = await world.item(5);
  const id = await world.hold(sku, "ana");
  await inOwnTransaction(async (tx) => {
    for (const call of [
      () => items.adjust(sku, { ...key(), delta: 5 }, { tx }),
      () => items.setStock(sku, { ...key(), stock: 9 }, { tx }),
      () => items.create({ sku: "extra", stock: 1 }, { tx }),
      () => items.get(sku, { tx }),
      () => queues.join("none", { userId: 1 }, { tx }),
      () => queues.entry("none", 1, true),
      () => gateway.release(id, "a reason"),
      () => gateway.release(id, null, { tx }),
      () => gateway.withLock("key", () => {}, {}, { tx }),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: "invalid_request", field: "options" });
    }
  });
  expect(await Promise.all([sku, "extra"].map(items.get))).toMatchObject([{ stock: 5, held: 1 }, null]);
});

describe("archiving", () => {
  test("a refund in the caller's transaction cannot tie a sale to the next item of its sku", async () => {
    const { gateway } = world;
    const sku = await world.item(50);
    const id = await sell(sku, "ana", 50);
    const unlock = await world.holdOpen("select 1 from sg_reservations where id = uuid_to_bin(?) for update", [id]);
    const archived = gateway.items.archive(sku);
    await Promise.race([archived, world.rowWaiters(1)]);
    const refunded = inOwnTransaction((tx) => gateway.refund(id, { ...key(), lines: one(sku) }, { tx }));
    await world.rowWaiters(1);
    await unlock();
    expect(await Promise.all([archived, refunded])).toMatchObject([{ ok: true }, { ok: true }]);

    await gateway.items.create({ sku, stock: 10 });
    expect(await gateway.refund(id, { ...key(), all: true })).toMatchObject({ ok: true });
    await world.expectBooks(sku, { stock: 10, available: 10, sold: 0 });
  });

  test("an item takes no change once it is archived", async () => {
    const { items } = world.gateway;
    const sku = await world.item(1);
    await sell(sku, "ana");
    expect(await (await world.open()).items.archive(sku)).toMatchObject({ ok: true });
    const fresh = (await world.open()).items;
    const refusal = { ok: false, code: "unknown_item", sku };
    expect(await fresh.adjust(sku, { ...key(), delta: 5 })).toMatchObject(refusal);
    expect(await fresh.setStock(sku, { ...key(), stock: 5 })).toMatchObject(refusal);
    expect(await fresh.update(sku, { paused: true })).toMatchObject(refusal);
    expect(await fresh.reopen(sku)).toMatchObject(refusal);
    expect(await items.archive(sku)).toMatchObject({ ok: true });
  });
});

describe("a cancellation", () => {
  test("lasts until reopen, which restores the settings", async () => {
    const { items } = world.gateway;
    const opensAt = "2035-01-01T00:00:00.000Z";
    const sku = await world.item(5, { paused: true, opensAt });
    const { item } = await items.cancel(sku);
    expect(item).toMatchObject({ state: "closed", cancelledAt: expect.any(String) });
    for (const changes of [{ closesAt: "2036-01-01T00:00:00Z" }, { closesAt: null }]) {
      expect(await items.update(sku, changes)).toMatchObject({ item: { state: "closed", sellable: 0 } });
      expect(await world.gateway.reserve(order(sku, "ana"))).toMatchObject({
        code: "closed",
        closesAt: item.cancelledAt,
      });
    }
    const restored = { state: "paused", paused: true, opensAt, closesAt: null, cancelledAt: null };
    expect(await items.reopen(sku, { actor: "bo" })).toMatchObject({ item: restored, replayed: false });
    expect((await world.events()).at(-1)).toMatchObject({ type: "item.reopened", sku, data: { actor: "bo" } });
    expect(await items.reopen(sku)).toMatchObject({ item: restored, replayed: true });
    await items.update(sku, { paused: false, opensAt: null });
    await world.hold(sku, "ana");
  });

  test("owes only the units that it has refunded, and names the item", async () => {
    const { gateway } = world;
    const [a, b, c] = [await world.item(9), await world.item(9), await world.item(9)];
    const id = await world.hold(a, "ana", {
      lines: [...one(a, 4), ...one(b, 3), ...one(c, 2)],
      confirm: true,
      paymentId: "p",
    });
    await gateway.refund(id, { ...key(), lines: one(a) });
    const owed = async () => (await gateway.reservations.toPayBack()).payments.filter((p) => p.reservation.id === id);

    await gateway.items.cancel(a);
    const lines = [{ sku: a, quantity: 3, cancelled: a }];
    expect(await owed()).toEqual([expect.objectContaining({ cause: "cancelled", lines })]);
    await gateway.items.cancel(c);
    lines.push({ sku: c, quantity: 2, cancelled: c });
    expect(await owed()).toEqual([expect.objectContaining({ cause: "cancelled", lines })]);
    await gateway.reservations.settle(id);
    expect((await lastEvent(id, "reservation.paid_back")).data).toMatchObject({ cause: "cancelled", lines });
    expect(await owed()).toEqual([]);
  });
});

describe("a shortfall", () => {
  async function shortByTwo(settings = {}) {
    const sku = await world.item(3, settings);
    const [sale, hold] = [await sell(sku, 1), await world.hold(sku, 2, { quantity: 2 })];
    const counted = await world.gateway.items.setStock(sku, { ...key(), stock: 1 });
    expect(counted).toMatchObject({ short: 2, item: { stock: 3, short: 2 } });
    return { sku, sale, hold };
  }

  const paidOff = { stock: 1, available: 0, short: 0 };
  test.each([
    ["a release", ({ hold }) => world.gateway.release(hold), paidOff],
    ["an expiry", ({ hold }) => world.expire(hold), paidOff],
    [
      "a release in the caller's transaction",
      ({ hold }) => inOwnTransaction((tx) => world.gateway.release(hold, { tx })),
      paidOff,
    ],
    [
      "a smaller cart",
      ({ hold, sku }) => world.gateway.amend(hold, { ...key(), lines: one(sku) }),
      { stock: 2, available: 0, short: 1 },
    ],
    [
      "a refund",
      ({ sale }) => world.gateway.refund(sale, { ...key(), all: true }),
      { stock: 2, available: 0, short: 1 },
    ],
    [
      "a write-off",
      ({ sale }) => world.gateway.refund(sale, { ...key(), all: true, restock: false }),
      { stock: 2, available: 0, short: 1 },
    ],
    ["a cancellation", ({ sku }) => world.gateway.items.cancel(sku), { stock: 1, available: 1, short: 0 }],
    [
      "new stock",
      ({ sku }) => world.gateway.items.adjust(sku, { ...key(), delta: 5 }),
      { stock: 6, available: 3, short: 0 },
    ],
    [
      "the next count",
      ({ sku }) => world.gateway.items.setStock(sku, { ...key(), stock: 4 }),
      { stock: 4, available: 1, short: 0 },
    ],
  ])("is paid off by %s", async (_, act, figures) => {
    const made = await shortByTwo({ shards: 4 });
    await act(made);
    await world.expectBooks(made.sku, figures);
    const own = (await readFeed(world.gateway)).events.filter(
      ({ sku, data }) => (sku ?? data.lines?.[0].sku) === made.sku,
    );
    expect(booksFrom(own)[made.sku]).toMatchObject(figures);
  });

  test("of a pool is paid off by its items, before a waiting list is served", async () => {
    const pool = await world.item(2);
    const sku = await world.item(9, { pools: [pool] });
    const hold = await world.hold(sku, "ana", { quantity: 2 });
    await world.gateway.items.setStock(pool, { ...key(), unsold: 1 });
    const { queues } = await world.open({ jobs: true });
    await queues.create({ name: pool, skus: [sku], grants: "hold" });
    for (const userId of ["bo", "cy"]) await queues.join(pool, { userId, lines: one(sku) });
    await world.gateway.release(hold);
    await expect.poll(async () => (await queues.get(pool)).counts).toMatchObject({ granted: 1, waiting: 1 });
    await world.expectBooks(pool, { stock: 1, held: 1, short: 0 });
  });
});

describe("a count of the shelf that is applied later", () => {
  test("has the sales since taken off it, and restocked refunds added", async () => {
    const { gateway } = world;
    const pool = await world.item(100);
    const sku = await world.item(20, { pools: [pool] });
    const [before, paidLater] = [await sell(sku, "ana", 3), await world.hold(sku, "bo")];
    const asOf = await databaseTime();
    await sell(sku, "cy", 3);
    await gateway.confirm(paidLater);
    const input = { ...key(), unsold: 14, asOf };
    expect(await gateway.items.setStock(sku, input)).toMatchObject({ item: { available: 10 }, replayed: false });
    expect(await gateway.items.setStock(sku, input)).toMatchObject({ replayed: true });
    expect(await gateway.items.setStock(sku, { ...input, asOf: null })).toMatchObject({ code: "key_reused" });

    await gateway.refund(before, { ...key(), lines: one(sku) });
    await gateway.refund(before, { ...key(), lines: one(sku, 2), restock: false });
    expect(await gateway.items.setStock(sku, { ...input, ...key() })).toMatchObject({ item: { available: 11 } });
    expect(await gateway.items.setStock(pool, { ...key(), unsold: 2, asOf })).toMatchObject({ short: 1 });
    await world.expectBooks(pool, { available: 0, short: 1 });
  });

  test("allows for what happens while it waits for the item", async () => {
    const sku = await world.item(20);
    const earlier = await sell(sku, "ana", 2);
    const asOf = await databaseTime();
    const { counted } = await inOwnTransaction(async (tx) => {
      await world.gateway.reserve(order(sku, "bo", { quantity: 4, confirm: true }), { tx });
      await world.gateway.refund(earlier, { ...key(), all: true, restock: false }, { tx });
      const counted = world.gateway.items.setStock(sku, { ...key(), unsold: 14, asOf });
      await world.rowWaiters(1);
      return { counted };
    });
    expect(await counted).toMatchObject({ item: { available: 10 } });
  });

  test("cannot be from the future", async () => {
    const input = { ...key(), unsold: 1, asOf: "2999-01-01T00:00:00Z" };
    await expect(world.gateway.items.setStock(await world.item(1), input)).rejects.toMatchObject({ field: "asOf" });
  });
});

describe("seats", () => {
  const row = (name, count, accessibleAt) =>
    times(count, (at) => ({ id: `${name}${at + 1}`, row: name, place: at + 1, accessible: at + 1 === accessibleAt }));
  const ask = (sku, line) => world.gateway.reserve(order(sku, "ana", { lines: [{ sku, ...line }] }));
  const unitsOf = (result) => result.reservation.lines[0].units;

  test("a party that asks for an accessible seat gets one, or a refusal", async () => {
    const sku = await seated([...row("A", 6), ...row("B", 4, 4), ...row("C", 1, 1)]);
    expect(await ask(sku, { quantity: 5, accessible: true })).toMatchObject({ code: "not_together", largest: 4 });
    expect(unitsOf(await ask(sku, { quantity: 2, accessible: true }))).toEqual(["B3", "B4"]);
    expect(unitsOf(await ask(sku, { quantity: 3, accessible: true, together: false }))).toEqual(["C1", "A1", "A2"]);
    expect(await ask(sku, { quantity: 1, accessible: true })).toMatchObject({ code: "not_together", largest: 0 });

    const loose = await seated([{ id: "1" }, { id: "2" }, { id: "3", accessible: true }]);
    expect(unitsOf(await ask(loose, { quantity: 2, accessible: true }))).toEqual(["3", "1"]);
    expect(await ask(loose, { quantity: 1, accessible: true })).toMatchObject({ code: "not_together" });
  });

  test("one that is removed and added again is as it was", async () => {
    const { items } = world.gateway;
    const sku = await seated([{ id: "A1", row: "A", place: 1, x: 3, y: 4, accessible: true }, ...row("B", 3)]);
    const [before] = (await items.units(sku)).units;
    await items.adjust(sku, { ...key(), remove: ["A1"] });
    await items.adjust(sku, { ...key(), add: [{ id: "A1", place: 1 }] });
    expect((await items.units(sku)).units.at(-1)).toEqual(before);
    await items.adjust(sku, { ...key(), remove: ["A1"], add: [{ id: "A1", place: 9, accessible: false }] });
    expect((await items.units(sku)).units.at(-1)).toEqual({ ...before, place: 9, accessible: false, x: null, y: null });
    expect(unitsOf(await ask(sku, { quantity: 1 }))).toEqual(["A1"]);
  });
});

describe("a refund's event says whether its units went back", () => {
  const restockOf = async (id) => (await lastEvent(id, "reservation.refunded")).data.restock;
  const refundAll = (id) => world.gateway.refund(id, { ...key(), all: true });

  test("not for a late payment", async () => {
    const sku = await seated([{ id: "A1" }]);
    const late = await world.hold(sku, "ana");
    await world.gateway.release(late);
    await sell(sku, "bo");
    await world.gateway.confirm(late, { paymentId: "late" });
    await world.gateway.reservations.settle(late);
    expect(await restockOf(late)).toBe(false);
  });

  test("not for a code that has been shown", async () => {
    await world.gateway.items.create({ sku: "shown", secret: true, units: [{ id: randomUUID() }] });
    const id = await sell("shown", "ana");
    await refundAll(id);
    expect(await restockOf(id)).toBe(false);
  });

  test("for an archived item, only if it has a pool that is still in use", async () => {
    const pool = await world.item(5);
    const [alone, pooled] = [await world.item(1), await world.item(1, { pools: [pool] })];
    for (const [sku, restock] of [
      [alone, false],
      [pooled, true],
    ]) {
      const id = await sell(sku, "ana");
      await world.gateway.items.archive(sku);
      expect((await refundAll(id)).reservation.lines).toEqual([{ sku, quantity: 1, refunded: 1, archived: true }]);
      expect(await restockOf(id)).toBe(restock);
    }
    await world.expectBooks(pool, { available: 5 });
  });
});
