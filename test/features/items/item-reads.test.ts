import { expect, test } from "vitest";
import { order, times, together, useWorld } from "../../support/world.js";

const world = useWorld();

test("getMany keeps the order asked, with null for an unknown sku, up to 1,000", async () => {
  const [a, b] = [await world.item(1), await world.item(2)];
  const { getMany } = world.gateway.items;
  expect((await getMany([b, "none", a, b])).map((item) => item?.stock ?? item)).toEqual([2, null, 1, 2]);
  expect(await getMany([])).toEqual([]);
  const pages = await together(60, () => getMany(times(1000, () => a)));
  expect(pages.flat()).toHaveLength(60_000);
  await expect(getMany(times(1001, () => a))).rejects.toMatchObject({ code: "invalid_request", field: "skus" });
});

test.each([
  [{ stock: 3 }, "on_sale", 3],
  [{ stock: 0 }, "sold_out", 0],
  [{ paused: true }, "paused", 0],
  [{ opensAt: "2099-01-01T00:00:00Z" }, "not_open", 0],
  [{ closesAt: "2001-01-01T00:00:00Z" }, "closed", 0],
])("an item with %o, and one that has it as a pool, are %s with %i to sell", async (settings, state, sellable) => {
  const pool = await world.item(9, settings);
  const sku = await world.item(5, { pools: [pool] });
  const { items } = world.gateway;
  const listed = (await items.list({ limit: 1000 })).items.find((item) => item.sku === sku);
  const updated = (await items.update(sku, { category: "any" })).item;
  for (const item of [await items.get(pool), await items.get(sku), listed, updated]) {
    expect(item).toMatchObject({ state, sellable });
  }
  expect((await world.gateway.reserve(order(sku, 1))).code ?? "on_sale").toBe(state);
});

test("readers share a query, and each gets a copy of their own", async () => {
  const sku = await world.item(5);
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  const items = await together(500, () => gateway.items.get(sku));
  expect(proxy.count(/shard_figures/)).toBe(1);
  items[0].shardStock.pop();
  expect(items[1].shardStock).toEqual([5]);
});

test("a read that begins after a write has answered does not share an older query", async () => {
  const sku = await world.item(5);
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  const held = proxy.holdReply(/shard_figures/);
  const before = gateway.items.get(sku);
  const letGo = await held;
  await world.hold(sku, 1);
  const after = gateway.items.get(sku);
  letGo();
  expect([(await before).available, (await after).available]).toEqual([5, 4]);
});
