import { expect, test } from "vitest";
import { envOf, runCli } from "../support/processes.js";
import { useWorld } from "../support/world.js";

const world = useWorld();

test("sales are printed by the zone's days, or written as CSV in which a sku is no formula", async () => {
  await world.gateway.items.create({ sku: "=1+1", stock: 5 });
  await world.hold("=1+1", "ann", { quantity: 2, confirm: true });
  await world.sql("update sg_event_batches set at = '2024-06-01 19:00'");
  const period = ["--from", "2024-06-01T00:00:00Z", "--to", "2024-06-03T00:00:00Z", "--per", "day"];
  const sales = (...more) => runCli(["sales", ...period, "--time-zone", "Asia/Kolkata", ...more], envOf(world.urls));
  const [shown, csv] = await Promise.all([sales(), sales("--sku", "=1+1", "--csv")]);
  expect(shown.stdout).toMatch(/2024-06-02 00:00 +│ =1\+1 │ 0 +│ 2 /);
  expect(csv.stdout.split("\r\n")).toEqual([
    "sku,start,localStart,held,sold,refunded,expired",
    "'=1+1,2024-06-01T18:30:00.000Z,2024-06-02 00:00,0,2,0,0",
    "",
  ]);
});
