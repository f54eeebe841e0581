import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { boxOfficeOf, hall, newKey } from "../support/box-office.js";
import { startRush, untilOwned } from "../support/fleet.js";
import { order, tally, together, useWorld } from "../support/world.js";

const world = useWorld();
const STOCK = 1_000_000;

/** Each call won once, by itself, and the stock has moved by as many units. */
async function expectAllWon(sku, results, figure = "held") {
  expect(tally(results)).toEqual({ won: results.length });
  expect(results.filter(({ replayed }) => replayed)).toEqual([]);
  await world.expectBooks(sku, { [figure]: results.length, available: STOCK - results.length });
}

test("one gateway comes to serve the others' purchases and payments", async () => {
  const sku = await world.item(STOCK, { perUserLimit: 1 });
  const gateways = await together(3, () => world.open());
  const buy = async (gateway, request) => gateway.confirm((await gateway.reserve(request)).reservation.id);
  const rush = startRush(gateways, sku, { buy });
  const owner = await untilOwned(gateways, sku);
  expect(await owner.metrics()).toContain("stockgate_owned_items 1");
  await expectAllWon(sku, await rush.stop(), "sold");
  await expect.poll(() => owner.stats().ownedSkus).toEqual([]);
});

test("through an owner, the last units sell exactly", async () => {
  const sku = await world.item(STOCK);
  const gateways = await together(3, () => world.open());
  const rush = startRush(gateways, sku);
  await untilOwned(gateways, sku);
  const { available } = await world.gateway.items.get(sku);
  const { item } = await world.gateway.items.adjust(sku, { idempotencyKey: "cut", delta: 2000 - available });
  await expect.poll(() => rush.results.at(-1).code).toBe("sold_out");
  expect(tally(await rush.stop())).toEqual({ won: item.stock, sold_out: expect.any(Number) });
  await world.expectBooks(sku, { held: item.stock, available: 0 });
});

test("a counter that an owner has repaired is not raised again by the sender of the call", async () => {
  const [stock, tooMany] = [1000, 5000];
  const sku = await world.item(stock);
  const gateways = await together(3, () => world.open());
  const buy = async (gateway, request) => gateway.release((await gateway.reserve(request)).reservation.id);
  const rush = startRush(gateways, sku, { buy });
  const owner = await untilOwned(gateways, sku);
  const sender = gateways.find((gateway) => gateway !== owner);
  const counter = await world.counterKey(sku);
  await world.redis.set(counter, STOCK);
  const refusal = await sender.reserve(order(sku, "greedy", { lines: [{ sku, quantity: tooMany }] }));
  expect(refusal.code).toBe("sold_out");
  await rush.stop();
  // Each gateway's next purchase reaches Redis behind its corrections.
  for (const gateway of gateways) await buy(gateway, order(sku, "last"));
  expect(Number(await world.redis.get(counter))).toBeLessThan(tooMany);
});

test("Redis cannot read a message, and one that it repeats or makes up moves no stock", async () => {
  const sku = await world.item(STOCK);
  const listener = world.redis.duplicate();
  onTestFinished(() => listener.disconnect());
  const seen = new Map();
  listener.on("pmessageBuffer", (_pattern, channel, message) => seen.set(message.toString("hex"), channel));
  await listener.psubscribe(world.keys.channelOf("*"));
  const gateways = await together(2, () => world.open());
  const rush = startRush(gateways, sku);
  await untilOwned(gateways, sku);

  const messages = Array.from(seen, ([hex, channel]) => [channel, Buffer.from(hex, "hex")]);
  expect(messages.length).toBeGreaterThan(2);
  for (const [channel, message] of messages) {
    expect(message.toString("latin1")).not.toMatch(/rush-\d|item-\d/);
    const altered = Buffer.concat([message.subarray(0, -1), Buffer.of(message.at(-1) ^ 1)]);
    for (const sent of [message, altered, randomBytes(message.length)]) await world.redis.publish(channel, sent);
  }
  await untilOwned(gateways, sku);
  await expectAllWon(sku, await rush.stop());
});

test("when an owner commits and its answers are lost, the senders find out for themselves", async () => {
  const sku = await world.item(STOCK);
  const fleet = await together(2, () => world.openBehindProxy("redis"));
  const gateways = fleet.map(({ gateway }) => gateway);
  const rush = startRush(gateways, sku);
  const owner = await untilOwned(gateways, sku);
  const { proxy } = fleet.find(({ gateway }) => gateway === owner);
  await proxy.cutBefore(/publish[\s\S]*:to:[\da-f]{24}/i);
  await expectAllWon(sku, await rush.stop());
});

test("an owner that closes hands over, and no caller notices", async () => {
  const sku = await world.item(STOCK);
  const gateways = await together(3, () => world.open());
  const rush = startRush(gateways, sku);
  const owner = await untilOwned(gateways, sku);
  gateways.splice(gateways.indexOf(owner), 1);
  await owner.close();
  await untilOwned(gateways, sku);
  await expectAllWon(sku, await rush.stop());
});

test("a crowd that waits for one locked shard does not keep the gates of the others", async () => {
  const sku = await world.item(STOCK, { shards: 8 });
  const [crowded, other] = await together(2, () => world.open());
  const unlock = await world.lockRows(sku, 0);
  const crowd = together(40, (index) => crowded.reserve(order(sku, index * 8)));
  await world.rowWaiters();
  expect(await other.reserve(order(sku, 1, { waitMs: 3000 }))).toMatchObject({ ok: true });
  await unlock();
  expect(tally(await crowd)).toEqual({ won: 40 });
});

test("a trickle of buyers does not keep the gates that a crowd took", async () => {
  const sku = await world.item(STOCK, { shards: 8 });
  const [crowded, other] = await together(2, () => world.open());
  await crowded.reserve(order(sku, 8000));
  const unlock = await world.lockRows(sku, 0);
  await together(40, (index) => crowded.reserve(order(sku, index * 8 + 1)));
  await crowded.reserve(order(sku, 2));
  const last = crowded.reserve(order(sku, 0));
  await world.rowWaiters();
  expect(await other.reserve(order(sku, 3, { waitMs: 0 }))).toMatchObject({ ok: true });
  await unlock();
  expect(await last).toMatchObject({ ok: true });
});

test("ticket types, limits by card, choices, exchanges and transfers are exact through an owner", async () => {
  const { create, soldOf } = boxOfficeOf(world);
  const night = await create({ units: hall(20, 1000), poolOnly: true, limits: [{ by: "card", max: 2 }] });
  const [adult, child, gone] = await together(3, (at) => create({ stock: at < 2 ? STOCK : 0, pools: [night] }));
  const gateways = await together(2, () => world.open());
  async function buy(gateway, { userId, waitMs }) {
    const choice = { anyOf: [gone, adult], quantity: 1 };
    const sale = { identities: { card: userId }, confirm: true, waitMs };
    const bought = await gateway.reserve({
      ...newKey(),
      ...sale,
      userId,
      lines: [choice, { sku: child, quantity: 1 }],
    });
    const twin = await gateway.reserve({
      ...newKey(),
      ...sale,
      userId: `twin-${userId}`,
      lines: [{ sku: adult, quantity: 1 }],
    });
    const { id } = bought.reservation;
    const exchanged = await gateway.exchange(id, { ...newKey(), lines: [{ ...choice, quantity: 2 }] });
    const gift = { toUserId: `friend-${userId}`, identities: { card: `friend-${userId}` } };
    const given = await gateway.transfer(id, { ...newKey(), ...gift, lines: [{ sku: adult, quantity: 1 }] });
    return { bought, twin, exchanged, given };
  }
  // A transfer is never forwarded and takes the rows, so plain purchases make sure of an owner.
  const plain = (gateway, request) => gateway.reserve({ ...request, userId: `plain-${request.userId}` });
  const crowd = startRush(gateways, child, { buy: plain, callers: 4 });
  const owner = await untilOwned(gateways, night);
  const sender = gateways.find((gateway) => gateway !== owner);
  const holds = await crowd.stop();
  const forwarded = sender.stats().forwardedCalls;
  const stories = await together(16, (at) => buy(at % 4 ? sender : owner, order(night, `buyer-${at}`)));
  expect(sender.stats().forwardedCalls).toBeGreaterThan(forwarded + 24);

  const won = { ok: true, replayed: false };
  for (const story of stories) {
    expect(story).toMatchObject({
      bought: won,
      twin: { code: "limit_reached", by: "card", used: 2 },
      exchanged: { ...won, reservation: { lines: [{ sku: adult, quantity: 2 }] } },
      given: { ...won, received: { lines: [{ sku: adult, quantity: 1 }] } },
    });
  }
  const seats = stories.flatMap(({ given }) =>
    [given.reservation, given.received].flatMap(({ lines }) => lines[0].units),
  );
  expect(new Set(seats).size).toBe(32);
  expect(await soldOf(night, adult, child, gone)).toEqual([32, 32, 0, 0]);
  await world.expectBooks(night, { held: holds.length });
});
