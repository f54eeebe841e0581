import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { describe, expect, test } from "vitest";
import { envOf, ROOT, start } from "../../support/processes.js";
import { signal } from "../../support/proxy.js";
import { order, times, together } from "../../support/world.js";
import { bump, failureOf, holdKey, meeting, readThenWrite, useLockWorld } from "./support.js";

const world = useLockWorld();
const nothing = () => {};
const WAYS = [
  ["the gate", {}],
  ["gate: false", { gate: false }],
];

describe.each(WAYS)("with %s", (way, options) => {
  const patiently = { ...options, waitMs: 30_000 };

  test("many callers meet at a key's first use, some throw, and no update is lost", async () => {
    const gateways = await together(4, () => world.open());
    const mine = new Error("mine");
    for (const round of [1, 2, 3]) {
      const failures = await together(24, (index) => {
        const work = async (tx) => {
          await readThenWrite(tx);
          if (index % 3 === 0) throw mine;
        };
        return failureOf(gateways[index % 4].withLock(`first ${way} ${round}`, work, patiently));
      });
      expect(failures).toEqual(times(24, (index) => (index % 3 === 0 ? mine : null)));
    }
    expect(await world.valueOf()).toBe(48);
  });

  test("keys given in crossed orders do not deadlock", async () => {
    const gateways = await together(3, () => world.open());
    const [a, b, c] = ["a", "b", "c"].map((key) => key + way);
    const lists = [
      [a, b, c],
      [c, b, a, a],
      [b, a],
    ];
    await together(30, (index) => gateways[index % 3].withLock(lists[index % 3], (tx) => readThenWrite(tx), patiently));
    expect(await world.valueOf()).toBe(30);
  });

  test.each([0, 100])("waitMs %i is kept, far below MySQL's whole second", async (waitMs) => {
    const other = await world.open();
    await other.withLock("warm", nothing);
    await holdKey(world.gateway, "held", options);
    for (const gateway of [world.gateway, other]) {
      const startedAt = performance.now();
      await expect(gateway.withLock("held", nothing, { ...options, waitMs })).rejects.toMatchObject({ code: "busy" });
      expect(performance.now() - startedAt).toBeGreaterThan(waitMs - 10);
      expect(performance.now() - startedAt).toBeLessThan(waitMs + 400);
    }
    expect(await other.withLock(`free ${way} ${waitMs}`, () => "ran", { ...options, waitMs })).toBe("ran");
  });

  test("500 waiters on one key leave the pool to other keys", async () => {
    const gateway = await world.open({ locks: { poolSize: 2 } });
    const release = await holdKey(world.gateway, "hot", options);
    let served = 0;
    const waiters = together(500, (index) => gateway.withLock("hot", () => served++ === index, patiently));
    if (options.gate === false) await world.rowWaiters(1);
    expect(await gateway.withLock("cold", () => "ran", { waitMs: 0 })).toBe("ran");
    expect(served).toBe(0);
    await release();
    expect(await waiters).toEqual(times(500, () => true));
  });
});

test("control: the same work loses an update when nothing is locked", async () => {
  const bothHaveRead = meeting(2);
  const work = async (tx) => {
    const [[{ value }]] = await tx.execute(sql`select value from counters where id = 1`);
    await bothHaveRead();
    await tx.execute(sql`update counters set value = ${value + 1} where id = 1`);
  };
  await together(2, () => world.gateway.withLock("control", work, { mode: "observe" }));
  expect(await world.valueOf()).toBe(1);
});

test("a waiter at the gate sends MySQL nothing, and Redis never sees the key's text", async () => {
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  const release = await holdKey(world.gateway, "{secret} coupon");
  proxy.forget();
  const waiter = gateway.withLock("{secret} coupon", () => "ran");
  await expect.poll(async () => (await world.redisKeys()).filter((key) => key.endsWith(":line"))).toHaveLength(1);
  const keys = (await world.redisKeys()).filter((key) => !key.includes(":jobs:"));
  expect(keys.join()).not.toMatch(/secret|coupon/);
  expect(new Set(keys.map((key) => /\{.*?\}/.exec(key)[0])).size).toBe(1);
  // The gateway asks every second which server it is on, whoever waits.
  expect(proxy.count(/sg_|commit|rollback|transaction/)).toBe(0);
  await release();
  expect(await waiter).toBe("ran");
  expect(await world.gateKeys()).toEqual([]);
});

test("a holder whose gate has gone to another does not commit, and leaves that gate alone", async () => {
  const { gateway, records } = await world.openRecorded();
  let gate = "";
  const call = gateway.withLock("lapsed", async (tx) => {
    await bump(tx);
    [gate] = await world.gateKeys();
    await world.redis.set(gate, "another");
  });
  await expect(call).rejects.toMatchObject({ code: "busy", message: expect.stringContaining("lost before COMMIT") });
  expect(records).toMatchObject([{ outcome: "busy", gate: "lost" }]);
  expect(await world.redis.getdel(gate)).toBe("another");
  expect(await world.valueOf()).toBe(0);
});

test("a holder whose gate has only vanished commits, since it had the row throughout", async () => {
  const { gateway, records } = await world.openRecorded();
  for (const keys of ["flushed", ["flushed", "too"]]) {
    await gateway.withLock(keys, (tx) => bump(tx).then(world.deleteRedisKeys));
  }
  expect(records).toMatchObject(times(2, () => ({ outcome: "committed", gate: "lost" })));
  expect([await world.valueOf(), await world.gateKeys()]).toEqual([2, []]);
});

test("the row lock excludes a caller who has been let through the gate", async () => {
  const release = await holdKey(world.gateway, "truth");
  await world.deleteRedisKeys();
  await expect((await world.open()).withLock("truth", nothing, { waitMs: 50 })).rejects.toMatchObject({ code: "busy" });
  await failureOf(release());
});

test("a frozen Redis does not use up the wait, and no Redis is needed", async () => {
  const { proxy, gateway } = await world.openBehindProxy("redis");
  await gateway.withLock("frozen", (tx) => bump(tx));
  proxy.become("silent");
  await gateway.withLock("frozen", (tx) => bump(tx), { waitMs: 0 });
  await (await world.open({ redis: null })).withLock("frozen", (tx) => bump(tx));
  expect(await world.valueOf()).toBe(3);
});

test("waitMs covers the wait for a connection, and callbacks cannot starve sales", async () => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  await holdKey(gateway, "only connection");
  const failure = await failureOf(gateway.withLock("another", nothing, { waitMs: 50 }));
  expect(failure).toMatchObject({ code: "busy", message: expect.stringContaining("poolSize") });
  expect(await gateway.reserve(order(await world.item(1), "ana"))).toMatchObject({ ok: true });
});

test("waitMs holds when another caller makes the key's row first, and keeps it", async () => {
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  const insert = proxy.hold(/insert ignore/);
  const late = failureOf(gateway.withLock("raced", nothing, { gate: false, waitMs: 300 }));
  const goOn = await insert;
  await holdKey(world.gateway, "raced");
  goOn();
  expect(await late).toMatchObject({ code: "busy" });
});

test("a wait for one key does not hold up the first use of others", async () => {
  await world.sql("delete from sg_locks");
  await holdKey(world.gateway, "slow", { gate: false });
  const gateway = await world.open();
  const waiter = failureOf(gateway.withLock(["slow", ...times(5, String)], nothing, { gate: false, waitMs: 600 }));
  await world.rowWaiters(1);
  await together(8, (index) => gateway.withLock(`new ${index}`, nothing, { waitMs: 300 }));
  expect(await waiter).toMatchObject({ code: "busy" });
});

test("a full line is busy at once", async () => {
  const gateway = await world.open({ maxWaiting: 1 });
  const release = await holdKey(gateway, "full");
  const second = gateway.withLock("full", () => "ran", { waitMs: 30_000 });
  await expect(gateway.withLock("full", nothing, { waitMs: 30_000 })).rejects.toMatchObject({ code: "busy" });
  await release();
  expect(await second).toBe("ran");
});

test("keys compare exactly, and are only ever text", async () => {
  await holdKey(world.gateway, "Key");
  const keys = ["key", "Key ", "Kéy", "'; drop table counters; -- ?", "\\", "\0", "😀".repeat(255)];
  for (const key of keys) expect(await world.gateway.withLock(key, () => key, { waitMs: 0 })).toBe(key);
});

test("asking again for a held key fails at once, however deep; other keys and later calls are fine", async () => {
  const { gateway } = world;
  const over = signal();
  let later = null;
  await gateway.withLock(["outer", "shared"], async () => {
    later = over.fired.then(() => gateway.withLock("outer", () => "later"));
    await sleep(1);
    const failure = await gateway.withLock("inner", () => failureOf(gateway.withLock(["x", "shared"], nothing)));
    expect(failure).toMatchObject({ code: "invalid_request", message: expect.stringContaining("already holds") });
  });
  over.fire();
  expect(await later).toBe("later");
});

test("a held key is still known after other callbacks have ended", async () => {
  const { gateway } = world;
  const otherEnded = signal();
  const release = await holdKey(gateway, "other");
  const call = gateway.withLock("mine", async () => {
    otherEnded.fire(release());
    await otherEnded.fired;
    return failureOf(gateway.withLock("mine", nothing));
  });
  expect(await call).toMatchObject({ code: "invalid_request" });
});

test("the process's promises are followed only while a callback runs", async () => {
  const program = `
    import { executionAsyncId } from "node:async_hooks";
    import { setImmediate } from "node:timers/promises";
    import { createGateway } from "stockgate";
    const gateway = await createGateway({ mysql: process.env.MYSQL_URL, jobs: false });
    await gateway.withLock("followed", async () => {});
    await gateway.withLock("followed", () => new Promise(() => {}), { timeoutMs: 1 }).catch(() => {});
    await setImmediate();
    // Without promise hooks, a continuation has no id.
    await Promise.resolve().then(() => console.log(executionAsyncId()));
    await gateway.close();`;
  const ran = start(process.execPath, ["--input-type=module", "--eval", program], envOf(world.urls), { cwd: ROOT });
  expect(await ran.ended).toEqual({ code: 0, stdout: "0\n", stderr: "" });
});

test("closing waits for a callback under way, and refuses new calls", async () => {
  const gateway = await world.open();
  const release = await holdKey(gateway, "closing");
  const closed = gateway.close();
  await expect(gateway.withLock("late", nothing)).rejects.toMatchObject({ code: "unavailable" });
  await release();
  await closed;
});

test.each([
  ["key", ["", nothing]],
  ["key", [42, nothing]],
  ["key", [[], nothing]],
  ["key", [times(101, String), nothing]],
  ["key[1]", [["a", undefined], nothing]],
  ["key", ["\ud800", nothing]],
  ["callback", ["a", { waitMs: 1 }]],
  ["waitMs", ["a", nothing, { waitMs: -1 }]],
  ["timeoutMs", ["a", nothing, { timeoutMs: 0 }]],
  ["wait", ["a", nothing, { wait: 1 }]],
  ["mode", ["a", nothing, { mode: "off" }]],
  ["isolation", ["a", nothing, { isolation: "'; --" }]],
])("bad input names %s (%#)", async (field, args) => {
  await expect(world.gateway.withLock(...args)).rejects.toMatchObject({ code: "invalid_request", field });
});
