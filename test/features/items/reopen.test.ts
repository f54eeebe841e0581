import { expect, test } from "vitest";
import { useWorld } from "../../support/world.js";

const world = useWorld();

test.each([false, true])("reopen refuses until a cancellation has ended (confirmed: %s)", async (confirm) => {
  const sku = await world.item(2);
  const id = await world.hold(sku, "ana", { confirm });
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  const walking = proxy.hold(/sg_reservations/);
  const cancelled = gateway.items.cancel(sku);
  const goOn = await walking;
  const refusal = { code: "invalid_state", message: expect.stringContaining("finish the cancellation first") };
  expect(await world.gateway.items.reopen(sku)).toMatchObject(refusal);
  goOn();
  expect(await cancelled).toMatchObject({ ok: true });
  expect(await world.statusOf(id)).toBe(confirm ? "refunded" : "released");
  expect(await world.gateway.items.reopen(sku)).toMatchObject({ item: { state: "on_sale", available: 2 } });
});

test("an item reopens paused if its queue has ended since it was cancelled", async () => {
  const { items, queues } = world.gateway;
  const skus = [await world.item(1), await world.item(1)];
  await queues.create({ name: "raffle", skus, grants: "hold", drawAt: "2999-01-01T00:00:00Z" });
  await items.cancel(skus[0]);
  expect(await items.reopen(skus[0])).toMatchObject({ item: { paused: false } });

  for (const sku of skus) await items.cancel(sku);
  for (const sku of skus) expect(await items.reopen(sku)).toMatchObject({ item: { state: "paused" } });
  await items.update(skus[0], { paused: false });
  await items.cancel(skus[0]);
  expect(await items.reopen(skus[0])).toMatchObject({ item: { state: "on_sale" } });
});
