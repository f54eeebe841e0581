// A gateway whose last locks were free asks for the next one's gate and row at once.
import { describe, expect, test } from "vitest";
import { startProxy } from "../../support/proxy.js";
import { together } from "../../support/world.js";
import { bump, counters, failureOf, holding, holdKey, readThenWrite, useLockWorld } from "./support.js";

const world = useLockWorld();
const nothing = () => {};
const patiently = { waitMs: 30_000 };
const TRY = /for update nowait/;
const FREE_IN_A_ROW = 16;

async function findFree(gateway, key) {
  for (let count = 0; count < FREE_IN_A_ROW; count++) await gateway.withLock(key, nothing);
}

async function waitingAtGates() {
  const lines = (await world.redisKeys()).filter((key) => key.endsWith(":line"));
  return (await Promise.all(lines.map((line) => world.redis.llen(line)))).reduce((sum, length) => sum + length, 0);
}

/** A gateway that has kept finding `key` free, behind a proxy to MySQL. `gate` is that key's name in Redis. */
async function afterFreeLocks(key, locks = {}, options = {}) {
  const proxy = await startProxy(world.urls.mysql);
  const { gateway, records } = await world.openRecorded(locks, { mysql: proxy.url, ...options });
  await findFree(gateway, key);
  const [gate] = await gateway.withLock(key, world.gateKeys);
  proxy.forget();
  records.length = 0;
  return { proxy, gateway, records, gate };
}

test("the gate is taken while the row is still being asked for, and the row is asked for once", async () => {
  const { proxy, gateway, records, gate } = await afterFreeLocks("free");
  const tried = proxy.hold(TRY);
  const call = gateway.withLock("free", () => "ran");
  const goOn = await tried;
  await expect.poll(world.gateKeys).toEqual([gate]);
  goOn();
  expect(await call).toBe("ran");
  expect([proxy.count(/for update/), proxy.count(/rollback/)]).toEqual([1, 0]);
  expect(records).toMatchObject([{ outcome: "committed", gate: "held" }]);
  expect(await world.gateKeys()).toEqual([]);
});

test("with the row but not the gate, it runs nothing, and gives back the row and the connection", async () => {
  const { proxy, gateway, gate } = await afterFreeLocks("half", { poolSize: 1 });
  await world.redis.set(gate, "another");
  let runs = 0;
  const call = gateway.withLock("half", () => ++runs, patiently);
  await expect.poll(() => proxy.count(/rollback/)).toBe(1);
  expect(proxy.count(TRY)).toBe(1);
  expect(await gateway.withLock("other key", () => "had a connection")).toBe("had a connection");
  expect(await world.gateway.withLock("half", () => "had the row", { gate: false, waitMs: 0 })).toBe("had the row");
  expect(runs).toBe(0);
  await world.redis.del(gate);
  expect(await call).toBe(1);
});

test("with the gate but not the row, it keeps the gate and its connection, and waits for the row", async () => {
  const { proxy, gateway, records, gate } = await afterFreeLocks("other half", { poolSize: 1 });
  const release = await holdKey(world.gateway, "other half", { gate: false });
  const served = [];
  const call = gateway.withLock("other half", () => served.push("first"), patiently);
  const later = gateway.withLock("later", () => served.push("later"), { ...patiently, gate: false });
  await world.rowWaiters(1);
  expect(await world.gateKeys()).toEqual([gate]);
  await release();
  await Promise.all([call, later]);
  expect(served).toEqual(["first", "later"]);
  expect(records[0]).toMatchObject({ outcome: "committed", gate: "held" });
  await gateway.withLock("other half", nothing);
  expect(proxy.count(TRY)).toBe(1);
});

test("it passes nobody who is in the line, and nobody passes it", async () => {
  const [before, after] = await together(2, () => world.open());
  const { gateway, gate } = await afterFreeLocks("fair");
  await world.redis.set(gate, "another");
  const served = [];
  const calls = [];
  for (const [place, caller] of [before, gateway, after].entries()) {
    calls.push(caller.withLock("fair", () => served.push(place), patiently));
    await expect.poll(waitingAtGates).toBe(place + 1);
  }
  await world.redis.del(gate);
  await Promise.all(calls);
  expect(served).toEqual([0, 1, 2]);
});

describe.each([
  ["withLock", (gateway, work, options?) => gateway.withLock("taken", work, options)],
  ["withLock on two keys", (gateway, work, options?) => gateway.withLock(["taken", "too"], work, options)],
  ["lockRows", (gateway, work, options?) => gateway.lockRows(counters, 1, work, options)],
])("%s", (_, lock) => {
  test("tries a held lock once, and then waits at the gate", async () => {
    const { proxy, gateway } = await afterFreeLocks("warm");
    await lock(gateway, nothing);
    const release = await holding((work) => lock(world.gateway, work));
    proxy.forget();
    const call = lock(gateway, () => "ran", patiently);
    await expect.poll(async () => [proxy.count(/rollback/), await waitingAtGates()]).toEqual([1, 1]);
    expect([proxy.count(TRY), proxy.count(/for update/)]).toEqual([1, 1]);
    await release();
    expect(await call).toBe("ran");
  });

  test("leaves no trace when the wait runs out", async () => {
    const { gateway, records } = await afterFreeLocks("warm");
    const release = await holding((work) => lock(world.gateway, work));
    expect(await failureOf(lock(gateway, nothing, { waitMs: 500 }))).toMatchObject({ code: "busy" });
    expect(records).toMatchObject([{ outcome: "busy", holdMs: null }]);
    await expect.poll(waitingAtGates).toBe(0);
    await release();
    expect(await world.gateKeys()).toEqual([]);
  });

  test("loses no update when gateways that have found their locks free all come at once", async () => {
    const proxy = await startProxy(world.urls.mysql);
    const gateways = await together(4, () => world.open({ mysql: proxy.url }));
    for (let round = 0; round < 5; round++) {
      await together(4, (index) => findFree(gateways[index], `own ${index}`));
      proxy.forget();
      await together(4, (index) => lock(gateways[index], (tx) => readThenWrite(tx), patiently));
      expect(proxy.count(TRY)).toBeGreaterThan(0);
    }
    expect([await world.valueOf(), await world.gateKeys()]).toEqual([20, []]);
  });
});

test.each(["withLock", "once"])("%s makes a new key's row only once it has the gate", async (call) => {
  const { proxy, gateway } = await afterFreeLocks("warm");
  const [gate] = await failureOf(
    world.gateway[call]("new", async () => {
      throw await world.gateKeys();
    }),
  );
  await world.sql("delete from sg_locks where lock_key = 'new'");
  await world.redis.set(gate, "another");
  const waiter = gateway[call]("new", nothing, patiently);
  // One ends the look for the row, and one the whole try.
  await expect.poll(() => proxy.count(/rollback/)).toBe(2);
  expect(proxy.count(/insert/)).toBe(0);
  await world.redis.del(gate);
  await waiter;
  expect(proxy.count(/insert/)).toBe(1);
});

test("it asks for the gate first if the wait is short, or if a recent lock was taken", async () => {
  const { proxy, gateway, gate } = await afterFreeLocks("cautious");
  async function triesWith(options) {
    proxy.forget();
    await gateway.withLock("cautious", nothing, options);
    return proxy.count(TRY);
  }
  expect([await triesWith({ waitMs: 499 }), await triesWith({ waitMs: 500 })]).toEqual([0, 1]);

  await world.redis.set(gate, "another");
  const turnedAway = gateway.withLock("cautious", nothing, patiently);
  await expect.poll(waitingAtGates).toBe(1);
  await world.redis.del(gate);
  await turnedAway;
  proxy.forget();
  await findFree(gateway, "cautious");
  expect([proxy.count(TRY), await triesWith(patiently)]).toEqual([0, 1]);
});

test("it does not keep the row while Redis is frozen, and then goes on without Redis", async () => {
  const redis = await startProxy(world.urls.redis);
  const { proxy, gateway, records } = await afterFreeLocks("frozen", {}, { redis: redis.url });
  redis.become("silent");
  expect(await gateway.withLock("frozen", () => proxy.count(/rollback/))).toBe(1);
  expect(records).toMatchObject([{ outcome: "committed", gate: "unused" }]);
});

test("a try that fails gives up its gate", async () => {
  const { gateway } = await afterFreeLocks("warm");
  expect(await failureOf(gateway.lockRows(counters, 404, nothing))).toMatchObject({ code: "missing_rows" });
  await expect.poll(world.gateKeys).toEqual([]);
});

test("a row is not called missing while the gate's holder may still make it", async () => {
  const { proxy, gateway } = await afterFreeLocks("warm");
  const [gate] = await gateway.lockRows(counters, 10, world.gateKeys);
  await world.sql("delete from counters where id = 10");
  await world.redis.set(gate, "another");
  proxy.forget();
  const call = gateway.lockRows(counters, 10, (_tx, rows) => rows, patiently);
  await expect.poll(() => proxy.count(/rollback/)).toBe(1);
  await world.sql("insert into counters values (10, 7)");
  await world.redis.del(gate);
  expect(await call).toEqual([{ id: 10, value: 7 }]);
});

test("a wait that runs out with the gate in hand is not begun again", async () => {
  const { proxy, gateway } = await afterFreeLocks("warm");
  await world.holdOpen("select 1 from counters where id = 1 for update");
  // A table's first use looks it up, so the gate is there before the row is asked for.
  const lookedUp = proxy.hold(/information_schema/);
  const call = failureOf(gateway.lockRows(counters, 1, nothing, { waitMs: 500 }));
  const goOn = await lookedUp;
  await expect.poll(world.gateKeys).toHaveLength(1);
  goOn();
  expect(await call).toMatchObject({ code: "busy" });
  expect(proxy.count(/for update/)).toBe(1);
});

test("a connection lost while Redis has yet to answer is replaced before the callback runs", async () => {
  const redis = await startProxy(world.urls.redis);
  const { proxy, gateway } = await afterFreeLocks("cut", {}, { redis: redis.url });
  const replies = Promise.all([proxy.holdReply(TRY), redis.holdReply(/eval/i)]);
  let runs = 0;
  const call = gateway.withLock("cut", (tx) => bump(tx).then(() => ++runs));
  const [giveRow, giveGate] = await replies;
  giveRow();
  await world.redis.ping();
  proxy.cutAll();
  await world.redis.ping();
  giveGate();
  expect([await call, await world.valueOf()]).toEqual([1, 1]);
});

test("a gate that comes after its call has failed is passed on", async () => {
  const redis = await startProxy(world.urls.redis);
  const { proxy, gateway, gate } = await afterFreeLocks("late", {}, { redis: redis.url });
  const [tried, granted] = [proxy.hold(TRY), redis.holdReply(/eval/i)];
  const call = failureOf(gateway.withLock("late", nothing));
  const [, giveGate] = await Promise.all([tried, granted]);
  // Its lease must not be what removes it.
  await world.redis.persist(gate);
  proxy.become("refusing");
  expect(await call).toMatchObject({ code: "unavailable" });
  expect(await world.gateKeys()).toEqual([gate]);
  giveGate();
  await expect.poll(world.gateKeys).toEqual([]);
});

test("a call that has queued in its process, or must queue for a connection, asks for the gate first", async () => {
  const { proxy, gateway } = await afterFreeLocks("queued", { poolSize: 1 });
  for (const key of ["queued", "needs a connection"]) {
    const release = await holdKey(gateway, "queued");
    proxy.forget();
    const call = gateway.withLock(key, nothing, patiently);
    await release();
    await call;
    expect(proxy.count(TRY)).toBe(0);
  }
});
