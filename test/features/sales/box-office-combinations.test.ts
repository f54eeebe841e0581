import { drizzle } from "drizzle-orm/mysql2";
import { expect, test } from "vitest";
import { readFeed } from "../../support/books-from-events.js";
import { boxOfficeOf, newKey } from "../../support/box-office.js";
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
  const { id } = await sell("ann", some(bundle));
  await world.gateway.items.cancel(cancelled);
  expect(await world.gateway.items.update(bundle, { pools: [later] })).toMatchObject({ ok: true });

  const result = await world.gateway.exchange(id, { ...newKey(), lines: [{ anyOf: [bundle, later], quantity: 2 }] });
  const lines = [{ sku: bundle, quantity: 2, without: [cancelled] }];
  expect(result).toMatchObject({ ok: true, reservation: { lines } });
  expect(await soldOf(bundle, kept, cancelled, later)).toEqual([2, 2, 0, 0]);
  const { data } = (await readFeed(world.gateway)).events.findLast(({ reservationId }) => reservationId === id);
  expect(data).toMatchObject({ lines, pools: [{ sku: kept, quantity: 2 }] });
});
