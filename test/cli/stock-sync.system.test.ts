import { utimes } from "node:fs/promises";
import { expect, test } from "vitest";
import { saved } from "../support/files.js";
import { envOf, runCli } from "../support/processes.js";
import { times, useWorld } from "../support/world.js";

const world = useWorld();
const run = (...args) => runCli(args, envOf(world.urls));
async function sync(content, ...flags) {
  const file = await saved(content);
  // The kernel's clock for files lags by some milliseconds, which would date the count before the test's last sale.
  const now = new Date(Date.now() + 1);
  await utimes(file, now, now);
  return run("items", "import", file, ...flags);
}
const adjustments = async () => (await world.events()).filter(({ type }) => type === "item.adjusted");

test("a sync shows its changes first, changes only what differs, and says what fell short", async () => {
  for (const sku of ["same", "more", "short"]) await world.gateway.items.create({ sku, stock: 5 });
  await world.hold("same", 1, { quantity: 2, confirm: true });
  await world.hold("short", 1, { quantity: 3 });
  const file = "sku,stock\nsame,3\nmore,12\nshort,2\nnew,7\n";
  expect((await sync(file, "--set", "unsold", "--new", "create", "--dry-run")).stdout.split("\n")).toEqual([
    expect.stringMatching(/^Counted at 20\S+Z, when the file was last changed/),
    "new: new, with 7",
    "more: unsold 5 → 12",
    "short: unsold 5 → 3",
    "short: 1 short. The file has 2, but holds have 3.",
    "Would create 1 item. Would change 2 items. Left 1 existing item unchanged. 1 item fell short.",
    "",
  ]);
  expect(await adjustments()).toEqual([]);

  const apply = async () =>
    JSON.parse((await sync(file, "--set", "unsold", "--new", "create", "--actor", "depot", "--json")).stdout);
  const short = [{ sku: "short", short: 1 }];
  expect(await apply()).toMatchObject({ ok: true, created: 1, changes: [{ sku: "more" }, { sku: "short" }], short });
  expect(await apply()).toMatchObject({ ok: true, created: 0, changes: [], short });
  expect((await adjustments()).map(({ data }) => [data.delta, data.actor])).toEqual([
    [7, "depot"],
    [-2, "depot"],
  ]);
  expect((await run("items", "set-stock", "same", "--stock", "1")).stdout).toMatch(/^stock +2$.*is 1 short/ms);
  await world.expectBooks("same", { stock: 2, sold: 2 });
});

test("bad rows stop everything, or are skipped with whatever depends on them", async () => {
  await world.gateway.items.create({ sku: "seats", units: [{ id: "a" }] });
  const file = "sku,stock,pools\ngood,1,\ntwice,1,\ntwice,2,\nchild,1,twice\nseats,4,\n";
  expect(await sync(file, "--set", "stock", "--new", "create")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/warehouse.*named units/s),
  });
  expect(await world.gateway.items.get("good")).toBeNull();
  const { stdout, stderr } = await sync(`${file}below,-1,\n`, "--set", "stock", "--new", "create", "--skip-bad-rows");
  expect(stdout).toBe("Created 1 item. Changed 0 items. Skipped 5 rows.\n");
  expect(stderr.match(/^Row \d/gm)).toEqual([3, 4, 5, 6, 7].map((row) => `Row ${row}`));
  expect((await sync("sku,stock\nx,-1", "--skip-bad-rows")).code).toBe(1);
});

test("a sync of many batches sets every item", async () => {
  const fileOf = (more) => `sku,stock\n${times(600, (at) => `bulk-${at},${at + more}`).join("\n")}`;
  await sync(fileOf(0));
  expect((await sync(fileOf(1), "--set", "stock")).stdout).toBe("Created 0 items. Changed 600 items.\n");
  const wrong = "select sku from sg_items where sku like 'bulk-%' and stock <> substr(sku, 6) + 1";
  expect(await world.sql(wrong)).toEqual([]);
  await world.expectBooks("bulk-599", { available: 600 });
});

test("a sync that cannot set an item says so, and fails", async () => {
  const sku = await world.item(1);
  await world.hold(sku, 1, { confirm: true });
  const ended = await sync(`sku,stock\n${sku},${10 ** 12}`, "--set", "unsold");
  expect(ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Stopped before the end.*raise the stock above/),
  });
});

test("a sync lists the skus that no item has, with their near matches, and applies the other rows", async () => {
  await sync("sku,stock\nMug-12M,10\n0071,10\nplate,10\n");
  const file = "sku,stock\nMUG-12M,0\n71,0\nplate,4\nbowl,1\n";
  const listed = /Row 2.*"MUG-12M"\. Is it "Mug-12M"\?\nRow 3.*Is it "0071"\?\nRow 5.*"bowl"\.\n.*--new create/;
  expect(await sync(file, "--set", "stock")).toMatchObject({ code: 1, stderr: expect.stringMatching(listed) });
  await world.expectBooks("plate", { stock: 4 });
  const [skipped, ...refused] = await Promise.all([
    sync(file, "--set", "stock", "--new", "skip", "--json"),
    sync(file, "--set", "stock", "--new", "create"),
    sync(file),
  ]);
  expect(skipped.code).toBe(0);
  expect(JSON.parse(skipped.stdout).unknown).toMatchObject([{ row: 2, similar: "Mug-12M" }, {}, { similar: null }]);
  for (const { stderr } of refused) expect(stderr).toMatch(/"MUG-12M" would be a second item beside "Mug-12M"/);
  expect(await world.sql("select sku from sg_items where sku in ('MUG-12M', '71', 'bowl')")).toEqual([]);

  await sync(file, "--set", "stock", "--new", "create", "--allow-similar");
  await world.expectBooks("MUG-12M", { stock: 0 });
});

test("a count goes by the file's time, so what was sold since is not put back", async () => {
  const [sku, even] = [await world.item(20), await world.item(20)];
  const file = await saved(`sku,stock\n${sku},14\n${even},16\n`);
  const countedAt = new Date();
  await utimes(file, countedAt, countedAt);
  for (const each of [sku, even]) await world.hold(each, 1, { quantity: 4, confirm: true });
  const apply = (...flags) => run("items", "import", file, "--set", "unsold", ...flags);
  const changesOf = async (...flags) => JSON.parse((await apply("--json", ...flags)).stdout).changes;

  const [planned, asGiven, now, future] = await Promise.all([
    changesOf("--dry-run"),
    changesOf("--dry-run", "--as-of", countedAt.toISOString()),
    changesOf("--dry-run", "--as-of", "now"),
    apply("--as-of", "2999-01-01T00:00:00Z"),
  ]);
  expect(planned).toMatchObject([
    { sku, from: 16, to: 10 },
    { sku: even, from: 16, to: 12 },
  ]);
  expect(asGiven).toEqual(planned);
  expect(now).toMatchObject([{ sku, to: 14 }]);
  expect(future).toMatchObject({ code: 2, stderr: expect.stringMatching(/is in the future\. Pass --as-of/) });

  expect(await changesOf()).toEqual(planned);
  await world.expectBooks(sku, { available: 10, sold: 4 });
  expect((await apply()).stdout).toMatch(new RegExp(`^Counted at ${countedAt.toISOString()}.*Changed 0 items`, "s"));
});

test("a count that matches the item replaces an earlier one that it was short of", async () => {
  const sku = await world.item(3);
  await world.hold(sku, 1, { quantity: 3 });
  await world.gateway.items.setStock(sku, { idempotencyKey: "k", stock: 1 });
  await sync(`sku,stock\n${sku},3`, "--set", "stock");
  await world.expectBooks(sku, { stock: 3, short: 0 });
});
