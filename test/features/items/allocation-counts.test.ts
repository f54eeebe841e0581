import { expect, test } from "vitest";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);
const stockOf = (...skus) => Promise.all(skus.map(async (sku) => (await world.gateway.items.get(sku)).stock));
const count = (sku, figures) => world.gateway.items.setStock(sku, { ...newKey(), ...figures });

async function allocate(source, what) {
  const sku = crypto.randomUUID();
  expect(await world.gateway.items.allocate(source, { sku, ...what })).toMatchObject({ ok: true });
  return sku;
}

test("a count of the stock goes by what an allocation has, after units were added to it", async () => {
  const tv = await create({ stock: 100 });
  const flash = await allocate(tv, { quantity: 20 });
  await world.gateway.items.adjust(flash, { ...newKey(), delta: 5 });
  await count(tv, { stock: 105 });
  expect(await stockOf(tv, flash)).toEqual([80, 25]);

  await sell("ann", [{ sku: flash, quantity: 25 }]);
  expect(await world.gateway.items.archive(flash)).toMatchObject({ ok: true });
  await count(tv, { stock: 105 });
  expect(await stockOf(tv)).toEqual([80]);
});

test("a move between two allocations takes nothing off their source's shelf", async () => {
  const tv = await create({ stock: 100 });
  const [from, to] = [await allocate(tv, { quantity: 20 }), await allocate(tv, { quantity: 1 })];
  const asOf = (await world.gateway.events.list({ limit: 1000 })).events.at(-1).at;
  await world.gateway.items.move({ ...newKey(), from, to, quantity: 10 });
  await count(tv, { unsold: 100, asOf });
  expect(await stockOf(tv, from, to)).toEqual([79, 10, 11]);

  await world.gateway.items.move({ ...newKey(), from: to, to: tv, quantity: 11 });
  expect(await world.gateway.items.get(tv)).toMatchObject({ allocated: 10 });
});

test("an allocation does not go on selling units that a count has not found", async () => {
  const tv = await create({ stock: 30 });
  const flash = await allocate(tv, { quantity: 20 });
  const { reservation } = await reserve("ann", [{ sku: flash, quantity: 5 }]);
  expect(await count(tv, { unsold: 8 })).toMatchObject({ short: 0 });
  expect(await stockOf(tv, flash)).toEqual([0, 8]);

  expect(await count(tv, { unsold: 2 })).toMatchObject({ short: 3 });
  await world.gateway.release(reservation.id);
  await world.open({ jobs: true });
  await expect.poll(() => stockOf(tv, flash), { timeout: 10_000 }).toEqual([0, 2]);
  expect(await world.gateway.items.get(tv)).toMatchObject({ short: 0 });
  expect(await soldOf(tv, flash)).toEqual([0, 0]);
});

test("a count takes off what an allocation has sold since, though that is archived during the count", async () => {
  const tv = await create({ stock: 100 });
  const flash = await allocate(tv, { quantity: 20 });
  const asOf = (await sell("ann", [{ sku: flash, quantity: 20 }])).createdAt;
  const other = await world.open();
  const results = await world.race(
    tv,
    () => other.items.archive(flash),
    () => count(tv, { unsold: 100, asOf }),
  );
  expect(results).toMatchObject([{ ok: true }, { ok: true }]);
  expect(await stockOf(tv)).toEqual([80]);
});

test("a seat cannot be added to an item while its allocation or its source has it", async () => {
  const fri = await create({ units: hall(1, 4) });
  const house = await allocate(fri, { units: ["A-1"] });
  const add = (sku, id) => world.gateway.items.adjust(sku, { ...newKey(), add: [{ id }] });
  await expect(add(fri, "A-1")).rejects.toThrow(`is a unit of "${house}"`);
  await expect(add(house, "A-2")).rejects.toThrow(`is a unit of "${fri}"`);
  const move = { ...newKey(), from: await create({ units: hall(1, 4) }), to: fri, units: ["A-1"] };
  await expect(world.gateway.items.move(move)).rejects.toThrow(`is a unit of "${house}"`);
  expect(await add(house, "A-5")).toMatchObject({ ok: true });
  expect(await stockOf(fri, house)).toEqual([3, 2]);
});

test("the jobs hand back an allocation that has the sku of a pruned one", async () => {
  const { items, prune } = world.gateway;
  await world.open({ jobs: true });
  const [stalls, sku] = [await create({ units: hall(1, 4) }), crypto.randomUUID()];
  async function allocateAndClose() {
    const closesAt = new Date().toISOString();
    expect(await items.allocate(stalls, { sku, quantity: 1, closesAt })).toMatchObject({ ok: true });
    await expect.poll(() => stockOf(stalls, sku)).toEqual([4, 0]);
  }
  await allocateAndClose();
  await items.archive(sku);
  const { items: pruned } = await prune({ before: new Date().toISOString(), allowRecent: true });
  expect(pruned).toBeGreaterThan(0);
  await allocateAndClose();
});
