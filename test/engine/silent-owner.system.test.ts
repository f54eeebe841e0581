import { expect, test } from "vitest";
import { startRush, untilOwned } from "../support/fleet.js";
import { together, useWorld } from "../support/world.js";

const world = useWorld();

test("a call that a silent owner may have run, and no round can settle, blames the owner and not MySQL", async () => {
  const sku = await world.item(1_000_000);
  const fleet = await together(2, () => world.openBehindProxy("redis"));
  const gateways = fleet.map(({ gateway }) => gateway);
  const rush = startRush(gateways, sku, {
    buy: (gateway, request) => gateway.reserve(request).catch((error) => error),
  });
  const owner = await untilOwned(gateways, sku);
  fleet.find(({ gateway }) => gateway === owner).proxy.become("silent");
  const unlock = await world.lockRows(sku);
  const inDoubt = () => rush.results.find(({ code }) => code === "outcome_unknown");
  await expect.poll(inDoubt).toBeDefined();
  await unlock();
  expect(inDoubt().message).toMatch(/^The gateway that was serving this item went silent.*same request again/);
});
