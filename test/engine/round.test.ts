import { describe, expect, test } from "vitest";
import { startProxy } from "../support/proxy.js";
import { cart, order, outcomeOf, tally, times, together, useWorld } from "../support/world.js";

const world = useWorld();
const ROW_LOCK = /for update/;
const SHARD_LOCK = /`sg_shards`[^;]* for update/;
const STOCK_READ = /shard_figures/;

describe("batching", () => {
  test("those who wait together share one transaction, across shards and items", async () => {
    const skus = await together(3, () => world.item(1000));
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const results = await together(150, (user) => gateway.reserve(order(skus[user % 3], user)));
    expect(tally(results)).toEqual({ won: 150 });
    expect(proxy.count(/commit;/)).toBe(1);
  });

  test.each([5, 150])("the first to ask are the first to win %i units", async (stock) => {
    const sku = await world.item(stock);
    const results = await together(stock * 2, (user) => world.gateway.reserve(order(sku, user)));
    expect(results.map((result) => result.ok)).toEqual(times(stock * 2, (user) => user < stock));
  });

  test("unlike requests in one round are each stored as they were answered, and each replays", async () => {
    const skus = await together(2, () => world.item(1000));
    const texts = ["a", "A", "á", "a ", "1", "01", "?", "'", "\\", "\0", "🎟".repeat(255)];
    const orders = texts.flatMap((text, index) =>
      ["u", "U"].map((user) =>
        order(skus[index % 2], user, {
          idempotencyKey: text,
          holdMs: 60_000 + index,
          confirm: index % 3 === 0,
          paymentId: index % 2 ? text : null,
          metadata: index % 4 ? { text: text.repeat(3) } : null,
          ...(index === 5 && cart(...skus)),
        }),
      ),
    );
    const first = await Promise.all(orders.map((each) => world.gateway.reserve(each)));
    expect(first.filter((result) => result.replayed === false)).toHaveLength(orders.length);
    const again = await Promise.all(orders.map((each) => world.gateway.reserve(each)));
    expect(again).toEqual(first.map((result) => ({ ...result, replayed: true })));
    await world.expectBooks(skus[0], { held: 10, sold: 4 });
  });

  test("nobody in a round is answered before its COMMIT, not even with a refusal", async () => {
    const sku = await world.item(1);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const atCommit = proxy.hold(/commit;/);
    const answered = [];
    const results = together(2, async (user) => answered.push(outcomeOf(await gateway.reserve(order(sku, user)))));
    const letCommit = await atCommit;
    await world.expectBooks(sku, { available: 1 });
    expect(answered).toEqual([]);
    letCommit();
    await results;
    expect(answered).toEqual(["won", "sold_out"]);
  });

  test("a request that MySQL rejects does not fail its neighbours", async () => {
    const sku = await world.item(100);
    await world.sql("alter table sg_reservations add constraint no_mallory check (user_id <> 'mallory')");
    const buyers = [...Array(20).keys()].toSpliced(7, 0, "mallory");
    const results = await Promise.all(
      buyers.map((user) => world.gateway.reserve(order(sku, user)).catch((error) => error)),
    );
    await world.sql("alter table sg_reservations drop check no_mallory");
    expect(tally(results)).toEqual({ won: 20, internal: 1 });
    expect(results[7].message).not.toMatch(/insert|mallory/i);
    await world.expectBooks(sku, { held: 20 });
  });
});

describe("a crowd that the counter covers", () => {
  /** The first sale of an item sets its counter. */
  async function itemOnSale(stock, settings?) {
    const sku = await world.item(stock + 1, settings);
    await world.hold(sku, "first");
    await expect.poll(async () => world.redis.get(await world.counterKey(sku))).toBe(String(stock));
    return sku;
  }

  test("is served by two rounds at once, and a key that is in both still wins once", async () => {
    const sku = await itemOnSale(1000, { perUserLimit: 1 });
    const other = await itemOnSale(10);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const orders = [order(sku, 0, { idempotencyKey: "k" }), order(other, 0, { idempotencyKey: "k" })];
    orders.push(...times(200, (index) => order(sku, 1 + (index % 150))));
    const bothAboutToWrite = together(2, () => proxy.hold(/insert into/));
    const results = Promise.all(orders.map((each) => gateway.reserve(each)));
    for (const goOn of await bothAboutToWrite) goOn();
    expect(tally((await results).slice(0, 2))).toEqual({ won: 1, key_reused: 1 });
    expect(tally((await results).slice(2))).toEqual({ won: 150, limit_reached: 50 });
    await world.expectBooks(sku, { held: (await results)[0].ok ? 152 : 151 });
  });

  test("takes the last units, though both rounds have to borrow", async () => {
    const sku = await itemOnSale(200, { shards: 4 });
    const results = await together(200, (user) => world.gateway.reserve(order(sku, user * 4 + (user % 2))));
    expect(tally(results)).toEqual({ won: 200 });
    await world.expectBooks(sku, { available: 0, held: 201 });
  });

  test("of carts is served by two rounds too, and asks Redis once for all the items", async () => {
    const skus = await together(20, () => itemOnSale(1000));
    const [mysql, redis] = await Promise.all([startProxy(world.urls.mysql), startProxy(world.urls.redis)]);
    const gateway = await world.open({ mysql: mysql.url, redis: redis.url });
    const results = await together(200, (user) =>
      gateway.reserve(order(skus[0], user, cart(skus[user % 7], skus[7 + (user % 13)]))),
    );
    expect(tally(results)).toEqual({ won: 200 });
    expect(mysql.count(/commit;/)).toBe(2);
    // The counters, and for each round its gates and their passing on. A slow round also renews them.
    expect(redis.count(/\r\neval(sha)?\r\n/)).toBeLessThan(skus.length);
    for (const sku of skus) {
      const { available } = await gateway.items.get(sku);
      expect(await world.redis.get(await world.counterKey(sku))).toBe(String(available));
    }
  });

  test("stays in one round when a cart spans the halves", async () => {
    const skus = await together(2, () => itemOnSale(500, { shards: 1 }));
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const results = await together(200, (user) =>
      gateway.reserve(order(skus[user % 2], user, user === 199 ? cart(...skus) : {})),
    );
    expect(tally(results)).toEqual({ won: 200 });
    expect(proxy.count(/commit;/)).toBe(1);
  });
});

describe("shard rows", () => {
  test("a user buys from shard userId % N, however long the id", async () => {
    const sku = await world.item(70, { shards: 7 });
    await world.hold(sku, 16);
    await world.hold(sku, "100000000000000000000000000000003", { quantity: 2 });
    await world.expectBooks(sku, { shardStock: [10, 10, 9, 10, 10, 8, 10] });
  });

  test("a round locks its buyers' home shards and no others", async () => {
    const sku = await world.item(40, { shards: 4 });
    const gateway = await world.open();
    await world.lockRows(sku, 1);
    expect(await gateway.reserve(order(sku, 6))).toMatchObject({ ok: true });
    expect(await gateway.reserve(order(sku, 5, { waitMs: 200 }))).toMatchObject({ code: "busy" });
  });

  test("a short home shard borrows only what it lacks, from the richest sibling", async () => {
    const sku = await world.item(30, { shards: 3 });
    await world.hold(sku, 1, { quantity: 4 });
    await world.hold(sku, 0, { quantity: 13 });
    await world.expectBooks(sku, { shardStock: [0, 6, 7] });
  });

  test("an empty home shard is not sold_out while its siblings cannot be seen", async () => {
    const sku = await world.item(1, { shards: 2 });
    const gateway = await world.open();
    await world.lockRows(sku, 0);
    expect(await gateway.reserve(order(sku, 1, { waitMs: 300 }))).toMatchObject({ code: "busy" });
  });

  test("a round that finds another version on the rows goes by the new settings", async () => {
    const sku = await world.item(10, { shards: 2 });
    await world.hold(sku, 1);
    const id = await world.idOf(sku);
    await world.sql("update sg_items set version = 2, per_user_limit = 1 where id = ?", [id]);
    await world.sql("update sg_shards set item_version = 2 where item_id = ?", [id]);
    expect(await world.gateway.reserve(order(sku, 1))).toMatchObject({ code: "limit_reached", limit: 1, used: 1 });
  });

  test("a missing shard row is an error that points to the audit, and other items in the round sell", async () => {
    const [broken, sound] = [await world.item(10, { shards: 2 }), await world.item(10)];
    await world.sql("delete from sg_shards where item_id = ? and shard = 1", [await world.idOf(broken)]);
    const [failed, sold] = await Promise.allSettled([broken, sound].map((sku) => world.gateway.reserve(order(sku, 1))));
    expect(failed.reason).toMatchObject({ code: "internal", message: expect.stringContaining("stockgate audit") });
    expect(sold.value).toMatchObject({ ok: true });
  });
});

describe("the counter", () => {
  const counterOf = async (sku) => Number(await world.redis.get(await world.counterKey(sku)));

  test("spares the buyers that it covers the read of the stock", async () => {
    const sku = await world.item(100);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    await gateway.reserve(order(sku, 0));
    proxy.forget();
    expect(tally(await together(20, (user) => gateway.reserve(order(sku, user))))).toEqual({ won: 20 });
    expect(proxy.count(STOCK_READ)).toBe(0);
    expect(await counterOf(sku)).toBe(79);
  });

  test("gets back what was refused, replayed, timed out or released", async () => {
    const sku = await world.item(100, { perUserLimit: 5 });
    const gateway = await world.open();
    const request = order(sku, 1, { quantity: 5 });
    const { reservation } = await gateway.reserve(request);
    expect(await gateway.reserve(request)).toMatchObject({ replayed: true });
    expect(await gateway.reserve(order(sku, 1))).toMatchObject({ code: "limit_reached" });
    const unlock = await world.lockRows(sku);
    expect(await gateway.reserve(order(sku, 2, { waitMs: 150 }))).toMatchObject({ code: "busy" });
    await unlock();
    await expect.poll(() => counterOf(sku)).toBe(95);
    await gateway.release(reservation.id);
    await expect.poll(() => counterOf(sku)).toBe(100);
  });

  test.each([0, -5, "nonsense"])("set to %s, refuses nobody and is repaired", async (value) => {
    const sku = await world.item(10);
    await world.redis.set(await world.counterKey(sku), value);
    expect(await world.gateway.reserve(order(sku, 1))).toMatchObject({ ok: true });
    expect(await counterOf(sku)).toBe(9);
  });

  test("set far too high, sells nothing extra and is repaired", async () => {
    const sku = await world.item(10, { shards: 4 });
    await world.redis.set(await world.counterKey(sku), 1_000_000);
    expect(tally(await together(30, (user) => world.gateway.reserve(order(sku, user))))).toEqual({
      won: 10,
      sold_out: 20,
    });
    await expect.poll(() => counterOf(sku)).toBe(0);
  });

  test("keeps count of the largest stock", async () => {
    const sku = await world.item(10 ** 12);
    await world.gateway.release(await world.hold(sku, 1, { quantity: 1_000_000 }));
    await world.hold(sku, 1, { quantity: 3 });
    expect(await counterOf(sku)).toBe(10 ** 12 - 3);
    await world.expectBooks(sku, { available: 10 ** 12 - 3 });
  });
});

describe("the lock-free path", () => {
  test("refuses and replays a sold-out item while its gate and rows are held by others", async () => {
    const sku = await world.item(2);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const winner = order(sku, "winner");
    await gateway.reserve(winner);
    await gateway.reserve(order(sku, "payer", { confirm: true }));
    await world.lockRows(sku);
    await world.redis.set(await world.gateKey(sku), "somebody", "PX", 60_000);
    proxy.forget();

    const [replay, ...refusals] = await together(201, (user) =>
      gateway.reserve(user === 0 ? winner : order(sku, user, { waitMs: 3000 })),
    );
    expect(replay).toMatchObject({ ok: true, replayed: true });
    expect(tally(refusals)).toEqual({ sold_out: 200 });
    expect(refusals[0]).toMatchObject({ sku, available: 0, held: 1 });
    expect([proxy.count(STOCK_READ), proxy.count(ROW_LOCK)]).toEqual([1, 0]);
  });

  test("refuses a crowd that comes before the opening", async () => {
    const sku = await world.item(10, { opensAt: "2999-01-01T00:00:00Z" });
    await world.redis.set(await world.counterKey(sku), 10);
    await world.lockRows(sku);
    expect(tally(await together(5, (user) => world.gateway.reserve(order(sku, user))))).toEqual({ not_open: 5 });
  });
});

describe("the gate", () => {
  test("keeps a buyer off the row locks while somebody else has it", async () => {
    const sku = await world.item(40, { shards: 4 });
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    await world.redis.set(await world.gateKey(sku, 1), "somebody", "PX", 60_000);
    for (const waitMs of [0, 300])
      expect(await gateway.reserve(order(sku, 5, { waitMs }))).toMatchObject({ code: "busy" });
    expect(proxy.count(ROW_LOCK)).toBe(0);
    expect(await gateway.reserve(order(sku, 6))).toMatchObject({ ok: true });
    expect(proxy.count(SHARD_LOCK)).toBe(1);
  });

  test("is leased for each shard of a round, renewed while it runs, and passed on before COMMIT", async () => {
    const sku = await world.item(40, { shards: 4 });
    const gates = await together(4, (shard) => world.gateKey(sku, shard));
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const [atWrite, atCommit] = [proxy.hold(/insert into/), proxy.hold(/commit;/)];
    const purchases = together(2, (user) => gateway.reserve(order(sku, user)));
    const letWrite = await atWrite;
    const [token] = await world.redis.mget(gates);
    expect(await world.redis.mget(gates)).toEqual([expect.any(String), token, null, null]);
    const leaseEnd = await world.redis.pexpiretime(gates[0]);
    expect(leaseEnd).toBeGreaterThan(0);
    await expect.poll(() => world.redis.pexpiretime(gates[0])).toBeGreaterThan(leaseEnd);

    letWrite();
    const letCommit = await atCommit;
    expect(await world.redis.exists(gates)).toBe(0);
    letCommit();
    expect(tally(await purchases)).toEqual({ won: 2 });
  });

  test("is not held for one item while queueing for another", async () => {
    const [x, y] = [await world.item(5), await world.item(5)];
    const gateway = await world.open();
    await world.redis.set(await world.gateKey(y), "somebody", "PX", 60_000);
    const waiting = gateway.reserve(order(x, 1, cart(x, y)));
    await expect.poll(() => world.lineLength(y)).toBe(1);
    expect(await world.gateway.reserve(order(x, 2, { waitMs: 3000 }))).toMatchObject({ ok: true });
    await world.redis.del(await world.gateKey(y));
    expect(await waiting).toMatchObject({ ok: true });
  });

  test("does not stand before a payment", async () => {
    const sku = await world.item(5);
    const id = await world.hold(sku, 1);
    await world.redis.set(await world.gateKey(sku), "somebody", "PX", 60_000);
    expect(await world.gateway.confirm(id)).toMatchObject({ ok: true });
  });
});

describe("waiting", () => {
  test("a blocked item stalls no other, not even one that shares a cart with it", async () => {
    const [free, blocked] = [await world.item(100, { shards: 1 }), await world.item(100)];
    const gateway = await world.open();
    const unlock = await world.lockRows(blocked);
    const stuck = Promise.all([
      gateway.reserve(order(blocked, 1)),
      gateway.reserve(order(free, 2, cart(free, blocked))),
    ]);
    for (let user = 10; user < 30; user++) {
      expect(await gateway.reserve(order(free, user, { waitMs: 3000 }))).toMatchObject({ ok: true });
    }
    await unlock();
    expect(tally(await stuck)).toEqual({ won: 2 });
  });

  test("a cart waits for a locked item without holding another, even one that looked locked too", async () => {
    const [free, blocked] = [await world.item(100, { shards: 1 }), await world.item(100, { shards: 1 })];
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const [unlockFree, unlock] = [await world.lockRows(free), await world.lockRows(blocked)];
    const locksOf = async (...skus) => {
      const ids = await Promise.all(skus.map(world.idOf));
      return proxy.count(`in \\(${ids.join(", ")}\\) and [^;]*for update(?! skip)`);
    };
    const stuck = gateway.reserve(order(free, 1, cart(blocked, free)));
    await expect.poll(async () => (await locksOf(free)) + (await locksOf(blocked))).toBeGreaterThan(0);
    await unlockFree();
    await expect.poll(() => locksOf(blocked)).toBeGreaterThan(2);
    expect(await locksOf(blocked, free)).toBe(1);
    await unlock();
    expect(await stuck).toMatchObject({ ok: true });
  });

  test("more blocked items than connections stall no other", async () => {
    const blocked = await together(30, () => world.item(5));
    const free = await world.item(50);
    const gateway = await world.open();
    const ids = await Promise.all(blocked.map(world.idOf));
    const unlock = await world.holdOpen(
      "select 1 from sg_shards force index (primary) where item_id in (?) for update",
      [ids],
    );
    const stuck = Promise.all(blocked.map((sku) => gateway.reserve(order(sku, 1))));
    await world.rowWaiters(4);
    expect(tally(await together(10, (user) => gateway.reserve(order(free, user, { waitMs: 3000 }))))).toEqual({
      won: 10,
    });
    await unlock();
    expect(tally(await stuck)).toEqual({ won: 30 });
  });

  test("a busy call never takes effect later, and leaves its key unused", async () => {
    const sku = await world.item(5);
    const gateway = await world.open();
    const unlock = await world.lockRows(sku);
    const request = order(sku, 1, { waitMs: 30 });
    const patient = gateway.reserve(order(sku, 2));
    expect(await gateway.reserve(request)).toMatchObject({ code: "busy" });
    await unlock();
    await patient;
    await world.expectBooks(sku, { held: 1 });
    expect(await gateway.reserve({ ...request, waitMs: 3000 })).toMatchObject({ ok: true, replayed: false });
  });

  test("once a round has decided a call, waitMs no longer answers it", async () => {
    const sku = await world.item(5);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    await gateway.reserve(order(sku, 0));
    const atCommit = proxy.hold(/commit;/);
    const decided = gateway.reserve(order(sku, 1, { waitMs: 700 }));
    const letCommit = await atCommit;
    expect(await gateway.reserve(order(sku, 2, { waitMs: 700 }))).toMatchObject({ code: "busy" });
    letCommit();
    expect(await decided).toMatchObject({ ok: true });
  });

  test("waitMs 0 makes one attempt, borrowing included", async () => {
    const sku = await world.item(4, { shards: 4 });
    const gateway = await world.open();
    expect(await gateway.reserve(order(sku, 1, { waitMs: 0, quantity: 3 }))).toMatchObject({ ok: true });
    await world.lockRows(sku);
    expect(await gateway.reserve(order(sku, 1, { waitMs: 0 }))).toMatchObject({
      message: expect.stringContaining("waitMs is 0"),
    });
  });

  test("a full queue is busy at once, and payments have a queue of their own", async () => {
    const [crowded, paid] = [await world.item(100), await world.item(1)];
    const id = await world.hold(paid, 1);
    const gateway = await world.open({ maxWaiting: 10 });
    const unlock = await world.lockRows(crowded);
    const queued = together(10, (user) => gateway.reserve(order(crowded, user)));
    expect(await gateway.reserve(order(crowded, 99))).toMatchObject({ code: "busy" });
    expect(await gateway.confirm(id)).toMatchObject({ ok: true });
    await unlock();
    expect(tally(await queued)).toEqual({ won: 10 });
  });
});
