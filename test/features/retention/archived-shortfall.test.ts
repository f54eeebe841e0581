import { expect, test } from "vitest";
import { readFeed } from "../../support/books-from-events.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();

test("an item's shortfall ends with its archiving, so a later refund adjusts nothing", async () => {
  const { gateway } = world;
  const sku = await world.item(2);
  const id = await world.hold(sku, "ana", { quantity: 2, confirm: true });
  expect(await gateway.items.setStock(sku, { idempotencyKey: "count", stock: 0 })).toMatchObject({ short: 2 });
  expect(await gateway.items.archive(sku)).toMatchObject({ ok: true });
  const { next } = await readFeed(gateway);

  expect(await gateway.refund(id, { idempotencyKey: "refund", all: true })).toMatchObject({ ok: true });
  expect((await readFeed(gateway, next)).events.map(({ type }) => type)).toEqual(["reservation.refunded"]);
});
