import { expect, test } from "vitest";
import { useWorld } from "../../support/world.js";

const world = useWorld();

test("a late payment that is partly refunded is listed with what is left", async () => {
  const { items, confirm, refund, reservations } = world.gateway;
  const sku = await world.item(3);
  const id = await world.hold(sku, "ana", { quantity: 3 });
  await items.cancel(sku);
  expect(await confirm(id, { paymentId: "late" })).toMatchObject({ code: "refund_due" });
  await refund(id, { idempotencyKey: "two", lines: [{ sku, quantity: 2 }] });
  expect((await reservations.toPayBack()).payments).toMatchObject([{ cause: "late", lines: [{ sku, quantity: 1 }] }]);
});
