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

/** A time by the database's clock that is later than all that has happened, and earlier than all that will. */
async function moment() {
  const read = async () => (await world.sql("select floor(unix_timestamp(now(3)) * 1000) as ms"))[0].ms;
  const at = Number(await read()) + 1;
  await expect.poll(async () => Number(await read()), { interval: 1 }).toBeGreaterThan(at);
  return new Date(at).toISOString();
}

test.each([0, 14])("a count of %i keeps an older one out, and not one of the same time", async (unsold) => {
  const sku = await world.item(14);
  const [older, newer] = [await moment(), await moment()];
  await count(sku, { unsold, asOf: newer });
  const refusal = { code: "invalid_request", field: "asOf", message: expect.stringContaining(newer) };
  await expect(count(sku, { unsold: 20, asOf: older })).rejects.toMatchObject(refusal);
  await world.expectBooks(sku, { available: unsold });
  expect(await count(sku, { unsold: 3, asOf: newer })).toMatchObject({ item: { available: 3 } });
});

test("withdrawals since a count are taken off it, but not earlier ones, additions or a paid-off shortfall", async () => {
  const sku = await world.item(50);
  await adjust(sku, -1);
  const id = await world.hold(sku, 1, { quantity: 2 });
  await count(sku, { unsold: 0 });
  const asOf = await moment();
  await world.gateway.release(id);
  await adjust(sku, 30);
  await adjust(sku, -10);
  expect(await count(sku, { unsold: 40, asOf })).toMatchObject({ item: { available: 30 } });
});

test("an import lists and skips the items with a later count, and its own unchanged counts stand too", async () => {
  const [recounted, same, other] = [await world.item(14), await world.item(14), await world.item(1)];
  const [older, asOf] = [await moment(), await moment()];
  await count(recounted, { unsold: 0 });
  const file = await saved(`sku,stock\n${recounted},14\n${same},14\n${other},14\n`);
  const run = (set) => runCli(["items", "import", file, "--set", set, "--as-of", asOf, "--json"], envOf(world.urls));
  const [unsold, stock] = await Promise.all([run("unsold"), run("stock")]);
  const outdated = [{ row: 2, sku: recounted }];
  expect(JSON.parse(unsold.stdout)).toMatchObject({ ok: true, existing: 1, changes: [{ sku: other }], outdated });
  expect(stock.stdout + stock.stderr).toContain("--as-of goes with --set unsold");
  await world.expectBooks(recounted, { available: 0 });
  await expect(count(same, { unsold: 20, asOf: older })).rejects.toMatchObject({ field: "asOf" });
});

test("a pool's count takes off what was drawn on it, though the tier's sku has passed to another pool's", async () => {
  const { items, refund } = world.gateway;
  const [first, second] = [await world.item(20), await world.item(20)];
  const tier = await world.item(10, { pools: [first] });
  const asOf = await moment();
  const early = await world.hold(tier, 1, { quantity: 3, confirm: true });
  await items.update(tier, { paused: true });
  await items.archive(tier);
  await items.create({ sku: tier, stock: 10, pools: [second] });
  await world.hold(tier, 2, { quantity: 5, confirm: true });
  await refund(early, { idempotencyKey: "k", lines: [{ sku: tier, quantity: 1 }] });
  for (const [sku, available] of [
    [first, 8],
    [second, 5],
    [tier, 5],
  ]) {
    await count(sku, { unsold: 10, asOf });
    await world.expectBooks(sku, { available });
  }
});
