import { expect, test } from "vitest";
import { changeOf } from "../../src/features/sales/on-reservation.js";
import { Gateway } from "./gateway.js";
import { Shop } from "./workload/shop.js";
import { createWorld } from "./world.js";

test("a revival that a silent owner has made is not reported as refused, though it would be by now", async () => {
  const world = createWorld(1);
  const { scheduler, mysql } = world;
  const shop = new Shop(world);
  world.gateways.push(new Gateway(world, "gateway", { maxWaiting: 1000, hasRedis: false }));
  const [{ engine }] = world.gateways;

  async function play() {
    const lines = [{ sku: "narrow", quantity: 1 }];
    const { id } = (await shop.call(shop.order({ lines, confirm: false, holdMs: 20, waitMs: 3000 }))).reservation;
    await scheduler.sleep(2000);
    const command = changeOf(mysql.reservations.get(id).last, { kind: "extend", holdMs: 20, revive: true });
    const fence = { tag: 7, from: mysql.now, until: shop.timeIn(500, 500) };
    const runAs = (side) =>
      new Promise((resolve) => engine.runForwarded({ command, waitMs: 3000, fence: { ...fence, side } }, resolve));

    expect(await runAs("owner")).toMatchObject({ ok: true, replayed: false });
    await shop.submit({ kind: "update", sku: "narrow", changes: { paused: true } });
    await scheduler.sleep(2000);
    return runAs("sender");
  }

  expect(await scheduler.run(play())).toMatchObject({ code: "outcome_unknown" });
});
