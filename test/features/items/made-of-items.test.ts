import { expect, test } from "vitest";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);
const line = (sku, quantity = 1) => ({ sku, quantity });

test("adults and children sit together, under one limit over the run", async () => {
  const run = await create({ unlimited: true, poolOnly: true, perUserLimit: 6 });
  const [fri, sat] = await together(2, () => create({ units: hall(2, 5), pools: [run], poolOnly: true }));
  const [adult, child] = await together(2, () => create({ unlimited: true, pools: [fri] }));
  const saturday = await create({ unlimited: true, pools: [sat] });
  await sell("other", [{ sku: adult, units: ["A-3"] }]);
  const { lines } = await sell("ann", [line(adult, 2), line(child, 2)]);
  expect(lines.flatMap(({ units }) => units).map((id) => id[0])).toEqual(["B", "B", "B", "B"]);
  expect(await reserve("ann", [line(saturday, 3)])).toMatchObject({ code: "limit_reached", sku: run, by: "user" });
  expect(await reserve("bob", [line(fri)])).toMatchObject({ code: "pool_only", sku: fri });
  expect(await soldOf(run, fri, sat, adult, child)).toEqual([5, 5, 0, 3, 2]);
});

test("a family ticket takes four seats, and a bundle adds up along every path", async () => {
  const fri = await create({ units: hall(1, 9) });
  const family = await create({ stock: 50, pools: [{ sku: fri, quantity: 4 }] });
  expect(tally(await together(5, (user) => reserve(user, [line(family)], { confirm: true })))).toEqual({
    won: 2,
    sold_out: 3,
  });
  const pad = await create({ stock: 10 });
  const starter = await create({ stock: 10, pools: [pad] });
  const bundle = await create({ unlimited: true, pools: [starter, { sku: pad, quantity: 2 }] });
  const { id } = await sell("ann", [line(bundle, 3)]);
  await world.gateway.refund(id, { ...newKey(), lines: [line(bundle)] });
  expect(await soldOf(fri, family, pad, starter, bundle)).toEqual([8, 2, 6, 2, 2]);
});

test("a season has one seat on every night, and a cancelled night is refunded as its share", async () => {
  const [fri, sat] = await together(2, () => create({ units: hall(1, 3) }));
  const season = await create({ unlimited: true, pools: [fri, sat] });
  await sell("a", [{ sku: fri, units: ["A-1"] }]);
  await sell("b", [{ sku: sat, units: ["A-2"] }]);
  const { id, lines } = await sell("ann", [line(season)]);
  expect(lines[0].units).toEqual(["A-3"]);
  await world.gateway.items.cancel(sat);
  expect(await world.gateway.reservations.get(id)).toMatchObject({
    status: "confirmed",
    lines: [{ units: ["A-3"], without: [sat] }],
  });
  expect(await soldOf(fri, sat, season)).toEqual([2, 0, 1]);
});

test("pools lead in no circle, and a change of them leaves earlier sales as they were", async () => {
  const [a, b] = await together(2, () => create({ stock: 5 }));
  const tier = await create({ unlimited: true, pools: [a] });
  await expect(world.gateway.items.update(a, { pools: [tier] })).rejects.toThrow("cannot lead back");
  const { id } = await sell("ann", [line(tier)]);
  await world.gateway.items.update(tier, { pools: [b] });
  await sell("bob", [line(tier, 2)]);
  expect(await soldOf(a, b)).toEqual([1, 2]);
  await world.gateway.refund(id, { ...newKey(), all: true });
  expect(await soldOf(a, b)).toEqual([0, 2]);
});

test("anyOf sells every size out exactly, and then gives the refusal of the first", async () => {
  const anyOf = await together(3, () => create({ stock: 7 }));
  const results = await together(40, (user) => reserve(user, [{ anyOf, quantity: 1 }], { confirm: true }));
  expect(tally(results)).toEqual({ won: 21, sold_out: 19 });
  expect(results.find(({ ok }) => !ok).sku).toBe(anyOf[0]);
  expect(await soldOf(...anyOf)).toEqual([7, 7, 7]);
});

test("an allocation's seats are off sale until it closes, and those that are freed later go back too", async () => {
  const { items } = world.gateway;
  const fri = await create({ units: hall(1, 4) });
  const house = `${fri}-house`;
  expect(await items.allocate(fri, { sku: house, units: ["A-1", "A-2"] })).toMatchObject({
    item: { allocatedFrom: fri, available: 2 },
    source: { available: 2 },
  });
  expect(await reserve("rival", [{ sku: fri, units: ["A-1"] }])).toMatchObject({ ok: false });
  const { id } = await sell("guest", [{ sku: house, units: ["A-2"] }]);
  await world.open({ jobs: true });
  await items.update(house, { closesAt: new Date().toISOString() });
  await expect.poll(async () => (await items.get(fri)).available, { timeout: 10_000 }).toBe(3);
  await world.gateway.refund(id, { ...newKey(), all: true });
  await expect.poll(async () => (await items.get(fri)).available, { timeout: 10_000 }).toBe(4);
  expect((await sell("ann", [line(fri, 2)])).lines[0].units).toEqual(["A-1", "A-2"]);
  expect(await soldOf(fri, house)).toEqual([2, 0]);
});

test("a move takes free units only, and once", async () => {
  const [from, to] = await together(2, () => create({ stock: 5 }));
  await sell("ann", [line(from, 2)]);
  const request = { ...newKey(), from, to, quantity: 3 };
  expect(await world.gateway.items.move({ ...request, quantity: 4 })).toMatchObject({ code: "insufficient_stock" });
  expect(await world.gateway.items.move(request)).toMatchObject({ from: { available: 0 }, to: { available: 8 } });
  expect(await world.gateway.items.move(request)).toMatchObject({ replayed: true, to: { available: 8 } });
  expect(await soldOf(from, to)).toEqual([2, 0]);
});
