import { expect, test } from "vitest";
import { envOf, runCli } from "../support/processes.js";
import { useWorld } from "../support/world.js";

const world = useWorld();
const run = (line) => runCli(line.split(" "), envOf(world.urls));
const json = async (line) => JSON.parse((await run(`${line} --json`)).stdout);

test("an item is created, changed and shown", async () => {
  await world.gateway.items.create({ sku: "venue", stock: 9 });
  const created = await json("items create 007 --stock 5 --pool venue --per-user-limit 2 --paused --category c");
  expect(created.item).toMatchObject({ sku: "007", stock: 5, pools: ["venue"], perUserLimit: 2, paused: true });
  expect((await json("items update 007 --shards 2 --clear per-user-limit")).item).toMatchObject({
    shards: 2,
    perUserLimit: null,
    paused: true,
    category: "c",
  });
  const [resumed] = await Promise.all([
    json("items update 007 --no-paused"),
    run("items adjust 007 --delta -2 --key k"),
  ]);
  expect(resumed.item.paused).toBe(false);
  const [again, page] = await Promise.all([run("items adjust 007 --delta -2 --key k"), run("items list --limit 1")]);
  expect(again.stdout).toMatch(/^stock +3$.*nothing changed/ms);
  expect(page.stdout).toMatch(/007 +│ 3 .*pools: venue.*--after='007'/s);
});

test("a reservation is found, refunded and released, and its text cannot steer the terminal", async () => {
  const sku = await world.item(9);
  const sold = await world.hold(sku, "ana", { quantity: 3, confirm: true, paymentId: "pay\u001b[2J" });
  const held = await world.hold(sku, "bo");
  await Promise.all([
    run(`reservations refund ${sold} --line ${sku}=2 --no-restock`),
    run(`reservations release ${held}`),
  ]);
  await world.expectBooks(sku, { stock: 7, sold: 1, held: 0 });
  const [one, list, all] = await Promise.all([
    run(`reservations get ${sold}`),
    run("reservations list --user ana"),
    json(`reservations export --sku ${sku}`),
  ]);
  for (const { stdout } of [one, list]) {
    expect(stdout).toContain(`3 × ${sku} (2 refunded)`);
    expect(stdout).toContain("pay\\u001b[2J");
  }
  expect(all).toMatchObject([{ id: sold }, { id: held, status: "released" }]);
});

test.each([
  ["items get nothing", 1, /unknown_item/],
  ["items create x --stock 1.000", 2, /whole number/],
  ["items import missing.csv", 2, /Cannot read missing.csv/],
  ["reservations refund some-id", 2, /either --all or --line/],
])("%s exits %i", async (line, code, message) => {
  expect(await run(line)).toEqual({ code, stdout: "", stderr: expect.stringMatching(message) });
});
