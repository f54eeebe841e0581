import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { saved } from "../../support/files.js";
import { envOf, ROOT, runCli } from "../../support/processes.js";
import { order, useWorld } from "../../support/world.js";

const world = useWorld();
const unitsOf = (ids) => ids.map((id) => ({ id }));
const withCodes = (...ids) => world.item(undefined, { secret: true, units: unitsOf(ids) });
const create = (sku, ids, gateway = world.gateway) => gateway.items.create({ sku, secret: true, units: unitsOf(ids) });
const adjust = (sku, input, gateway = world.gateway) =>
  gateway.items.adjust(sku, { idempotencyKey: randomUUID(), ...input });
const taken = (field) => ({
  code: "invalid_request",
  field,
  message: expect.stringMatching(/^(?!.*CODE).*another item/),
});

test("a code goes into one item only, while the ids of seats may repeat", async () => {
  const [first, second] = [await withCodes("CODE-1", "CODE-2"), await withCodes("CODE-3")];
  await expect(create("twin", ["CODE-4", "CODE-2"])).rejects.toMatchObject(taken("units[1].id"));
  await expect(adjust(second, { add: unitsOf(["CODE-4", "CODE-1"]) })).rejects.toMatchObject(taken("add[1].id"));
  expect(await create(first, ["CODE-1", "CODE-2"])).toMatchObject({ code: "item_exists" });
  expect(await world.gateway.items.get("twin")).toBeNull();

  expect(await adjust(second, { add: unitsOf(["CODE-4"]) })).toMatchObject({ ok: true });
  await expect(create("twin", ["CODE-4"])).rejects.toMatchObject(taken("units[0].id"));
  for (const sku of ["friday", "saturday"])
    expect(await world.gateway.items.create({ sku, units: unitsOf(["A-1"]) })).toMatchObject({ ok: true });
});

test("a removed code may move to another item, and one that is removed and added at once stays", async () => {
  const [from, to] = [await withCodes("moves", "stays"), await withCodes()];
  await adjust(from, { remove: ["moves", "stays"], add: unitsOf(["stays"]) });
  expect(await adjust(to, { add: unitsOf(["moves"]) })).toMatchObject({ ok: true });
  await expect(adjust(to, { add: unitsOf(["stays"]) })).rejects.toMatchObject(taken("add[0].id"));
  await expect(adjust(from, { add: unitsOf(["moves"]) })).rejects.toMatchObject(taken("add[0].id"));
});

test("an archived item gives up its unsold codes, and never one that was shown", async () => {
  const sku = await withCodes("sold", "refunded", "left");
  await world.hold(sku, 1, { confirm: true });
  await world.gateway.refund(await world.hold(sku, 2, { confirm: true }), { idempotencyKey: "k", all: true });
  await world.gateway.items.update(sku, { closesAt: "2001-01-01T00:00:00Z" });
  expect(await world.gateway.items.archive(sku)).toMatchObject({ ok: true });
  for (const code of ["sold", "refunded"])
    await expect(create(sku, [code])).rejects.toMatchObject(taken("units[0].id"));
  expect(await create(sku, ["left"])).toMatchObject({ ok: true });
});

test.each([
  ["is created with", (code, gateway) => create(`second-${code}`, [code], gateway), "units[0].id"],
  ["is given", async (code, gateway) => adjust(await withCodes(), { add: unitsOf([code]) }, gateway), "add[0].id"],
])("an item that %s a code loses the race to one that has written it", async (_, arrive, field) => {
  const code = randomUUID();
  const [early, late] = [await world.openBehindProxy("mysql"), await world.openBehindProxy("mysql")];
  // The second has passed every check, and the first has not committed.
  const checked = late.proxy.hold(/insert into `sg_codes`/);
  const second = arrive(code, late.gateway).catch((error) => error);
  const write = await checked;
  const written = early.proxy.hold(/^.{0,8}commit/s);
  const first = create(`first-${code}`, [code], early.gateway);
  const commit = await written;
  write();
  await world.rowWaiters();
  commit();
  expect(await first).toMatchObject({ ok: true });
  expect(await second).toMatchObject(taken(field));
});

test("the migration takes in the stored codes, and two items that share one both go on working", async () => {
  const [first, second] = [await withCodes("old", "revoked"), await withCodes("other")];
  await adjust(first, { remove: ["revoked"] });
  await world.sql("update sg_units set id = 'old' where id = 'other'");
  const gateway = await world.open();
  const sell = async (sku) => (await gateway.reserve(order(sku, 1, { confirm: true }))).reservation.lines[0].units;
  expect(await sell(first)).toEqual(["old"]);
  await world.sql("delete from sg_codes");
  // A later migration drops the column that marked archived items, of which there are none here.
  const statements = readFileSync(join(ROOT, "drizzle/0013_counts_and_codes.sql"), "utf8").split(
    "--> statement-breakpoint",
  );
  await world.sql(
    statements
      .find((statement) => statement.includes("INTO `sg_codes`"))
      .replace("item_id, former_sku,", "item_id, null as former_sku,"),
  );

  expect(await adjust(second, { remove: ["old"], add: unitsOf(["revoked"]) }, gateway)).toMatchObject({ ok: true });
  await expect(create("third", ["old"])).rejects.toMatchObject(taken("units[0].id"));
  expect(await sell(second)).toEqual(["revoked"]);
});

async function importCodes(sku, ids, ...flags) {
  const args = ["units", "import", await saved(ids.join("\n")), "--no-header", "--sku", sku, "--json", ...flags];
  return JSON.parse((await runCli(args, envOf(world.urls))).stdout);
}

test("an import leaves out a code that was removed from an archived item, unless told to restore it", async () => {
  const ids = ["GOOD-1", "REVOKED-1", "REVOKED-2"];
  const sku = await withCodes(...ids);
  await adjust(sku, { remove: ids.slice(1) });
  await world.gateway.items.cancel(sku);
  await world.gateway.items.archive(sku);
  expect(await importCodes(sku, ids, "--secret")).toMatchObject({ created: [{ units: 1 }], removed: 2 });
  expect(await importCodes(sku, ids, "--secret", "--add")).toMatchObject({ added: [], removed: 2 });
  expect(await importCodes("restored", [ids[1]], "--secret", "--restore")).toMatchObject({ created: [{ units: 1 }] });
  await expect(adjust(sku, { add: unitsOf([ids[1]]) })).rejects.toMatchObject(taken("add[0].id"));
});

test("of two items that take over one removed code at once, one is refused", async () => {
  const [from, first, second] = [await withCodes("freed"), await withCodes(), await withCodes()];
  await adjust(from, { remove: ["freed"] });
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  const checked = proxy.hold(/insert into `sg_codes`/);
  const late = adjust(second, { add: unitsOf(["freed"]) }, gateway).catch((error) => error);
  const write = await checked;
  expect(await adjust(first, { add: unitsOf(["freed"]) })).toMatchObject({ ok: true });
  write();
  expect(await late).toMatchObject(taken("add[0].id"));
});

test("an item that is not secret cannot have another's code, except as the id of a seat", async () => {
  const { items } = world.gateway;
  await withCodes("CODE-live");
  const [seat, code] = [{ id: "CODE-live", place: 1 }, { id: "CODE-live" }];
  const units = [{ id: "A-1", place: 1 }, code];
  await expect(items.create({ sku: "open", units })).rejects.toMatchObject(taken("units[1].id"));
  expect(await importCodes("open", [code.id], "--no-secret")).toMatchObject({ ok: false });
  expect(await items.create({ sku: "open", units: [] })).toMatchObject({ ok: true });
  await expect(adjust("open", { add: [code] })).rejects.toMatchObject(taken("add[0].id"));
  expect(await adjust("open", { add: [seat] })).toMatchObject({ ok: true });
});
