import { describe, expect, test } from "vitest";
import { startGateway } from "../../../src/gateway/create-gateway.js";
import { cart, digestOf, IS_OF_ITEM, order, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();

describe("items", () => {
  test("create returns the item as it is stored, and writes one event", async () => {
    const settings = { sku: "full", stock: 10, shards: 4, perUserLimit: 2, paused: true, category: "shoes" };
    const result = await world.gateway.items.create({ ...settings, opensAt: "2030-06-01T09:00:00.25+05:30" });
    const item = {
      ...settings,
      ...{
        available: 10,
        held: 0,
        sold: 0,
        short: 0,
        cancelledAt: null,
        shardStock: [3, 3, 2, 2],
        pools: [],
        maxHoldMs: null,
        hasUnits: false,
        secret: false,
      },
      ...{ unlimited: false, poolOnly: false, limits: [], allocatedFrom: null, allocated: 0, allocations: [] },
      ...{ opensAt: "2030-06-01T03:30:00.250Z", closesAt: null },
    };
    const shown = { ...item, sellable: 0, state: "paused" };
    expect(result).toEqual({ ok: true, replayed: false, item: shown });
    expect(await world.gateway.items.get("full")).toEqual(shown);
    expect(await world.events()).toEqual([{ type: "item.created", sku: "full", data: item }]);
  });

  test.each([
    [0, 1],
    [99, 1],
    [100, 16],
  ])("a stock of %i gets %i shards", async (stock, shards) => {
    await world.expectBooks(await world.item(stock), { shards, available: stock });
  });

  test("of many who create one sku at once, one does", async () => {
    const results = await together(20, (index) => world.gateway.items.create({ sku: "contested", stock: index }));
    expect(tally(results)).toEqual({ won: 1, item_exists: 19 });
    await world.expectBooks("contested", results.find((result) => result.ok).item);
  });

  test("an unknown sku is null", async () => {
    expect(await world.gateway.items.get("FULL")).toBeNull();
  });

  test("pages hold every item once, and the last has no next", async () => {
    const skus = (await world.sql("select sku from sg_items")).map((row) => row.sku).sort();
    const first = await world.gateway.items.list({ limit: 2 });
    const rest = await world.gateway.items.list({ after: first.next, limit: skus.length - 2 });
    expect([...first.items, ...rest.items].map((item) => item.sku)).toEqual(skus);
    expect(rest.next).toBeNull();

    const last = await world.gateway.items.list({ before: skus.at(-1), limit: 2 });
    const earlier = await world.gateway.items.list({ before: last.next, limit: skus.length - 3 });
    expect([...earlier.items, ...last.items].map((item) => item.sku)).toEqual(skus.slice(0, -1));
    expect(earlier.next).toBeNull();
  });
});

describe("pools", () => {
  test("tiers share their pool's stock and limit", async () => {
    const venue = await world.item(4, { perUserLimit: 2, shards: 2 });
    const [floor, balcony] = await together(2, () => world.item(3, { pools: [venue] }));
    const id = await world.hold(floor, 1, cart(floor, balcony));
    expect(await world.gateway.reserve(order(floor, 1))).toMatchObject({ code: "limit_reached", sku: venue });
    await world.hold(balcony, 2, { quantity: 2, confirm: true });
    expect(await world.gateway.reserve(order(floor, 3))).toMatchObject({ code: "sold_out", sku: venue });
    await world.expectBooks(venue, { held: 2, sold: 2 });
    await world.gateway.release(id);
    await world.expectBooks(venue, { available: 2, sold: 2 });
    await world.expectBooks(floor, { available: 3, pools: [venue] });
  });

  test("a pool must exist, and be at most three deep", async () => {
    let tier = await world.item(1);
    for (let depth = 0; depth < 3; depth++) tier = await world.item(1, { pools: [tier] });
    const create = (pool) => world.gateway.items.create({ sku: "nested", stock: 1, pools: [pool] });
    expect(await create("nowhere")).toMatchObject({ code: "unknown_item", sku: "nowhere" });
    await expect(create(tier)).rejects.toMatchObject({
      field: "pools",
      message: expect.stringContaining("at most 3 deep"),
    });
  });
});

test("items that are created at once each get their own answer, and an event with their own actor", async () => {
  const create = (sku, stock) => world.gateway.items.create({ sku, stock, actor: `maker of ${sku}` });
  const first = await Promise.all([create("one", 1), create("two", 2)]);
  expect(first.map(({ item }) => item)).toEqual(
    await Promise.all(["one", "two"].map((sku) => world.gateway.items.get(sku))),
  );
  const events = (await world.events()).filter(({ sku }) => sku === "one" || sku === "two");
  expect(events.map(({ data }) => data.actor)).toEqual(["maker of one", "maker of two"]);
  const [taken, fresh, ...twins] = await Promise.all(["one", "three", "twin", "twin"].map((sku) => create(sku, 3)));
  expect([taken.code, fresh.ok, twins.filter(({ ok }) => ok).length]).toEqual(["item_exists", true, 1]);
});

describe("the audit", () => {
  test.each([
    ["update sg_shards set available = available + 1 where item_id = ? and shard = 3", ["balance"]],
    ["update sg_items set stock = stock - 1 where id = ?", ["balance"]],
    ["update sg_shards set available = available - 1, held = held + 1 where item_id = ? and shard = 0", ["held"]],
    [
      "update sg_shards set available = available + 9, sold = sold - 9 where item_id = ? and shard = 0",
      ["negative", "sold"],
    ],
    ["delete from sg_shards where item_id = ? and shard = 3", ["balance", "shards"]],
    ["update sg_shards set item_version = 9 where item_id = ? and shard = 3", ["shards"]],
    [`update sg_keys set units = 0 where item_id = ? and digest = ${digestOf(1)}`, ["user_totals"]],
    [`update sg_reservations set status = 'confirmed' where ${IS_OF_ITEM}`, ["held", "sold"]],
    [`delete from sg_reservations where status = 'held' and ${IS_OF_ITEM}`, ["held", "user_totals"]],
    [`insert into sg_keys (digest, item_id, units) values (${digestOf("nobody")}, ?, 1)`, ["user_totals"]],
    [
      `update sg_reservations set \`lines\` = json_set(\`lines\`, '$[0].quantity', 2) where ${IS_OF_ITEM}`,
      ["sold", "user_totals"],
    ],
  ])("catches: %s", async (corruption, checks) => {
    const sku = await world.item(40, { shards: 4 });
    await world.hold(sku, 1, { quantity: 2 });
    await world.hold(sku, 2, { quantity: 3, confirm: true });
    await world.expectBooks(sku, { available: 35 });
    await world.sql(corruption, [await world.idOf(sku)]);
    const { ok, problems } = await world.gateway.items.audit(sku);
    expect({ ok, checks: problems.map((problem) => problem.check) }).toEqual({ ok: false, checks });
  });

  test("is clean when a sale commits between its reads, and takes no lock", async () => {
    const sku = await world.item(10);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const betweenReads = proxy.hold(/sg_notes/);
    const audit = gateway.items.audit(sku);
    const goOn = await betweenReads;
    await world.hold(sku, 1, { waitMs: 1000 });
    goOn();
    expect(await audit).toEqual({ ok: true, problems: [] });
  });

  test("of many items together counts each cart once for each, and blames only the damaged one", async () => {
    const skus = await together(140, () => world.item(5, { shards: 1 }));
    const lines = (at) => [skus[at], skus.at(at - 1)].map((sku) => ({ sku, quantity: 1 }));
    await Promise.all(
      skus.map((_, at) => world.gateway.reserve({ userId: at, idempotencyKey: "pair", lines: lines(at) })),
    );
    await world.sql(`update sg_keys set units = 3 where item_id = ? and digest = ${digestOf(7)}`, [
      await world.idOf(skus[7]),
    ]);
    const { gateway, auditItems } = await startGateway({ mysql: world.urls.mysql, jobs: false });
    const results = await auditItems([...skus, "nothing"]).finally(gateway.close);
    expect(results.flatMap(({ problems }, at) => problems.map(({ message }) => [at, message]))).toEqual([
      [7, 'User "7" is counted with 3 units, but has reservations for 1.'],
      [140, expect.stringContaining("nothing")],
    ]);
  });

  test("of a small item among many keys still finds a wrong total, and one that has no reservation", async () => {
    const sku = await world.item(5);
    await world.hold(sku, "ann");
    const forty = `json_table('${JSON.stringify([...Array(40).keys()])}', '$[*]' columns (n int path '$'))`;
    await world.sql(`insert into sg_keys (digest, item_id, units)
      select 'filler', 1e9 + a.n * 1600 + b.n * 40 + c.n, 0 from ${forty} a, ${forty} b, ${forty} c`);
    await world.expectBooks(sku, { held: 1 });
    const problems = async () => (await world.gateway.items.audit(sku)).problems;
    await world.sql(`insert into sg_keys (digest, item_id, units) values (${digestOf("bo")}, ?, 1)`, [
      await world.idOf(sku),
    ]);
    expect(await problems()).toMatchObject([{ check: "user_totals" }]);
    await world.sql("update sg_keys set units = 2 where item_id = ?", [await world.idOf(sku)]);
    expect(await problems()).toMatchObject([{ check: "user_totals" }, { check: "user_totals" }]);
  });

  test("of an unknown item is not ok", async () => {
    expect(await world.gateway.items.audit("nothing")).toMatchObject({ ok: false, code: "unknown_item" });
  });
});
