import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { saved } from "../../support/files.js";
import { envOf, runCli } from "../../support/processes.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();
const count = (sku, input) => world.gateway.items.setStock(sku, { idempotencyKey: randomUUID(), ...input });
const adjust = (sku, delta) => world.gateway.items.adjust(sku, { idempotencyKey: randomUUID(), delta });

test("writing off a sale lowers the shelf's shortfall only if it was confirmed after the count", async () => {
  const sku = await world.item(3);
  const [before, after] = [await world.hold(sku, 1, { confirm: true }), await world.hold(sku, 2, { quantity: 2 })];
  const writeOff = (id) => world.gateway.refund(id, { idempotencyKey: "k", all: true, restock: false });
  await count(sku, { unsold: 0 });
  await world.gateway.confirm(after);
  await writeOff(before);
  await world.expectBooks(sku, { short: 2 });
  await writeOff(after);
  await adjust(sku, 5);
  await world.expectBooks(sku, { short: 0, available: 5 });
});
