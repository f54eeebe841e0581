import { expect, onTestFinished, test } from "vitest";
import { startGateway } from "../../../src/gateway/create-gateway.js";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);
const one = (sku) => [{ sku, quantity: 1 }];
const add = (sku, seat) => world.gateway.items.adjust(sku, { ...newKey(), add: [seat] });
const prune = (more = {}) =>
  world.gateway.prune({ before: new Date(Date.now() + 1000).toISOString(), allowRecent: true, ...more });

async function archive(...skus) {
  for (const sku of skus) {
    await world.gateway.items.update(sku, { paused: true });
    expect(await world.gateway.items.archive(sku)).toMatchObject({ ok: true });
  }
}

test("a seat that an allocation has sold cannot come back, though that is archived and pruned", async () => {
  const { items } = world.gateway;
  const [fri, other, house] = [await create({ units: hall(1, 4) }), await create({ units: hall(1, 5) }), "house"];
  await items.allocate(fri, { sku: house, units: ["A-1"] });
  await expect(add(fri, { id: "new", row: "A", place: 1 })).rejects.toThrow(`is that of a seat of "${house}"`);
  await expect(add(house, { id: "new", row: "A", place: 2 })).rejects.toThrow(`is that of a seat of "${fri}"`);
  await add(house, { id: "A-5", row: "A", place: 5, x: 7, y: 8 });
  await sell("ann", [{ sku: house, units: ["A-1", "A-5"] }]);
  await archive(house);
  expect(await prune()).toMatchObject({ reservations: 1, items: 1 });

  for (const id of ["A-1", "A-5"]) {
    await expect(add(fri, { id })).rejects.toThrow("another unit of the item");
    await expect(items.move({ ...newKey(), from: other, to: fri, units: [id] })).rejects.toThrow("another unit");
    expect(await items.adjust(fri, { ...newKey(), remove: [id] })).toMatchObject({ code: "units_taken" });
    expect(await reserve("bo", [{ sku: fri, units: [id] }])).toMatchObject({ code: "units_taken" });
  }
  expect((await items.units(fri)).units).toMatchObject([...hall(1, 4), { id: "A-5", x: 7, y: 8 }]);
  expect((await sell("bo", [{ sku: fri, quantity: 3 }])).lines[0].units).toEqual(["A-2", "A-3", "A-4"]);
  expect(await soldOf(fri)).toEqual([3]);
});

test("an import does not add a seat that has come back since its file was checked", async () => {
  const { gateway, importer } = await startGateway({ ...world.urls, jobs: false });
  onTestFinished(gateway.close);
  const [units, other] = [hall(1, 2), await create({ units: [{ id: "Z" }] })];
  const sku = await create({ units });
  await gateway.items.move({ ...newKey(), from: sku, to: other, units: ["A-1"] });
  const plan = await importer.planUnits([{ sku, units }], { add: true, restore: true });
  expect(plan).toMatchObject({ conflicts: [], toAdd: [{ units: [{ id: "A-1" }] }] });
  await gateway.items.move({ ...newKey(), from: other, to: sku, units: ["A-1"] });
  await expect(importer.storeUnits(plan, () => {})).rejects.toMatchObject({ code: "busy" });
  await world.expectBooks(sku, { stock: 2 });
});

test("a retry of a purchase with a choice is a replay after all its items have been archived", async () => {
  const [east, west, other] = [await create({ stock: 0 }), await create({ stock: 2 }), await create({ stock: 1 })];
  const lines = [{ anyOf: [east, west], quantity: 1 }];
  const requests = ["ann", "bo"].map((userId) => ({ ...newKey(), userId, lines, confirm: true }));
  const ids = [];
  for (const request of requests) ids.push((await world.gateway.reserve(request)).reservation.id);
  expect(await world.gateway.exchange(ids[1], { ...newKey(), lines: one(other) })).toMatchObject({ ok: true });
  await archive(east, west);
  for (const [at, request] of requests.entries())
    expect(await world.gateway.reserve(request)).toMatchObject({ replayed: true, reservation: { id: ids[at] } });
  expect(await reserve("cy", lines)).toMatchObject({ code: "unknown_item" });
});

test("a chain of givers is pruned with its last gift, and no sooner", async () => {
  const { gateway } = world;
  const [fri, sat] = [await create({ stock: 1 }), await create({ stock: 1 })];
  const ids = [(await sell("ann", one(fri))).id];
  for (const toUserId of ["bo", "cy"])
    ids.push((await gateway.transfer(ids.at(-1), { ...newKey(), toUserId })).received.id);
  await gateway.exchange(ids[2], { ...newKey(), lines: one(sat) });
  const areStored = () => Promise.all(ids.map(async (id) => (await gateway.reservations.get(id)) !== null));
  await archive(fri);
  await prune();
  expect(await areStored()).toEqual([true, true, true]);

  await archive(sat);
  expect(await prune({ dryRun: true })).toMatchObject({ reservations: 3, items: 2 });
  expect(await prune()).toMatchObject({ reservations: 3, items: 2 });
  expect(await areStored()).toEqual([false, false, false]);
});

async function owedOn(id) {
  const { matches } = await world.gateway.reservations.find(id);
  return matches[0].toPayBack.flatMap(({ lines }) => lines);
}

test("a gift that a pool's cancellation has refunded is pruned with the pool, and what is owed for it stays", async () => {
  const { gateway } = world;
  const run = await create({ unlimited: true, poolOnly: true });
  const day = await create({ stock: 3, pools: [run] });
  const { id } = await sell("ann", one(day));
  const { received } = await gateway.transfer(id, { ...newKey(), toUserId: "bo" });
  await gateway.items.update(day, { pools: [] });
  const later = await sell("cy", one(day));
  await gateway.items.cancel(run);
  await archive(run);
  await prune();

  expect(await gateway.reservations.get(received.id)).toBeNull();
  expect(await owedOn(id)).toEqual([{ sku: day, quantity: 1, cancelled: run }]);
  expect(await world.statusOf(later.id)).toBe("confirmed");
  await world.expectBooks(day, { available: 2, sold: 1 });
});

test.each([
  ["unlimited", { unlimited: true }, "type"],
  ["unlimited", { unlimited: true }, "night"],
  ["capped", { stock: 5 }, "type"],
  ["capped", { stock: 5 }, "night"],
])("a season of %s ticket types loses one night's seat and type (%#)", async (_kind, supply, which) => {
  const nights = [await create({ units: hall(1, 2) }), await create({ units: hall(1, 2) })];
  const types = await Promise.all(nights.map((night) => create({ ...supply, pools: [night] })));
  const season = await create({ unlimited: true, pools: types });
  const { id } = await sell("ann", one(season));
  const cancelled = (which === "type" ? types : nights)[0];

  await world.gateway.items.cancel(cancelled);
  expect(await soldOf(...nights, ...types)).toEqual([0, 1, 0, 1]);
  expect(await owedOn(id)).toEqual([{ sku: season, quantity: 1, cancelled, share: true }]);
  expect(await world.gateway.refund(id, { ...newKey(), all: true })).toMatchObject({ ok: true });
  expect(await soldOf(...nights, ...types)).toEqual([0, 0, 0, 0]);
});

test("a bundle whose cancelled part has its code is refunded whole, and the code is not sold again", async () => {
  const codes = await create({ units: [{ id: crypto.randomUUID() }], secret: true });
  const [game, shirt] = [await create({ stock: 5, pools: [codes] }), await create({ stock: 5 })];
  const sku = await create({ unlimited: true, pools: [game, shirt] });
  const { id } = await sell("ann", one(sku));
  await world.gateway.items.cancel(game);
  expect(await owedOn(id)).toEqual([{ sku, quantity: 1, cancelled: game }]);
  expect(await soldOf(codes, game, shirt)).toEqual([0, 0, 0]);
  expect(await world.gateway.items.get(codes)).toMatchObject({ available: 0 });
});

test("a season is refunded whole if a capped pool of it has the cancelled night and another", async () => {
  const [fri, sat, sun] = await Promise.all([1, 2, 3].map(() => create({ stock: 5 })));
  const sku = await create({ unlimited: true, pools: [await create({ stock: 5, pools: [fri, sat] }), sun] });
  const { id } = await sell("ann", one(sku));
  await world.gateway.items.cancel(fri);
  expect(await owedOn(id)).toEqual([{ sku, quantity: 1, cancelled: fri }]);
  expect(await soldOf(fri, sat, sun)).toEqual([0, 0, 0]);
});

test("a cancelled night owes the guests of an allocation that has been archived", async () => {
  const { items } = world.gateway;
  const run = await create({ unlimited: true });
  const night = await create({ units: hall(1, 3), pools: [run] });
  const house = `${night}-house`;
  await items.allocate(night, { sku: house, quantity: 1 });
  const { id } = await sell("guest", one(house));
  expect(await items.archive(house)).toMatchObject({ ok: true });

  expect(await items.cancel(night, { dryRun: true })).toMatchObject({ refunded: 1 });
  expect(await items.cancel(night)).toMatchObject({ refunded: 1 });
  expect(await items.cancel(night)).toMatchObject({ refunded: 0 });
  expect(await owedOn(id)).toEqual([{ sku: house, quantity: 1, cancelled: night }]);
  expect(await soldOf(night, run)).toEqual([0, 0]);
});

test("an allocation does not reopen before its source", async () => {
  const { items } = world.gateway;
  const night = await create({ stock: 5 });
  const house = `${night}-house`;
  await items.allocate(night, { sku: house, quantity: 2 });
  await items.cancel(night);
  expect(await items.reopen(house)).toMatchObject({ code: "invalid_state" });
  await items.reopen(night);
  expect(await items.reopen(house)).toMatchObject({ ok: true, item: { state: "on_sale", available: 2 } });
});

test("settling the lines that were listed leaves what a later cancellation has added", async () => {
  const { items, reservations } = world.gateway;
  const nights = await Promise.all([1, 2, 3].map(() => create({ stock: 5 })));
  const sku = await create({ unlimited: true, pools: nights });
  const { id } = await sell("ann", one(sku));
  await items.cancel(nights[0]);
  const lines = await owedOn(id);
  await items.cancel(nights[1]);

  expect(await reservations.settle(id, { lines })).toMatchObject({ ok: true, replayed: false });
  expect((await reservations.history(id)).at(-1)).toMatchObject({ type: "reservation.paid_back", data: { lines } });
  expect(await reservations.settle(id, { lines })).toMatchObject({ ok: true, replayed: true });
  const left = [{ sku, quantity: 1, cancelled: nights[1], share: true }];
  expect(await owedOn(id)).toEqual(left);
  expect(await reservations.settle(id, { lines: left })).toMatchObject({ ok: true, replayed: false });
  expect((await reservations.find(id)).matches[0].toPayBack).toEqual([]);
});

test.each(["amend", "exchange"])("a retry of %s is a replay after its item has been archived", async (call) => {
  const { gateway } = world;
  const [fri, sat] = [await create({ stock: 1 }), await create({ stock: 1 })];
  const { id } = (await reserve("ann", one(fri), { confirm: call === "exchange" })).reservation;
  const request = { ...newKey(), lines: one(sat) };
  expect(await gateway[call](id, request)).toMatchObject({ ok: true, replayed: false });
  await gateway.confirm(id);
  await archive(sat);

  const reservation = { id, lines: [{ sku: sat, archived: true }] };
  expect(await gateway[call](id, request)).toMatchObject({ ok: true, replayed: true, reservation });
  expect(await gateway[call](id, { ...request, lines: [{ sku: sat, quantity: 2 }] })).toMatchObject({
    code: "key_reused",
  });
  expect(await gateway[call](id, { ...request, ...newKey() })).toMatchObject({ code: "unknown_item" });
  expect(await soldOf(fri)).toEqual([0]);
});

test.each(["from", "to"])("a retry of a move is a replay after its `%s` has been archived", async (end) => {
  const { items } = world.gateway;
  const request = { ...newKey(), from: await create({ stock: 5 }), to: await create({ stock: 0 }), quantity: 2 };
  expect(await items.move(request)).toMatchObject({ ok: true, replayed: false });
  await archive(request[end]);

  const [from, to] = [
    { sku: request.from, stock: 3 },
    { sku: request.to, stock: 2 },
  ];
  expect(await items.move(request)).toMatchObject({ ok: true, replayed: true, moved: 2, from, to });
  for (const other of [newKey(), { quantity: 1 }])
    expect(await items.move({ ...request, ...other })).toMatchObject({ code: "unknown_item" });
});
