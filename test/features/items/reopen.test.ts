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

test.each(["cancel", "reopen"])("a turn during which %s is called on one item goes back to its place", async (call) => {
  const { items, queues } = await world.open({ jobs: true });
  const skus = [await world.item(1), await world.item(1)];
  await queues.create({ name: call, skus, grants: "turn", grantMs: 60_000 });
  if (call === "reopen") await items.cancel(skus[0]);
  await queues.join(call, { userId: "ana" });
  await expect.poll(() => queues.entry(call, "ana")).toMatchObject({ state: "granted" });
  await items[call](skus[0]);
  await world.sql("update sg_entries set granted_until = utc_timestamp(3), due_at = granted_until where queue = ?", [
    call,
  ]);

  const ending = async () =>
    (await world.events()).find(({ type, data }) => data.queue === call && /returned|lapsed/.test(type))?.type;
  await expect.poll(ending).toBe("entry.returned");
});
