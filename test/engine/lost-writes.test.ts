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
    await world.sql(`insert into ${table} select * from before_${table}`);
    await world.sql(`drop table before_${table}`);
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
