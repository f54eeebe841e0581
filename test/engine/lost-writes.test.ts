import { expect, test } from "vitest";
import { order, useWorld } from "../support/world.js";

const world = useWorld();
const ITEM_TABLES = { sg_items: "id", sg_shards: "item_id", sg_units: "item_id", sg_unit_states: "item_id" };

/** Runs `change`, and puts the item's rows back as they were, as the promotion of a late replica does. */
async function lose(sku, change) {
  const id = await world.idOf(sku);
  for (const [table, key] of Object.entries(ITEM_TABLES)) {
    await world.sql(`create table before_${table} select * from ${table} where ${key} = ?`, [id]);
  }
  await change();
  for (const [table, key] of Object.entries(ITEM_TABLES)) {
    await world.sql(`delete from ${table} where ${key} = ?`, [id]);
    const stored = (await world.sql(`show columns from ${table}`)).filter(({ Extra }) => !Extra.includes("VIRTUAL"));
    const columns = stored.map(({ Field }) => `\`${Field}\``).join();
    await world.sql(`insert into ${table} (${columns}) select ${columns} from before_${table}`);
    await world.sql(`drop table before_${table}`);
  }
}

const codes = (ids) => ids.map((id) => ({ id }));
const add = async (sku, ids) =>
  expect(await world.gateway.items.adjust(sku, { idempotencyKey: crypto.randomUUID(), add: codes(ids) })).toMatchObject(
    {
      ok: true,
    },
  );

/** A refusal for which the gateway learns the item's settings and plan, and stores nothing. */
const askInVain = async (gateway, sku) =>
  expect(await gateway.reserve(order(sku, 0, { lines: [{ sku, units: ["none"] }] }))).toMatchObject({
    code: "unknown_unit",
  });

async function sellOut(gateway, sku) {
  const sold = [];
  for (let user = 1; ; user++) {
    const result = await gateway.reserve(order(sku, user));
    if (!result.ok) return [...sold, result.code];
    sold.push(...result.reservation.lines[0].units);
  }
}

test("a gateway that remembers lost settings sells by those that took their place", async () => {
  const [sku, gateway] = [await world.item(5), await world.open()];
  await lose(sku, async () => {
    await world.gateway.items.update(sku, { perUserLimit: 3 });
    expect(await gateway.reserve(order(sku, 1, { quantity: 4 }))).toMatchObject({ code: "limit_reached" });
  });
  await world.gateway.items.update(sku, { perUserLimit: 1 });
  expect(await gateway.reserve(order(sku, 1, { quantity: 2 }))).toMatchObject({ code: "limit_reached" });
});

test("a gateway that remembers a lost item of a lost pool sells the item that took its sku", async () => {
  const [lostPool, pool, gateway] = [await world.item(5), await world.item(5), await world.open()];
  const sku = await world.item(5, { pools: [lostPool] });
  expect(await gateway.reserve(order(sku, 1, { quantity: 9 }))).toMatchObject({ code: "sold_out" });
  // So that the next call for the pool reaches a round, and the gateway forgets it.
  await world.redis.set(await world.counterKey(lostPool), 5);
  for (const id of [await world.idOf(sku), await world.idOf(lostPool)]) {
    for (const [table, key] of Object.entries(ITEM_TABLES))
      await world.sql(`delete from ${table} where ${key} = ?`, [id]);
  }
  expect(await gateway.reserve(order(lostPool, 1))).toMatchObject({ code: "unknown_item" });
  await world.gateway.items.create({ sku, stock: 5, pools: [pool] });
  expect(await gateway.reserve(order(sku, 1))).toMatchObject({ ok: true });
  await world.expectBooks(pool, { held: 1 });
});

test.each([
  ["none", []],
  ["fewer", [["Y1"]]],
  ["as many", [["Y1", "Y2"]]],
  ["others, one of them the same", [["Y1", "X2"]]],
  [
    "others, and then the lost ones",
    [
      ["Y1", "Y2"],
      ["X1", "X2"],
    ],
  ],
])("a gateway that remembers lost units sells each stored one once, when %s are added", async (_, additions) => {
  const [sku, gateway] = [await world.item(undefined, { units: codes(["A"]) }), await world.open()];
  await lose(sku, async () => {
    await add(sku, ["X1", "X2"]);
    await askInVain(gateway, sku);
  });
  for (const ids of additions) await add(sku, ids);
  expect(await sellOut(gateway, sku)).toEqual(["A", ...additions.flat(), "sold_out"]);
  await world.expectBooks(sku, { available: 0 });
});

test("units that were lost before the gateway read them do not stop its sales", async () => {
  const [sku, gateway] = [await world.item(undefined, { units: codes(["A"]) }), await world.open()];
  await lose(sku, async () => {
    await add(sku, ["X1", "X2"]);
    await world.redis.set(await world.counterKey(sku), 3);
    expect(await gateway.reserve(order(sku, 1, { quantity: 9 }))).toMatchObject({ code: "sold_out" });
  });
  expect(await sellOut(gateway, sku)).toEqual(["A", "sold_out"]);
});

test.each([
  [{ add: codes(["X"]) }, { add: codes(["Y"]) }],
  [{ remove: ["A"] }, { remove: ["B"] }],
])("a plan has another version after %j is lost and %j takes its place", async (lost, kept) => {
  const sku = await world.item(undefined, { units: codes(["A", "B"]) });
  const versions = new Set();
  async function adjust(change) {
    await world.gateway.items.adjust(sku, { idempotencyKey: crypto.randomUUID(), ...change });
    versions.add((await world.gateway.items.units(sku)).version);
  }
  await lose(sku, () => adjust(lost));
  await adjust(kept);
  expect(versions.size).toBe(2);
});
