import { expect, test } from "vitest";
import { boxOfficeOf } from "../support/box-office.js";
import { saved } from "../support/files.js";
import { envOf, runCli } from "../support/processes.js";
import { times, useWorld } from "../support/world.js";

const [world, other] = [useWorld(), useWorld()];
const { sell, soldOf } = boxOfficeOf(world);
const importInto = async ({ urls }, content, flags = "") =>
  runCli(["items", "import", await saved(content), ...flags.split(" ").filter(Boolean)], envOf(urls));

test("an export imports again to the same items, and changes nothing where it came from", async () => {
  const { items } = world.gateway;
  const limits = [
    { by: "ca|rd", max: 1 },
    { by: "user", max: 2, windowMs: 90_000 },
  ];
  await items.create({ sku: "z-run", unlimited: true, poolOnly: true, limits });
  await items.create({ sku: "y=2", stock: 50, pools: ["z-run"] });
  await items.create({ sku: "x-family", stock: 5, pools: [{ sku: "y=2", quantity: 4 }] });
  await items.allocate("y=2", { sku: "b-flash", quantity: 20 });
  await items.create({ sku: "a-type", unlimited: true, pools: ["b-flash", "x-family", "y=2"] });
  const before = (await items.list()).items;
  expect(before).toHaveLength(5);
  const { stdout: file } = await runCli(["items", "export"], envOf(world.urls));
  expect(file).not.toMatch(/\d{9}/);

  expect(await importInto(other, file)).toMatchObject({ stderr: "", stdout: "Created 5 items.\n" });
  expect((await other.gateway.items.list()).items).toEqual(before);
  await boxOfficeOf(other).soldOf("y=2", "b-flash");
  for (const flags of ["", "--set stock", "--set unsold --as-of now"])
    expect((await importInto(world, file, flags)).stdout).toContain("Left 5 existing items unchanged.");
  expect((await items.list()).items).toEqual(before);
});

test("a cancelled item's export does not put it on sale elsewhere", async () => {
  await world.gateway.items.create({ sku: "called-off", stock: 5 });
  await world.gateway.items.cancel("called-off");
  const { stdout: file } = await runCli(["items", "export"], envOf(world.urls));
  expect((await importInto(world, file)).stdout).toContain("existing items unchanged.");
  expect((await importInto(other, file)).stdout).toContain("Created 1 item.");
  expect(await other.gateway.items.get("called-off")).toMatchObject({ state: "paused" });
});

test("circles, pools that are too deep and an allocation of a stored item are refused by row", async () => {
  await world.gateway.items.create({ sku: "d0", stock: 1 });
  await world.gateway.items.create({ sku: "d1", stock: 1, pools: ["d0"] });
  await world.gateway.items.create({ sku: "d2", stock: 1, pools: ["d1"] });
  const file = "sku,stock,pools,allocatedFrom\nd4,1,d3,\nd3,1,d2,\nhen,1,egg,\negg,1,hen,\nextra,1,,d2\n";
  const { stdout, stderr } = await importInto(world, file, "--skip-bad-rows");
  expect(stderr).toMatch(/^Row 2.*at most 3 deep.*\nRow 4.*circle.*\nRow 5, column pools.*\nRow 6.*items allocate/);
  expect(stdout).toBe("Created 1 item. Skipped 4 rows.\n");
  const chain = times(20_000, (at) => `link-${at},1,${at > 0 ? `link-${at - 1}` : ""}`);
  expect((await importInto(world, `sku,stock,pools\n${chain.join("\n")}`)).stderr).toMatch(/^Row 6.*at most 3 deep/);
});

test("a count of a source includes its allocations, and neither those nor an unlimited item take one", async () => {
  const { items } = world.gateway;
  await items.create({ sku: "tv", stock: 100 });
  await items.create({ sku: "ebook", unlimited: true });
  await items.allocate("tv", { sku: "tv-flash", quantity: 20 });
  const asOf = new Date().toISOString();
  await sell("ann", [{ sku: "tv-flash", quantity: 5 }]);
  const count = (rows, flags) => importInto(world, `sku,stock\n${rows}`, flags);

  expect((await count("tv,100", `--set unsold --as-of ${asOf}`)).stdout).toContain("Left 1 existing item");
  // As many as the source has by itself.
  expect(JSON.parse((await count("tv,80", "--set stock --json")).stdout).changes).toMatchObject([
    { from: 100, to: 80 },
  ]);
  expect(await items.get("tv")).toMatchObject({ stock: 60, allocated: 20 });
  expect((await count("tv,10", "--set unsold --as-of now --dry-run")).stdout).toMatch(/75 → 15\ntv: 5 short/);
  expect(await count("tv-flash,20\nebook,3\ntv,7", "--set stock")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^Row 2.*A count of "tv" includes it.*\nRow 3.*is unlimited/),
  });
  expect(await soldOf("tv", "tv-flash")).toEqual([0, 5]);
  expect((await items.get("tv")).stock).toBe(60);
});

test("an import cannot bring back a seat that an allocation has", async () => {
  const { items } = other.gateway;
  await items.create({ sku: "hall", units: [{ id: "A-1", row: "A", place: 1 }] });
  await items.allocate("hall", { sku: "hall-house", units: ["A-1"] });
  const file = await saved("sku,id,row,place\nhall,A-1,A,1\n");
  const { stderr } = await runCli(["units", "import", file, "--add", "--restore"], envOf(other.urls));
  expect(stderr).toContain("is an allocation or has some");
  await other.expectBooks("hall", { stock: 0 });
});
