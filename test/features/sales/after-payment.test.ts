import { expect, test } from "vitest";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);

test("an exchange is all or nothing, and counts only the difference towards the limit", async () => {
  const sku = await create({ units: hall(1, 5), perUserLimit: 2 });
  const seats = (...units) => [{ sku, units }];
  const { id } = await sell("ann", seats("A-1", "A-2"));
  await sell("bob", seats("A-5"));
  const { exchange } = world.gateway;
  expect(await exchange(id, { ...newKey(), lines: seats("A-4", "A-5") })).toMatchObject({ code: "units_taken" });
  const request = { ...newKey(), lines: seats("A-2", "A-3"), metadata: { at: "door" } };
  const reservation = { status: "confirmed", lines: [{ units: ["A-2", "A-3"] }], metadata: { at: "door" } };
  expect(await exchange(id, request)).toMatchObject({ replayed: false, reservation });
  expect(await exchange(id, request)).toMatchObject({ replayed: true, reservation });
  expect(await reserve("cat", seats("A-1"), { confirm: true })).toMatchObject({ ok: true });
  expect(await soldOf(sku)).toEqual([4]);
});

test("a gift counts for both, and needs no open sale", async () => {
  const sku = await create({ units: hall(1, 5), perUserLimit: 2 });
  const { id } = await sell("ann", [{ sku, quantity: 2 }]);
  await world.gateway.items.update(sku, { paused: true });
  const request = { ...newKey(), toUserId: "bob", lines: [{ sku, units: ["A-2"] }] };
  const { received } = await world.gateway.transfer(id, request);
  expect(received).toMatchObject({
    userId: "bob",
    status: "confirmed",
    transferredFrom: id,
    lines: [{ units: ["A-2"] }],
  });
  expect(await world.gateway.transfer(id, request)).toMatchObject({ replayed: true, received: { id: received.id } });
  await world.gateway.items.update(sku, { paused: false });
  expect(await reserve("ann", [{ sku, quantity: 1 }])).toMatchObject({ code: "limit_reached", used: 2 });
  expect(await reserve("bob", [{ sku, quantity: 2 }])).toMatchObject({ code: "limit_reached", used: 1 });
  expect(await world.gateway.refund(id, { ...newKey(), lines: request.lines })).toMatchObject({ code: "over_refund" });
  expect(await soldOf(sku)).toEqual([2]);
});
