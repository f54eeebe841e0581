import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { order, outcomeOf, tally, together, useWorld } from "../support/world.js";

const world = useWorld();
const adjust = (sku, delta, idempotencyKey = randomUUID(), gateway = world.gateway) =>
  gateway.items.adjust(sku, { delta, idempotencyKey });

describe("update", () => {
  test.each([
    ["paused", { paused: true }],
    ["not_open", { opensAt: "2999-01-01T00:00:00+02:00" }],
    ["closed", { closesAt: "2001-01-01T00:00:00Z" }],
    ["limit_reached", { perUserLimit: 1 }],
  ])("another process answers %s at once, and sells again once the setting is cleared", async (code, changes) => {
    const pool = await world.item(200);
    const sku = await world.item(200, { pools: [pool] });
    const other = await world.open();
    expect(await other.reserve(order(sku, 1))).toMatchObject({ ok: true });
    await world.gateway.items.update(pool, changes);
    expect(await other.reserve(order(sku, 1))).toMatchObject({ code, sku: pool });
    await world.gateway.items.update(pool, { [Object.keys(changes)[0]]: null });
    expect(await other.reserve(order(sku, 1))).toMatchObject({ ok: true });
    await world.expectBooks(pool, { held: 2 });
  });

  test("a round that was routed before a pause, and locks after it, sells nothing", async () => {
    const sku = await world.item(5);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const aboutToLock = proxy.hold(/for update/);
    const purchase = gateway.reserve(order(sku, 1));
    const goOn = await aboutToLock;
    await world.gateway.items.update(sku, { paused: true });
    goOn();
    expect(await purchase).toMatchObject({ code: "paused" });
  });

  test("a crowd before the opening takes no row lock", async () => {
    const sku = await world.item(500);
    await world.gateway.items.update(sku, { opensAt: "2999-01-01T00:00:00Z" });
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    expect(tally(await together(500, (user) => gateway.reserve(order(sku, user))))).toEqual({ not_open: 500 });
    expect(proxy.count(/for update/)).toBe(0);
  });

  test("it changes only what is named, and a repeat is no change", async () => {
    const sku = await world.item(500, { perUserLimit: 2, category: "a", shards: 3 });
    const changes = { category: "b", shards: null, perUserLimit: undefined };
    const item = { perUserLimit: 2, category: "b", shards: 16, available: 500 };
    expect(await world.gateway.items.update(sku, changes)).toMatchObject({ item, replayed: false });
    expect(await world.gateway.items.update(sku, changes)).toMatchObject({ item, replayed: true });
    expect((await world.events()).filter((event) => event.sku === sku).slice(1)).toEqual([
      {
        type: "item.updated",
        sku,
        data: { changes: { category: "b", shards: 16 }, previous: { category: "a", shards: 3 } },
      },
    ]);
    await world.expectBooks(sku, item);
  });

  test("bad changes are refused, and fail no neighbour in their round", async () => {
    const sku = await world.item(5, { closesAt: "2030-01-01T00:00:00Z" });
    // Once the gateway knows the item, calls reach their round in order.
    expect(await world.gateway.reserve(order(sku, 1, { lines: [{ sku, quantity: 6 }] }))).toMatchObject({ ok: false });
    const update = (changes) => world.gateway.items.update(sku, changes).catch((error) => error.field);
    const changes = [
      { opensAt: "2030-01-01T01:00:00+01:00" },
      { stock: 9 },
      { pools: [sku] },
      { shards: 2 },
      { shards: 4 },
    ];
    expect(await Promise.all(changes.map(update))).toMatchObject([
      "opensAt",
      "stock",
      "pools",
      { ok: true },
      { ok: true },
    ]);
    await world.expectBooks(sku, { opensAt: null, shardStock: [2, 1, 1, 1] });
    expect(await world.gateway.items.update("nothing", {})).toMatchObject({ code: "unknown_item" });
  });
});

describe("adjust", () => {
  test("added stock sells at once in a process that had sold out, and only available units can be withdrawn", async () => {
    const sku = await world.item(2, { shards: 4 });
    const other = await world.open();
    expect(tally(await together(5, (user) => other.reserve(order(sku, user))))).toEqual({ won: 2, sold_out: 3 });
    expect(await adjust(sku, 3, "a", await world.open({ redis: null }))).toMatchObject({
      item: { stock: 5, available: 3 },
    });
    expect(await other.reserve(order(sku, 9))).toMatchObject({ ok: true });
    expect(await adjust(sku, -3)).toMatchObject({ code: "insufficient_stock", sku, available: 2 });
    await adjust(sku, -2, "b", await world.open({ redis: null }));
    expect(await other.reserve(order(sku, 10))).toMatchObject({ code: "sold_out" });
    await world.expectBooks(sku, { stock: 3, held: 3 });
  });

  test("one key acts once across processes, and not for another amount", async () => {
    const sku = await world.item(5);
    const gateways = [await world.open(), await world.open()];
    const results = await world.race(sku, ...gateways.map((gateway) => () => adjust(sku, 10, "key", gateway)));
    expect(results.map((result) => result.replayed).sort()).toEqual([false, true]);
    expect(await adjust(sku, 11, "key")).toMatchObject({ code: "key_reused", sku });
    await world.expectBooks(sku, { stock: 15 });
  });

  test.each([0, 1.5, 10 ** 12])("a delta of %d is refused", async (delta) => {
    const sku = await world.item(5);
    await expect(adjust(sku, delta)).rejects.toMatchObject({ code: "invalid_request", field: "delta" });
    await world.expectBooks(sku, { stock: 5 });
  });
});

test("shards and stock change all through a rush on three gateways, and limit and stock stay exact", async () => {
  const sku = await world.item(1000, { perUserLimit: 1 });
  const gateways = [await world.open(), await world.open(), await world.open({ redis: null })];
  const results = [];
  let changing = true;
  let user = 0;
  const buyers = together(24, async () => {
    while (changing) {
      // Each user asks everywhere at once, so a limit that slipped between two shard counts would show.
      const userId = user++;
      const tries = await Promise.all(gateways.map((gateway) => gateway.reserve(order(sku, userId))));
      results.push(tries.map(outcomeOf).sort().join());
      if (userId % 2) await gateways[0].confirm(tries.find((each) => each.ok).reservation.id);
    }
  });
  await adjust(sku, 1_000_000);
  for (const [index, shards] of [1, 64, 3, 256, 2, 7, 100, 5].entries()) {
    const soldBefore = results.length;
    expect(await gateways[index % 3].items.update(sku, { shards })).toMatchObject({ item: { shards } });
    expect(await adjust(sku, -1000)).toMatchObject({ ok: true });
    await expect.poll(() => results.length).toBeGreaterThan(soldBefore + 24);
  }
  changing = false;
  await buyers;
  expect(new Set(results)).toEqual(new Set(["limit_reached,limit_reached,won"]));
  await world.expectBooks(sku, { stock: 993_000, available: 993_000 - user, shards: 5 });
});

test("a call that is outdated by one update after another is never an error", async () => {
  const sku = await world.item(5);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  let aboutToLock = proxy.hold(/for update/);
  const purchase = gateway.reserve(order(sku, 1));
  for (let update = 1; update <= 8; update++) {
    const goOn = await aboutToLock;
    await world.gateway.items.update(sku, { perUserLimit: update });
    if (update < 8) aboutToLock = proxy.hold(/for update/);
    goOn();
  }
  expect(await purchase).toMatchObject({ ok: true });
});
