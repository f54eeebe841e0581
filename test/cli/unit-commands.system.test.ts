import { expect, test } from "vitest";
import { migrate } from "../../src/index.js";
import { saved } from "../support/files.js";
import { envOf, runCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { emptyDatabase, order, times, useWorld } from "../support/world.js";

const world = useWorld();
const run = (line, urls = world.urls) => runCli(line.split(" "), envOf(urls));
const runImport = async (content, flags = "", urls?) =>
  run(`units import ${await saved(content)} ${flags}`.trim(), urls);
const refusal = (pattern) => ({ code: 1, stdout: "", stderr: expect.stringMatching(pattern) });

test("an import is all or nothing, harmless twice, and adds only when told to", async () => {
  const plan = "sku,row,seat\nfront,A,1\nfront,A,2\nback,B,1\n";
  expect(await runImport(plan, "--pool venue")).toEqual(refusal(/No item has the sku "venue"/));
  await world.gateway.items.create({ sku: "venue", stock: 9 });
  expect((await runImport(plan, "--pool venue --dry-run")).stdout).toMatch(/^Would create "front" with 2 units/);
  const proxy = await startProxy(world.urls.mysql);
  void proxy.cutBefore(/'B-1'/);
  expect((await runImport(plan, "--pool venue", { mysql: proxy.url })).code).toBe(1);
  expect(await world.gateway.items.get("front")).toBeNull();

  await runImport(plan, "--pool venue --per-user-limit 2");
  await world.hold("front", 1);
  const more = `${plan}front,A,3\nside,C,1\n`;
  const [again, unasked, moved, shifted, plain] = await Promise.all([
    runImport(plan, "--pool venue"),
    runImport(more),
    runImport("sku,row,seat\nfront,A,1\nback,A,2", "--add"),
    runImport(`${plan}front,A,1a`, "--add"),
    runImport(`${plan}venue,D,1`, "--add"),
  ]);
  expect(again).toMatchObject({ code: 0, stdout: "Left 3 existing units unchanged.\n" });
  expect(unasked).toEqual(refusal(/lacks 1 of the file's units. --add/));
  expect(moved).toEqual(refusal(/Row 3, column id: "front" has this unit/));
  expect(shifted).toEqual(refusal(/Row 3, column place: This unit exists, with place 2/));
  expect(plain).toEqual(refusal(/"venue" exists, without named units/));
  expect((await runImport(more, "--add")).stdout).toMatch(/Created "side".*Added 1 unit to "front"/s);
  await world.expectBooks("front", { stock: 3, held: 1, pools: ["venue"], perUserLimit: 2 });
});

const listOf = (sku, count) => times(count, (at) => `${sku},${sku}-${at}\n`).join("");
const addedTo = async (sku) =>
  (await world.gateway.events.list({ limit: 1000 })).events
    .filter((event) => event.sku === sku && event.type === "item.adjusted")
    .map(({ data }) => [data.delta, data.added.length]);

test("--add stores nothing if it is cut off, and buyers go on while its units are written", async () => {
  await runImport(`sku,id\n${listOf("day", 2)}${listOf("night", 1)}`, "--no-secret");
  const file = `sku,id\n${listOf("day", 4100)}${listOf("night", 3)}${listOf("dawn", 1)}`;
  const proxy = await startProxy(world.urls.mysql);
  for (const point of [/'day-4099'/, /'night-2'/, /^.{0,8}commit/s]) {
    void proxy.cutBefore(point);
    expect((await runImport(file, "--add --no-secret", { mysql: proxy.url })).code).toBe(1);
    await world.expectBooks("day", { stock: 2 });
    await world.expectBooks("night", { stock: 1 });
    expect(await world.gateway.items.get("dawn")).toBeNull();
  }

  const midway = proxy.hold(/'night-2'/);
  const importing = runImport(file, "--add --no-secret", { mysql: proxy.url });
  const goOn = await midway;
  await world.hold("day", "early", { quantity: 2 });
  expect(await world.gateway.reserve(order("day", "late"))).toMatchObject({ code: "sold_out" });
  expect(await world.gateway.items.adjust("day", { idempotencyKey: "k", add: [{ id: "extra" }] })).toMatchObject({
    code: "busy",
    message: expect.stringContaining("An import is adding units"),
  });
  goOn();
  expect((await importing).code).toBe(0);
  expect((await world.gateway.reserve(order("day", "late"))).reservation.lines[0].units).toEqual(["day-2"]);
  await world.expectBooks("day", { stock: 4100, held: 3 });
  await world.expectBooks("night", { stock: 3 });
  expect(await addedTo("day")).toEqual([2000, 2000, 98].map((count) => [count, count]));
});

test.each([
  [
    "gains a unit",
    /insert into `sg_units`/,
    (sku) => ["adjust", sku, { idempotencyKey: "k", add: [{ id: `${sku}-1` }] }],
    2,
  ],
  ["gets more shards", /`sg_shards`[^;]*for update/, (sku) => ["update", sku, { shards: 4 }], 1],
])("--add stores nothing if the item %s meanwhile, and works the next time", async (_, point, change, stock) => {
  const sku = `changed-${stock}`;
  await runImport(`sku,id\n${listOf(sku, 1)}`, "--no-secret");
  const proxy = await startProxy(world.urls.mysql);
  const midway = proxy.hold(point);
  const importing = runImport(`sku,id\n${listOf(sku, 3)}`, "--add", { mysql: proxy.url });
  const goOn = await midway;
  const [method, ...args] = change(sku);
  expect(await world.gateway.items[method](...args)).toMatchObject({ ok: true });
  goOn();
  expect(await importing).toEqual(refusal(/Nothing was imported; try again/));
  await world.expectBooks(sku, { stock });
  await runImport(`sku,id\n${listOf(sku, 3)}`, "--add");
  await world.expectBooks(sku, { stock: 3 });
});

test("seats are added, named, listed and exported, and an export of items does not make them plain", async () => {
  await runImport("id,row,place\nA1,A,1\nA2,A,2", "--sku hall");
  await run("items adjust hall --add A3 --add A4 --row A --place 3 --remove A1");
  const id = await world.hold("hall", "ana");
  expect(await run(`reservations amend ${id} --unit hall=A1`)).toEqual(refusal(/unknown_unit: A1/));
  expect((await run(`reservations amend ${id} --unit hall=A3 --unit hall=A4`)).stdout).toContain("2 × hall [A3, A4]");
  await world.gateway.confirm(id);
  await run(`reservations refund ${id} --unit hall=A3`);
  const [free, sales, seats, items] = await Promise.all([
    run("units list hall --free --json"),
    run("reservations export --user ana"),
    run("units export hall"),
    run("items export"),
  ]);
  expect(JSON.parse(free.stdout).units).toMatchObject([{ id: "A2" }, { id: "A3", place: 3, free: true }]);
  expect(sales.stdout).toMatch(/,units\r\n.*,A4\r\n$/);

  const copy = await emptyDatabase();
  await migrate(copy.urls);
  const file = await saved(items.stdout.replace(/^(?!sku|hall).*\r\n/gm, ""));
  expect(await run(`items import ${file}`, copy.urls)).toEqual(refusal(/"hall" has named units/));
  await runImport(seats.stdout, "", copy.urls);
  expect((await run(`items import ${file}`, copy.urls)).stdout).toMatch(/Left 1 existing item/);
  expect((await run("units export hall", copy.urls)).stdout).toBe(seats.stdout.replace(/false,\r\n$/, "true,\r\n"));
});

test("codes are imported and topped up, and only reservations get shows one", async () => {
  const codes = (count) => times(count, (at) => `SECRET-${at}`).join("\r\n");
  const flags = "--sku voucher --no-header --add";
  const created = await runImport(codes(2), `${flags} --secret`);
  const id = await world.hold("voucher", "bo", { confirm: true });
  const outputs = await Promise.all([
    runImport(codes(2500), `${flags} --secret`),
    runImport(codes(3), flags),
    run("units list voucher"),
    run("units export voucher"),
    run("items adjust voucher --remove SECRET-0 --json"),
    ...["list", "list --json", "export", "export --json"].map((command) => run(`reservations ${command} --user bo`)),
  ]);
  expect(outputs.map(({ code }) => code)).toEqual([0, 1, 1, 1, 1, 0, 0, 0, 0]);
  expect(JSON.stringify([created, outputs])).not.toContain("SECRET");
  expect((await run(`reservations get ${id}`)).stdout).toContain("[SECRET-0]");
  await world.expectBooks("voucher", { stock: 2500, sold: 1, secret: true });
});

test.each([
  ["sku,code\nasked,K7Q2-99XA\nasked,M3ZD-41PB\n", ""],
  ["sku,id,section\nasked,K7Q2-99XA,May\n", ""],
  ["K7Q2-99XA\n", "--sku asked --no-header"],
])("%j is refused until the user says whether it is secret", async (file, flags) => {
  expect(await runImport(file, flags)).toEqual(refusal(/"asked" have no places.*--secret.*--no-secret/));
  expect(await world.gateway.items.get("asked")).toBeNull();
});

test("a removed unit stays removed unless it is asked for, and then has its old rank", async () => {
  const plan = "sku,row,seat\nbox,A,1\nbox,A,2\nbox,A,3\n";
  const ranks = async () => (await world.gateway.items.units("box")).units.map(({ id, rank }) => `${id}:${rank}`);
  await runImport(plan);
  await run("items adjust box --remove A-1");
  expect(await runImport(plan)).toMatchObject({ code: 0, stdout: expect.stringMatching(/Left out 1 removed unit/) });
  expect((await runImport(`${plan}box,A,4`, "--add")).stdout).toMatch(/Added 1 unit.*Left 2 .*--add --restore/s);
  expect(await ranks()).toEqual(["A-2:1", "A-3:2", "A-4:3"]);
  await runImport(plan, "--add --restore");
  expect(await ranks()).toEqual(["A-2:1", "A-3:2", "A-4:3", "A-1:0"]);
  await world.expectBooks("box", { stock: 4 });
});

test("a revoked code does not come back with the next top-up", async () => {
  const flags = "--sku gift --no-header --secret --add";
  await runImport("G-1\nG-2", flags);
  await run("items adjust gift --remove G-1");
  expect(JSON.parse((await runImport("G-1\nG-2\nG-3", `${flags} --json`)).stdout)).toMatchObject({ removed: 1 });
  expect(
    (await world.gateway.reserve(order("gift", 1, { quantity: 2, confirm: true }))).reservation.lines,
  ).toMatchObject([{ units: ["G-2", "G-3"] }]);
});

test("seats under a sku that is nearly an existing one make no second item unless they are meant to", async () => {
  await runImport("sku,row,seat\ncircle,A,1");
  const file = "sku,row,seat\nCircle.,A,1";
  expect(await runImport(file, "--add")).toEqual(refusal(/"Circle\." would be a second item beside "circle"/));
  expect((await runImport(file, "--allow-similar")).stdout).toMatch(/^Created "Circle\."/);
});

test("one list of codes goes under one sku, even if two imports race", async () => {
  const flags = (sku) => `--sku ${sku} --no-header --secret`;
  const proxy = await startProxy(world.urls.mysql);
  const checked = proxy.hold(/insert into `sg_items`/);
  const slow = runImport("R-1\nR-2", flags("slow"), { mysql: proxy.url });
  const goOn = await checked;
  await world.gateway.items.create({ sku: "quick", secret: true, units: [{ id: "R-2" }] });
  goOn();
  expect(await slow).toEqual(refusal(/Nothing was imported; try again/));
  expect(await runImport("R-1\nR-2", flags("slow"))).toEqual(refusal(/^Row 2, column id: "quick" has this unit/));
  expect(await world.gateway.items.get("slow")).toBeNull();
});
