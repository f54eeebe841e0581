import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { writeBriefly } from "../../src/platform/mysql/brief-write.js";
import { ConnectionPool } from "../../src/platform/mysql/connection-pool.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { keyDigest } from "../support/digests.js";
import { signal } from "../support/proxy.js";
import { digestOf, order, tally, times, together, useWorld } from "../support/world.js";

const world = useWorld();

const lockReservation = (id) =>
  world.holdOpen("select 1 from sg_reservations where id = uuid_to_bin(?) for update", [id]);

/** Another client's insert of this user's key, not yet committed. */
async function claimKey({ userId, idempotencyKey }) {
  const [id, digest] = [crypto.randomUUID(), keyDigest(`'${userId}'`, `'${idempotencyKey}'`)];
  const unlocks = [
    await world.holdOpen(`insert into sg_keys values (${digest}, 0, uuid_to_bin(?), null)`, [id]),
    await world.holdOpen(
      `insert into sg_reservations (id, user_id, idempotency_key, confirmed_at_once, status, \`lines\`, created_at, updated_at)
        values (uuid_to_bin(?), ?, ?, 0, 'released', '[]', now(), now())`,
      [id, String(userId), idempotencyKey],
    ),
  ];
  return () => Promise.all(unlocks.map((unlock) => unlock()));
}

const lockTotal = async (sku, userId) =>
  world.holdOpen(`select 1 from sg_keys where digest = ${digestOf(userId)} and item_id = ? for update`, [
    await world.idOf(sku),
  ]);

/** A few waves, so that buyers arrive both before and after their item is set aside. */
async function expectSales(gateway, sku, userId) {
  for (let wave = 0; wave < 3; wave++) {
    expect(tally(await together(5, () => gateway.reserve(order(sku, userId, { waitMs: 5000 }))))).toEqual({ won: 5 });
  }
}

describe("a locked row holds up only the calls that need it", () => {
  test.each([
    ["a shard", 5, (sku) => world.lockRows(sku, 0)],
    ["a reservation", 16, (_, id) => lockReservation(id)],
  ])("%s: the item's other holds expire", async (_, neighbour, lock) => {
    const sku = await world.item(1600);
    const [stuck, free] = [await world.hold(sku, 0), await world.hold(sku, neighbour)];
    await world.lapse(stuck);
    const unlock = await lock(sku, stuck);
    await world.open({ jobs: true });
    await world.rowWaiters();
    await world.lapse(free);
    await expect.poll(() => world.statusOf(free)).toBe("expired");
    expect(await world.statusOf(stuck)).toBe("held");
    await unlock();
    await expect.poll(() => world.statusOf(stuck)).toBe("expired");
  });

  test("a shard with pages of overdue holds: the next shard's expire", async () => {
    const sku = await world.item(5000, { shards: 2 });
    await together(2100, (user) => world.hold(sku, user * 2, { holdMs: 100 }));
    const free = await world.hold(sku, 1, { holdMs: 100 });
    const unlock = await world.lockRows(sku, 0);
    await world.open({ jobs: true });
    await expect.poll(() => world.statusOf(free)).toBe("expired");
    await unlock();
    await expect.poll(async () => (await world.gateway.items.get(sku)).held).toBe(0);
  });

  test.each([
    ["a buyer whose home it is", { userId: 4 }],
    ["a buyer who has to borrow from it", { userId: 2, quantity: 350 }],
  ])("a shard, with %s: the other shards sell", async (_, { userId, quantity }) => {
    const sku = await world.item(400, { shards: 4 });
    const gateway = await world.open();
    const unlock = await world.lockRows(sku, 0);
    const stuck = gateway.reserve(order(sku, userId, { quantity }));
    await world.rowWaiters();
    await expectSales(gateway, sku, 3);
    await unlock();
    expect(await stuck).toMatchObject({ ok: true });
  });

  test("an idempotency key: other items sell, and so does the same shard", async () => {
    const [sku, other] = await together(2, () => world.item(50));
    const gateway = await world.open();
    const request = order(sku, 1);
    const unlock = await claimKey(request);
    const stuck = gateway.reserve(request);
    await world.rowWaiters();
    await expectSales(gateway, other, 2);
    await expectSales(gateway, sku, 2);
    await unlock();
    expect(await stuck).toMatchObject({ ok: true, replayed: false });
  });

  test("a row that only the write meets: the round is cut short, and the other items in it sell", async () => {
    const [sku, other] = await together(2, () => world.item(50));
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    for (const each of [sku, other]) await gateway.reserve(order(each, 1));
    const unlock = await lockTotal(sku, 1);
    const [stuck, free] = [gateway.reserve(order(sku, 1)), gateway.reserve(order(other, 1))];
    expect(await free).toMatchObject({ ok: true });
    expect(proxy.count(/kill \d+/)).toBe(1);
    await unlock();
    expect(await stuck).toMatchObject({ ok: true });
    await world.expectBooks(sku, { held: 2 });
  });

  test("a row that only the write meets: other items sell", async () => {
    const [sku, other] = await together(2, () => world.item(50));
    await world.hold(sku, 1);
    const gateway = await world.open();
    const unlock = await lockTotal(sku, 1);
    const stuck = gateway.reserve(order(sku, 1));
    await world.rowWaiters();
    const hurried = times(40, (user) => order(other, user, { waitMs: 3000 }));
    expect(tally(await Promise.all(hurried.map((each) => gateway.reserve(each))))).toEqual({ won: 40 });
    await unlock();
    expect(await stuck).toMatchObject({ ok: true });
  });
});

test("a slow write whose thread id is another client's, as after a failover, does not get that client killed", async () => {
  const sku = await world.item(1);
  const unlock = await world.lockRows(sku);
  const stranger = await world.pool.getConnection();
  onTestFinished(() => stranger.release());
  const waiting = stranger.query("select shard from sg_shards where item_id = ? for update", [await world.idOf(sku)]);
  await world.rowWaiters();

  const pool = new ConnectionPool(toDriverOptions(world.urls.mysql), 1);
  onTestFinished(() => pool.close());
  const looked = signal();
  const control = { one: (query) => pool.one(query).finally(looked.fire), use: pool.use.bind(pool) };
  const all = () => looked.fired.then(() => nextTurn());
  const session = { connection: { threadId: stranger.threadId }, abandon: vi.fn(), all };
  await writeBriefly(session, control, 0, []);
  expect(session.abandon).not.toHaveBeenCalled();
  await unlock();
  expect((await waiting)[0]).toEqual([{ shard: 0 }]);
});

test("the largest cart borrows for all its lines in one restart, and locks no other item's rows", async () => {
  const skus = [];
  for (let index = 0; index < 101; index++) skus.push(await world.item(10, { shards: 256 }));
  await world.lockRows(skus.splice(50, 1)[0]);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const lines = skus.map((sku) => ({ sku, quantity: 1 }));
  expect(await gateway.reserve(order("", 200, { lines }))).toMatchObject({ ok: true });
  expect(proxy.count(/rollback/)).toBe(1);
  await world.expectBooks(skus[99], { held: 1 });
});
