import { drizzle } from "drizzle-orm/mysql2";
import { expect, test } from "vitest";
import { readFeed } from "../../support/books-from-events.js";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);
const some = (sku, quantity = 1) => [{ sku, quantity }];

test("a sale that has been given away cannot be exchanged for more", async () => {
  const sku = await create({ stock: 10 });
  const { id } = await sell("ann", some(sku));
  await world.gateway.transfer(id, { ...newKey(), toUserId: "bob" });
  expect(await world.gateway.exchange(id, { ...newKey(), lines: some(sku) })).toMatchObject({ code: "invalid_state" });
  expect(await soldOf(sku)).toEqual([1]);
});

test("a card that an exchange adds must have room for the units that were given away too", async () => {
  const sku = await create({ stock: 10, limits: [{ by: "card", max: 3 }] });
  await sell("bob", some(sku, 2), { identities: { card: "second" } });
  const { id } = await sell("ann", some(sku, 3), { identities: { card: "first" } });
  await world.gateway.transfer(id, { ...newKey(), toUserId: "cy", lines: some(sku, 2) });
  const result = await world.gateway.exchange(id, { ...newKey(), lines: some(sku), identities: { card: "second" } });
  expect(result).toMatchObject({ code: "limit_reached", by: "card" });
});

test("an exchange reports no units of an archived pool, whose sku may be another item's", async () => {
  const [pool, other] = [await create({ stock: 1 }), await create({ stock: 1 })];
  const tier = await create({ stock: 1, pools: [pool] });
  const { id } = await sell("ann", some(tier));
  for (const sku of [tier, pool]) expect(await world.gateway.items.archive(sku)).toMatchObject({ ok: true });
  expect(await world.gateway.exchange(id, { ...newKey(), lines: some(other) })).toMatchObject({ ok: true });
  const { data } = (await readFeed(world.gateway)).events.findLast(({ reservationId }) => reservationId === id);
  expect(data).toMatchObject({ previousLines: [{ sku: tier, archived: true }], previousPools: [] });
});

test("a limit by card is exact across gateways, and in callers' transactions", async () => {
  const sku = await create({ stock: 5000, shards: 8, limits: [{ by: "card", max: 2, windowMs: 60_000 }] });
  const [gateways, db] = [[world.gateway, await world.open()], drizzle(world.pool)];
  const results = await together(16, (user) => {
    const order = { ...newKey(), userId: user, lines: some(sku), confirm: true, identities: { card: "one" } };
    const gateway = gateways[user % 2];
    return user % 4 < 2 ? gateway.reserve(order) : db.transaction((tx) => gateway.reserve(order, { tx }));
  });
  expect(tally(results)).toEqual({ won: 2, limit_reached: 14 });
  expect(await soldOf(sku)).toEqual([2]);
});

test("erasing a user leaves nothing of their identities or recent takes", async () => {
  const limits = ["user", "card"].map((by) => ({ by, max: 2, windowMs: 60_000 }));
  const sku = await create({ stock: 10, limits });
  const { reservation } = await reserve("erased", some(sku), { identities: { card: "lost" } });
  await world.gateway.release(reservation.id);
  await sell("erased", some(sku), { identities: { card: "new" } });
  const rowsIn = async (table) =>
    (await world.sql(`select 1 from ${table} join sg_items on id = item_id where sku = ?`, [sku])).length;
  expect([await rowsIn("sg_recent_takes"), await rowsIn("sg_keys")]).toEqual([3, 3]);

  expect(await world.gateway.users.erase("erased")).toMatchObject({ ok: true });
  // The alias has a total.
  expect([await rowsIn("sg_recent_takes"), await rowsIn("sg_keys")]).toEqual([0, 1]);
  expect(await soldOf(sku)).toEqual([1]);
});

test("a choice that falls on an item of the cart keeps what that took, and the event says what it is without", async () => {
  const [kept, cancelled, later] = [await create({ stock: 5 }), await create({ stock: 5 }), await create({ stock: 5 })];
  const bundle = await create({ unlimited: true, pools: [kept, cancelled] });
  const { id } = await sell("ann", some(bundle, 3));
  await world.gateway.items.cancel(cancelled);
  expect(await world.gateway.items.update(bundle, { pools: [later] })).toMatchObject({ ok: true });

  const result = await world.gateway.exchange(id, { ...newKey(), lines: [{ anyOf: [bundle, later], quantity: 2 }] });
  const lines = [{ sku: bundle, quantity: 2, without: [cancelled] }];
  expect(result).toMatchObject({ ok: true, reservation: { lines } });
  expect(await soldOf(bundle, kept, cancelled, later)).toEqual([2, 2, 0, 0]);
  const { data } = (await readFeed(world.gateway)).events.findLast(({ reservationId }) => reservationId === id);
  expect(data).toMatchObject({ lines, pools: [{ sku: kept, quantity: 2 }] });
});

test("a line that grows takes its item's pools of today", async () => {
  const { gateway } = world;
  const [old, cap] = [await create({ stock: 50 }), await create({ stock: 3 })];
  const sku = await create({ stock: 50, pools: [old] });
  const { id } = await sell("ann", some(sku, 2));
  const exchange = (lines) => gateway.exchange(id, { ...newKey(), lines });
  await gateway.items.update(sku, { pools: [cap] });

  expect(await exchange(some(sku, 4))).toMatchObject({ code: "sold_out", sku: cap });
  expect(await exchange([...some(sku, 2), { anyOf: [sku], quantity: 2 }])).toMatchObject({
    code: "sold_out",
    sku: cap,
  });
  expect(await exchange(some(sku))).toMatchObject({ ok: true });
  expect(await soldOf(old, cap)).toEqual([1, 0]);
  expect(await exchange(some(sku, 2))).toMatchObject({ ok: true });
  expect(await soldOf(old, cap)).toEqual([0, 2]);

  await gateway.items.update(sku, { poolOnly: true });
  expect(await exchange(some(sku, 3))).toMatchObject({ code: "pool_only" });
  expect(await exchange(some(sku))).toMatchObject({ ok: true });
});

test("a season that has lost a night does not grow into one that has it", async () => {
  const { items } = world.gateway;
  const nights = await together(2, () => create({ stock: 5 }));
  const season = await create({ unlimited: true, pools: nights });
  const { id } = await sell("ann", some(season));
  const grow = () => world.gateway.exchange(id, { ...newKey(), lines: some(season, 2) });
  await items.cancel(nights[0]);
  expect(await grow()).toMatchObject({ code: "closed" });
  await items.reopen(nights[0]);
  expect(await grow()).toMatchObject({ code: "invalid_state" });
  expect(await soldOf(...nights)).toEqual([0, 1]);
});

test("amendments cannot pile up identities without end", async () => {
  const sku = await create({ stock: 5 });
  const { id } = (await reserve("ann", some(sku))).reservation;
  const identitiesOf = (value) => Object.fromEntries([..."0123456789"].map((at) => ["🎭".repeat(127) + at, value]));
  const amend = (value) => world.gateway.amend(id, { ...newKey(), lines: some(sku), identities: identitiesOf(value) });
  for (const value of "abcde") expect(await amend(value)).toMatchObject({ ok: true });
  await expect(amend("f")).rejects.toMatchObject({ code: "invalid_request", field: "identities" });
  expect(await world.gateway.confirm(id, { identities: identitiesOf("f") })).toMatchObject({ ok: true });
  expect(await soldOf(sku)).toEqual([1]);
});

test("the refund of a gift names the reservation that has the payment", async () => {
  const { gateway } = world;
  const { id } = await sell("ann", some(await create({ stock: 5 })));
  const { received } = await gateway.transfer(id, { ...newKey(), toUserId: "bob" });
  await gateway.refund(received.id, { ...newKey(), all: true });
  expect((await gateway.reservations.history(received.id)).at(-1).data).toMatchObject({ paidBy: id });
  expect((await gateway.reservations.find(id)).matches[0].toPayBack).toEqual([]);
});

test("a family ticket's named seats are counted by today's pools, and a retry's as they were", async () => {
  const [{ gateway }, other] = [world, await world.open()];
  const night = await create({ units: hall(2, 4) });
  const sku = await create({ unlimited: true, pools: [{ sku: night, quantity: 4 }] });
  const request = (...units) => ({ userId: "ann", ...newKey(), confirm: true, lines: [{ sku, units }] });
  const first = request("A-1", "A-2", "A-3", "A-4");
  expect(await other.reserve(first)).toMatchObject({ ok: true });

  await gateway.items.update(sku, { pools: [{ sku: night, quantity: 3 }] });
  expect(await other.reserve(request("B-1", "B-2", "B-3"))).toMatchObject({ ok: true });
  await expect(other.reserve(request("B-4"))).rejects.toMatchObject({ field: "lines[0].quantity" });
  expect(await gateway.reserve(first)).toMatchObject({ ok: true, replayed: true });
  await gateway.items.update(sku, { paused: true });
  expect(await gateway.items.archive(sku)).toMatchObject({ ok: true });
  expect(await gateway.reserve(first)).toMatchObject({ ok: true, replayed: true });
  expect(await soldOf(night)).toEqual([7]);
});

test("a retry of a cart with a choice and named seats is a replay after a seat has been refunded", async () => {
  const { gateway } = world;
  const [sku, extra] = [await create({ units: hall(1, 4) }), await create({ stock: 5 })];
  const request = { userId: "ann", ...newKey(), confirm: true };
  const buy = (...units) =>
    gateway.reserve({
      ...request,
      lines: [
        { sku, units },
        { anyOf: [extra], quantity: 1 },
      ],
    });
  const { reservation } = await buy("A-1", "A-2");
  await gateway.refund(reservation.id, { ...newKey(), lines: [{ sku, units: ["A-1"] }] });
  expect(await buy("A-1", "A-2")).toMatchObject({ ok: true, replayed: true });
  expect(await buy("A-2", "A-3")).toMatchObject({ code: "key_reused" });
});
