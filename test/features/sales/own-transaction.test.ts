import { drizzle } from "drizzle-orm/mysql2";
import { createPool } from "mysql2/promise";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { signal, startProxy } from "../../support/proxy.js";
import { cart, digestOf, emptyDatabase, order, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
beforeAll(() => world.sql("create table orders (id varchar(36) primary key)"));

/** Drizzle as a shop sets it up: the driver's and the server's defaults, and so REPEATABLE READ. */
function shop(options = {}) {
  const pool = createPool({ uri: world.urls.mysql, allowPublicKeyRetrieval: true, ...options });
  onTestFinished(() => pool.end());
  return drizzle(pool);
}
const reserveIn = (tx, input) => world.gateway.reserve(input, { tx });
const takeSnapshot = (tx) => tx.execute("select count(*) from sg_shards, sg_reservations, sg_keys");

test("the order row and the stock commit together, or roll back together and leave the key unused", async () => {
  const sku = await world.item(5);
  const purchase = order(sku, 1);
  const checkOut = (end) =>
    shop().transaction(async (tx) => {
      const result = await reserveIn(tx, purchase);
      await tx.execute(`insert into orders values ('${result.reservation.id}')`);
      end(tx);
      return result;
    });
  await expect(checkOut((tx) => tx.rollback())).rejects.toThrow("Rollback");
  await world.expectBooks(sku, { available: 5 });
  const { reservation, replayed } = await checkOut(() => {});
  expect([replayed, await world.sql("select id from orders")]).toEqual([false, [{ id: reservation.id }]]);
  expect(await world.gateway.reserve(purchase)).toEqual({ ok: true, reservation, replayed: true });
  await world.expectBooks(sku, { held: 1 });
});

test("after an earlier read, it sees what others have committed since: stock, limit, key, settings and item", async () => {
  const [last, limited] = [await world.item(1), await world.item(200)];
  const winner = order(last, 1);
  await shop().transaction(async (tx) => {
    await takeSnapshot(tx);
    const { reservation } = await world.gateway.reserve(winner);
    await world.hold(limited, 2);
    await (await world.open()).items.update(limited, { perUserLimit: 1, shards: 3 });
    const newer = await world.item(1);
    expect(await reserveIn(tx, order(last, 2))).toMatchObject({ code: "sold_out" });
    expect(await reserveIn(tx, winner)).toEqual({ ok: true, reservation, replayed: true });
    expect(await reserveIn(tx, order(limited, 2))).toMatchObject({ code: "limit_reached", used: 1 });
    expect(await reserveIn(tx, { ...winner, ...cart(newer) })).toMatchObject({ code: "key_reused" });
    expect(await reserveIn(tx, order(newer, 2))).toMatchObject({ ok: true });
  });
  await world.expectBooks(limited, { held: 1 });
});

test("it sees its own changes, from calls made one by one, at once, or in a nested transaction", async () => {
  const sku = await world.item(3, { perUserLimit: 2, shards: 2 });
  await shop().transaction(async (tx) => {
    const results = await Promise.all([1, 1, 1, 2, 3].map((user) => reserveIn(tx, order(sku, user))));
    expect(tally(results)).toEqual({ won: 3, limit_reached: 1, sold_out: 1 });
    const { id } = results[0].reservation;
    await world.gateway.confirm(id, { paymentId: "p" }, { tx });
    expect(await world.gateway.confirm(id, { paymentId: "q" }, { tx })).toMatchObject({ code: "already_paid" });
    const refund = (inner) => world.gateway.refund(id, { idempotencyKey: "r", all: true }, { tx: inner });
    await tx.transaction((inner) => refund(inner).then(() => inner.rollback())).catch(() => {});
    expect([(await refund(tx)).replayed, (await refund(tx)).replayed]).toEqual([false, true]);
  });
  await world.expectBooks(sku, { available: 1, held: 2 });
});

test("a unit that it has released itself is not sold out", async () => {
  const sku = await world.item(1);
  const id = await world.hold(sku, 1);
  await shop().transaction(async (tx) => {
    await world.gateway.release(id, { tx });
    expect(await reserveIn(tx, order(sku, 2))).toMatchObject({ ok: true });
  });
  await world.expectBooks(sku, { held: 1 });
});

test("shops' transactions and rounds race for the same stock, and sell exactly all of it", async () => {
  const sku = await world.item(40, { shards: 4, perUserLimit: 1 });
  const db = shop();
  const inTransaction = (input) => db.transaction((tx) => takeSnapshot(tx).then(() => reserveIn(tx, input)));
  const results = [];
  await together(10, async (worker) => {
    for (let turn = 0; turn < 12; turn++) {
      const input = order(sku, turn * 5 + (worker % 5));
      results.push(await (worker < 5 ? inTransaction(input) : world.gateway.reserve(input)));
    }
  });
  expect(tally(results).won).toBe(40);
  expect(await world.sql("select max(units) as most from sg_keys where item_id = ?", [await world.idOf(sku)])).toEqual([
    { most: 1 },
  ]);
  await world.expectBooks(sku, { held: 40 });
});

test("it locks no gap, so other items sell while it is open; and a refusal that is plain to see locks nothing", async () => {
  const [sku, other, gone] = [await world.item(200, { perUserLimit: 5 }), await world.item(5), await world.item(0)];
  const locks = () =>
    world.sql(`select distinct object_name as name, lock_mode as mode from performance_schema.data_locks
      where object_schema = database() and lock_type = 'RECORD' order by 1`);
  await shop().transaction(async (tx) => {
    expect(await reserveIn(tx, order(gone, 1))).toMatchObject({ code: "sold_out" });
    expect(await locks()).toEqual([]);
    const purchase = order(sku, 1, { confirm: true, paymentId: "p" });
    const { reservation } = await reserveIn(tx, purchase);
    await reserveIn(tx, purchase);
    await world.gateway.refund(reservation.id, { idempotencyKey: "r", all: true, restock: false }, { tx });
    expect((await locks()).filter(({ mode }) => mode !== "X,REC_NOT_GAP")).toEqual([]);
    expect(await world.gateway.reserve(order(other, 1, { waitMs: 0, paymentId: "p" }))).toMatchObject({ ok: true });
  });
});

test("a locked item is busy, and the transaction goes on", async () => {
  const [locked, free] = [await world.item(5), await world.item(5)];
  await world.lockRows(locked);
  await shop().transaction(async (tx) => {
    expect(await reserveIn(tx, order(locked, 1, { waitMs: 0 }))).toMatchObject({ code: "busy" });
    expect(await reserveIn(tx, order(free, 1))).toMatchObject({ ok: true });
  });
  await world.expectBooks(free, { held: 1 });
});

const ENDINGS = [
  ["rolls back", (tx) => tx.rollback(), 0],
  ["commits", () => {}, 1],
];

test.each(ENDINGS)("a transaction that %s while a call waits for the stock ends after it", async (_, end, held) => {
  const starts = [(work) => shop().transaction(work), (work) => world.gateway.withLock("checkout", work)];
  for (const start of starts) {
    const sku = await world.item(1);
    const unlock = await world.lockRows(sku);
    const [gaveUp, calls] = [signal(), []];
    const ended = start(async (tx) => {
      calls.push(reserveIn(tx, order(sku, 1)).catch(() => {}));
      await world.rowWaiters();
      gaveUp.fire();
      end(tx);
    }).catch(() => {});
    await gaveUp.fired;
    await unlock();
    await Promise.all([ended, ...calls]);
    await world.expectBooks(sku, { held });
  }
});

test("the caller's own statements wait for a call, so a failure among them cannot split it", async () => {
  const sku = await world.item(5);
  const db = shop();
  for (let statements = 0; statements < 8; statements++) {
    const failLater = async (tx) => {
      for (let sent = 0; sent < statements; sent++) await tx.execute("do 0");
      await tx.execute("insert into orders values (null)");
    };
    const calls = [];
    const work = (tx) => calls.push(reserveIn(tx, order(sku, 1))) && failLater(tx);
    await expect(db.transaction(work)).rejects.toThrow();
    await Promise.allSettled(calls);
  }
  await world.expectBooks(sku, { available: 5 });
});

test("waiting for a key that another transaction then rolls back locks no gap", async () => {
  const [theirs, ours, other] = [await world.item(5), await world.item(5), await world.item(5)];
  const purchase = order(theirs, 1);
  const proxy = await startProxy(world.urls.mysql);
  const [taken, looked] = [signal(), signal()];
  const first = shop().transaction(async (tx) => {
    taken.fire(await reserveIn(tx, purchase));
    await looked.fired;
    tx.rollback();
  });
  await taken.fired;
  const second = shop({ uri: proxy.url }).transaction(async (tx) => {
    expect(await reserveIn(tx, { ...purchase, ...cart(ours) })).toMatchObject({ ok: true });
    expect(await world.gateway.reserve(order(other, 2, { waitMs: 0 }))).toMatchObject({ ok: true });
  });
  // Held at the start of its second attempt, which is where it would have been waiting for the row.
  (await proxy.hold(/nowait/))();
  const goOn = await proxy.hold(/for update/);
  looked.fire();
  await first.catch(() => {});
  goOn();
  await second;
});

test("another transaction's open hold on one line does not make the other line sold out", async () => {
  const [freed, contested] = [await world.item(1), await world.item(1)];
  const id = await world.hold(freed, 1);
  const taken = signal();
  const rival = shop().transaction(async (tx) => {
    taken.fire(await reserveIn(tx, order(contested, 3)));
    await world.rowWaiters();
    tx.rollback();
  });
  rival.catch(() => {});
  await taken.fired;
  await shop().transaction(async (tx) => {
    await world.gateway.release(id, { tx });
    expect(await reserveIn(tx, order(freed, 2, cart(freed, contested)))).toMatchObject({ ok: true });
  });
});

test("a write that fails half-way leaves nothing, even though the caller commits", async () => {
  const sku = await world.item(5);
  await world.holdOpen(`insert into sg_keys values (${digestOf(1)}, ?, null, 0)`, [await world.idOf(sku)]);
  await shop().transaction(async (tx) => {
    await tx.execute("set innodb_lock_wait_timeout = 1");
    expect(await reserveIn(tx, order(sku, 1))).toMatchObject({ code: "busy" });
  });
  await world.expectBooks(sku, { available: 5 });
});

test("a key that wins for another item between its read and its write is key_reused", async () => {
  const [ours, theirs] = [await world.item(5), await world.item(5)];
  const proxy = await startProxy(world.urls.mysql);
  const purchase = order(ours, 1);
  const aboutToWrite = proxy.hold(/insert into sg_keys/);
  const result = shop({ uri: proxy.url }).transaction((tx) => reserveIn(tx, purchase));
  const goOn = await aboutToWrite;
  await world.gateway.reserve({ ...purchase, ...cart(theirs) });
  goOn();
  expect(await result).toMatchObject({ code: "key_reused" });
  await world.expectBooks(ours, { available: 5 });
});

test("a deadlock throws, and the transaction that it ended can reserve no more", async () => {
  const skus = [await world.item(5), await world.item(5)];
  const holding = [signal(), signal()];
  const db = shop();
  const ends = await together(2, (side) =>
    db.transaction(async (tx) => {
      await reserveIn(tx, order(skus[side], side));
      holding[side].fire();
      await holding[1 - side].fired;
      const cross = () => reserveIn(tx, order(skus[1 - side], side)).catch((error) => error);
      const result = await cross();
      return result.ok ? "won" : [result.code, (await cross()).message].join();
    }),
  );
  expect(ends.sort()).toEqual(["deadlock,tx must be a transaction that is still open", "won"]);
  for (const sku of skus) await world.expectBooks(sku, { held: 1 });
});

test("the shop's own driver options and time zone change nothing", async () => {
  const sku = "it's \\ :name ? 😀";
  await world.gateway.items.create({ sku, stock: 5 });
  const db = shop({ timezone: "+09:00", rowsAsArray: true, namedPlaceholders: true, bigNumberStrings: true });
  const { reservation } = await db.transaction(async (tx) => {
    await tx.execute("set time_zone = '-08:00', sql_mode = 'ANSI'");
    const { reservation } = await reserveIn(
      tx,
      order(sku, sku, { quantity: 2, confirm: true, metadata: { note: sku } }),
    );
    return world.gateway.refund(reservation.id, { idempotencyKey: sku, lines: [{ sku, quantity: 1 }] }, { tx });
  });
  expect(await world.gateway.reservations.get(reservation.id)).toEqual(reservation);
  await world.expectBooks(sku, { sold: 1 });
});

test("what is not a fit transaction is refused by name, and writes nothing", async () => {
  const sku = await world.item(5);
  const attempt = (tx) => reserveIn(tx, order(sku, 1)).catch((error) => `${error.code} ${error.message}`);
  const db = shop();
  expect(await attempt(db)).toMatch(/invalid_request tx must be the tx/);
  expect(await attempt(await db.transaction(async (tx) => tx))).toMatch(/still open/);
  expect(await shop({ uri: (await emptyDatabase()).urls.mysql }).transaction(attempt)).toMatch(
    /same MySQL server and database/,
  );
  expect(await shop({ charset: "latin1" }).transaction(attempt)).toMatch(/utf8mb4/);
  const noEscapes = (tx) => tx.execute("set sql_mode = 'NO_BACKSLASH_ESCAPES'").then(() => attempt(tx));
  expect(await shop().transaction(noEscapes)).toMatch(/NO_BACKSLASH_ESCAPES/);
  await world.expectBooks(sku, { available: 5 });
});

/** Runs `work` in a transaction that stays open until the function that this resolves to is called. */
async function leftOpen(work) {
  const [done, end] = [signal(), signal()];
  const ended = shop().transaction(async (tx) => {
    done.fire(await work(tx));
    await end.fired;
  });
  onTestFinished(() => end.fire());
  expect(await Promise.race([done.fired, ended])).toMatchObject({ ok: true });
  return () => {
    end.fire();
    return ended;
  };
}

test("open transactions on different shards hold and pay together, and keep out only their own shards' buyers", async () => {
  const sku = await world.item(400, { shards: 4 });
  const id = await world.hold(sku, 2);
  const commits = [
    await leftOpen((tx) => reserveIn(tx, order(sku, 1))),
    await leftOpen((tx) => reserveIn(tx, order(sku, 0))),
    await leftOpen((tx) => world.gateway.confirm(id, { paymentId: "p" }, { tx })),
  ];
  expect(await world.gateway.reserve(order(sku, 3))).toMatchObject({ ok: true });
  expect(await world.gateway.reserve(order(sku, 5, { waitMs: 0 }))).toMatchObject({ code: "busy" });
  for (const commit of commits) await commit();
  await world.expectBooks(sku, { available: 396, held: 3, sold: 1 });
});

test("a home shard that is seen to be short borrows from all the others", async () => {
  const sku = await world.item(400, { shards: 4 });
  expect(await shop().transaction((tx) => reserveIn(tx, order(sku, 2, { quantity: 400 })))).toMatchObject({ ok: true });
  await world.expectBooks(sku, { held: 400 });
});

const emptyShardOf = (sku, user) => world.gateway.reserve(order(sku, user, { quantity: 100 }));

/** Stops a buyer of shard 2 between its look and its lock, and sells all of that shard meanwhile. */
async function overtaken(sku, more = {}) {
  const proxy = await startProxy(world.urls.mysql);
  const aboutToLock = proxy.hold(/for update/);
  const result = shop({ uri: proxy.url }).transaction((tx) =>
    takeSnapshot(tx).then(() => reserveIn(tx, order(sku, 2, more))),
  );
  const goOn = await aboutToLock;
  await emptyShardOf(sku, 6);
  return { result, goOn, proxy };
}

test("a home shard that turns out short borrows from a free shard, and waits for no locked one", async () => {
  const sku = await world.item(400, { shards: 4 });
  const { result, goOn } = await overtaken(sku);
  await world.lockRows(sku, 0);
  await world.lockRows(sku, 3);
  goOn();
  expect(await result).toMatchObject({ ok: true });
  await world.expectBooks(sku, { available: 299, held: 101 });
});

test.each([
  ["is busy while it stays locked", { waitMs: 0 }, { code: "busy" }],
  ["is won once it is free", {}, { ok: true }],
])("stock that is left only on a locked shard %s, and is never sold out", async (_, more, expected) => {
  const sku = await world.item(400, { shards: 4 });
  for (const user of [1, 3]) await emptyShardOf(sku, user);
  const { result, goOn, proxy } = await overtaken(sku, more);
  const unlock = await world.lockRows(sku, 0);
  const gaveWay = proxy.hold(/rollback to savepoint/);
  goOn();
  const tryAgain = await gaveWay;
  if (expected.ok) await unlock();
  tryAgain();
  expect(await result).toMatchObject(expected);
});

test("a home shard that turns out to have lost the item's last unit is sold out", async () => {
  const sku = await world.item(400, { shards: 4 });
  for (const user of [0, 1, 3]) await emptyShardOf(sku, user);
  const { result, goOn } = await overtaken(sku);
  goOn();
  expect(await result).toMatchObject({ code: "sold_out" });
  await world.expectBooks(sku, { held: 400 });
});

test("transactions that race for the last units win exactly those, and the rest are sold out", async () => {
  const sku = await world.item(5, { shards: 4 });
  const db = shop();
  const buyers = [0, 1, 2, 3, 4, 5, 6, 7].map((user) => () => db.transaction((tx) => reserveIn(tx, order(sku, user))));
  expect(tally(await world.race(sku, ...buyers))).toEqual({ won: 5, sold_out: 3 });
  await world.expectBooks(sku, { held: 5 });
});

test("one user's racing transactions keep the limit, and win once for a key", async () => {
  const sku = await world.item(400, { shards: 4, perUserLimit: 2 });
  const db = shop();
  const buy = (input) => () => db.transaction((tx) => reserveIn(tx, input));
  const purchase = order(sku, 1);
  const twins = await world.race(sku, buy(purchase), buy(purchase));
  expect(twins.map(({ replayed }) => replayed).sort()).toEqual([false, true]);
  expect(twins[0].reservation).toEqual(twins[1].reservation);
  const more = await world.race(sku, buy(order(sku, 1)), buy(order(sku, 1)), buy(order(sku, 1)));
  expect(tally(more)).toEqual({ won: 1, limit_reached: 2 });
  await world.expectBooks(sku, { available: 398, held: 2 });
});

test("a change waits for whoever has the reservation's row, and does not see what they roll back", async () => {
  const sku = await world.item(40, { shards: 4 });
  const id = await world.hold(sku, 1);
  const rollBack = await world.holdOpen("update sg_reservations set status = 'released' where id = uuid_to_bin(?)", [
    id,
  ]);
  const result = shop().transaction((tx) => world.gateway.confirm(id, { paymentId: "p" }, { tx }));
  await world.rowWaiters();
  await rollBack();
  expect(await result).toMatchObject({ ok: true });
  await world.expectBooks(sku, { available: 39, sold: 1 });
});
