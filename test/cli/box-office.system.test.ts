import { expect, test } from "vitest";
import { boxOfficeOf, hall } from "../support/box-office.js";
import { envOf, runCli } from "../support/processes.js";
import { useWorld } from "../support/world.js";

const world = useWorld();
const { sell, soldOf } = boxOfficeOf(world);
const run = (line) => runCli(line.split(" "), envOf(world.urls));
const json = async (line) => JSON.parse((await run(`${line} --json`)).stdout);

test("items are made of other items, limited, and shown without their made-up stock", async () => {
  await world.gateway.items.create({ sku: "pad", stock: 9 });
  const { stdout } = await run(
    "items create kit --unlimited --pool pad=2 --pool-only --limit card=1 --limit user=2/24h",
  );
  expect(stdout).toMatch(/^stock +unlimited$.*^pools +pad=2$.*^limits +card=1, user=2\/1d$/ms);
  expect(stdout + (await run("items list")).stdout).not.toMatch(/\d{9}|object/);
  expect(await world.gateway.items.get("kit")).toMatchObject({
    poolOnly: true,
    limits: [{ by: "card" }, { by: "user", max: 2, windowMs: 86_400_000 }],
  });
  const { item } = await json("items update kit --no-pool-only --pool pad=3 --clear limits");
  expect(item).toMatchObject({ poolOnly: false, pools: [{ sku: "pad", quantity: 3 }], limits: [], sellable: 3 });
  expect(await run("items create x")).toMatchObject({ code: 2, stderr: expect.stringMatching(/--unlimited/) });
  expect(await run("items update kit --limit card")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/card=1/),
  });
});

test("seats are allocated and moved", async () => {
  await world.gateway.items.create({ sku: "fri", units: hall(1, 5) });
  const { stdout } = await run("items allocate fri house --unit A-1 --unit A-2 --per-user-limit 1");
  expect(stdout).toMatch(/fri +│ 3 .*2 allocated.*house +│ 2 .*allocated from fri/s);
  const move = "items move fri house --quantity 1 --key once";
  expect(await json(move)).toMatchObject({ moved: 1, from: { allocated: 3 }, to: { stock: 3 } });
  expect((await run(move)).stdout).toContain("nothing changed");
  expect(await json("items move fri house --quantity 3")).toMatchObject({ code: "insufficient_stock" });
  await soldOf("fri", "house");
});

test("a sale is exchanged past a pause, with who did it and why, and a part of it is given away", async () => {
  await world.gateway.items.create({ sku: "small", stock: 5 });
  await world.gateway.items.create({ sku: "large", stock: 5, paused: true });
  const { id } = await sell("ann", [{ sku: "small", quantity: 2 }]);
  const exchange = `reservations exchange ${id} --line large=2`;
  expect(await run(exchange)).toMatchObject({ code: 1, stderr: expect.stringMatching(/paused/) });
  expect((await run(`${exchange} --override pause --actor kim --reason tight`)).code).toBe(0);
  expect((await world.events()).find(({ type }) => type === "reservation.exchanged").data).toMatchObject({
    actor: "kim",
    reason: "tight",
    override: ["pause"],
  });
  const { stdout } = await run(`reservations transfer ${id} bob --line large=1`);
  expect(stdout).toMatch(/The receiver has:.*bob.*1 × large/s);
  expect(await soldOf("small", "large")).toEqual([0, 2]);
});

test("settling one cancelled night leaves another's debt on the list", async () => {
  const nights = ["mon", "tue"];
  for (const sku of nights) await world.gateway.items.create({ sku, stock: 5 });
  const { id } = await sell(
    "cy",
    nights.map((sku) => ({ sku, quantity: 1 })),
  );
  for (const sku of nights)
    expect(await world.gateway.items.cancel(sku, { reason: "ill" })).toMatchObject({ ok: true });
  const settle = `reservations settle ${id} --cancelled`;
  expect(await run(`${settle} wed`)).toMatchObject({ code: 2, stderr: expect.stringMatching(/Nothing is owed.*wed/) });
  expect((await run(`${settle} mon`)).code).toBe(0);
  expect((await json("reservations to-pay-back")).payments).toMatchObject([{ lines: [{ cancelled: "tue" }] }]);
});
