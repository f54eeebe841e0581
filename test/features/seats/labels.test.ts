import { expect, test } from "vitest";
import { readUnitFile } from "../../../src/cli/files/units/read-units.js";
import { asRequested } from "../../../src/features/seats/new-units.js";
import { saved } from "../../support/files.js";
import { envOf, runCli } from "../../support/processes.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();
const labelsOf = async (sku) => (await world.gateway.items.units(sku)).units.map(({ label }) => label);

test("a label goes with its seat through allocate, move and a return to the plan", async () => {
  const { items } = world.gateway;
  const units = [{ id: "a", label: "007" }, { id: "b", label: "12a" }, { id: "c" }];
  await items.create({ sku: "hall", units });
  await items.allocate("hall", { sku: "house", units: ["a", "b"] });
  expect([await labelsOf("hall"), await labelsOf("house")]).toEqual([[null], ["007", "12a"]]);
  const add = [{ id: "a" }, { id: "b", label: "13" }];
  await items.adjust("house", { idempotencyKey: "renumber", remove: ["a", "b"], add });
  await items.move({ idempotencyKey: "back", from: "house", to: "hall", units: ["a", "b"] });
  expect(await labelsOf("hall")).toEqual(["007", null, "13"]);
  await world.expectBooks("hall", { stock: 3 });
});

test("a pretix seat's number is its label, and a plan that was stored without labels still imports", async () => {
  const seats = [{ seat_guid: "g", seat_number: "12a", category: "stalls", position: { x: 0, y: 0 } }];
  const file = await saved(JSON.stringify({ zones: [{ rows: [{ row_number: "1", seats }] }] }));
  const run = (...args) => runCli(["units", ...args], envOf(world.urls));
  await run("import", file);
  const exported = await readUnitFile(await saved((await run("export", "stalls")).stdout), {});
  expect(exported.units).toMatchObject([{ unit: { id: "g", label: "12a" } }]);
  await world.sql("update sg_units set label = null where id = 'g'");
  expect(await run("import", file)).toMatchObject({ code: 0, stdout: expect.stringContaining("unchanged") });
});

test("a sheet's seat is the label, unless it gives another", async () => {
  const { units } = await readUnitFile(await saved("sku,seat,label\ns,1,\ns,2,Box 2"), {});
  expect(units.map(({ unit }) => unit.label)).toEqual(["1", "Box 2"]);
});

test("--column names the label's column, also by number", async () => {
  const read = async (file, flags) =>
    (await readUnitFile(await saved(file), flags)).units.map(({ unit }) => unit.label);
  expect(await read("sku,seat,Printed\ns,1,007", { column: [["label", "Printed"]] })).toEqual(["007"]);
  expect(await read("007,1", { sku: "s", header: false, column: Object.entries({ seat: "2", label: "1" }) })).toEqual([
    "007",
  ]);
});

test("items adjust gives each added seat its label", async () => {
  await world.gateway.items.create({ sku: "box", units: [{ id: "a" }] });
  const adjust = (flags) => runCli(["items", "adjust", "box", ...flags.split(" ")], envOf(world.urls));
  expect(await adjust("--add b --add c --label 2")).toMatchObject({ code: 2 });
  expect(await adjust("--add b --label 2 --add c --label 2a")).toMatchObject({ code: 0 });
  expect(await labelsOf("box")).toEqual([null, "2", "2a"]);
});

test("an addition without labels is compared as earlier releases stored it", () => {
  expect(JSON.stringify(asRequested([{ id: "a" }]))).toBe(
    '[{"id":"a","section":null,"row":null,"place":null,"rank":0,"x":null,"y":null,"accessible":false}]',
  );
});
