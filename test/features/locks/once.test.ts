import { describe, expect, test } from "vitest";
import { together } from "../../support/world.js";
import { bump, failureOf, holdKey, readThenWrite, useLockWorld } from "./support.js";

const world = useLockWorld();
const act = (value) => (tx) => bump(tx).then(() => value);

describe("once", () => {
  test.each([
    ["the gate", {}],
    ["gate: false", { gate: false }],
    ["serializable", { gate: false, isolation: "serializable" }],
    ["observe, which it ignores", { mode: "observe" }],
  ])("40 copies act once and all get the result, with %s", async (key, options) => {
    const gateways = await together(4, () => world.open());
    const results = await together(40, (index) =>
      gateways[index % 4].once(key, act({ by: index, text: "é😀'\\\ud800" }), { ...options, waitMs: 30_000 }),
    );
    const by = results.findIndex(({ replayed }) => !replayed);
    expect(results).toEqual(
      results.map((_, index) => ({ value: { by, text: "é😀'\\\ud800" }, replayed: index !== by })),
    );
    expect(await world.valueOf()).toBe(1);
  });

  test("a throw leaves the key unused", async () => {
    const mine = new Error("mine");
    await expect(world.gateway.once("thrown", (tx) => bump(tx).then(() => Promise.reject(mine)))).rejects.toBe(mine);
    expect(await world.gateway.once("thrown", act(2))).toEqual({ value: 2, replayed: false });
    expect(await world.valueOf()).toBe(1);
  });

  test.each([undefined, null, false, 0, "", { gone: undefined }])("the result %j is a result", async (value) => {
    const key = `result ${JSON.stringify(value)}`;
    expect(await world.gateway.once(key, act(value))).toEqual({ value, replayed: false });
    expect(await world.gateway.once(key, act("again"))).toEqual({ value, replayed: true });
  });

  test("a result that JSON would change is refused, and nothing is written", async () => {
    const loop = {};
    loop.loop = loop;
    for (const value of [{ at: new Date() }, Number.NaN, 1n, new Map(), [undefined], loop, "x".repeat(2 ** 20)]) {
      await expect(world.gateway.once("lossy", act(value))).rejects.toMatchObject({ field: "callback" });
    }
    expect(await world.valueOf()).toBe(0);
  });

  test.each([
    ["cutAfter", true],
    ["cutBefore", false],
  ])("repeating the call settles a COMMIT that was %s", async (cut, replayed) => {
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    const first = gateway.once(cut, async (tx) => {
      await bump(tx);
      void proxy[cut](/commit$/);
      return "paid";
    });
    expect(await failureOf(first)).toMatchObject({ code: "outcome_unknown" });
    expect(await gateway.once(cut, act("paid"))).toEqual({ value: "paid", replayed });
    expect(await world.valueOf()).toBe(1);
  });

  test("its keys are apart from withLock's", async () => {
    const inside = await world.gateway.withLock("same", () => world.gateway.once("same", act(1), { waitMs: 0 }));
    expect(inside).toEqual({ value: 1, replayed: false });
  });
});

describe("the sweep", () => {
  const keysLeft = async () => (await world.sql("select lock_key from sg_locks order by 1")).map((row) => row.lock_key);
  const age = (interval) => world.sql(`update sg_locks set kept_until = kept_until - interval ${interval}`);

  test("takes one-off keys and lapsed results, but no row that is held and no result that is kept", async () => {
    await world.sql("delete from sg_locks");
    await world.gateway.once("30 days", act(1));
    await world.gateway.once("1 day", act(1), { keepMs: 86_400_000 });
    await together(20, (index) => world.gateway.withLock(`one-off ${index}`, () => {}));
    await world.gateway.withLock("held", () => {});
    await world.sql(`insert into sg_locks (digest, lock_key, result, kept_until)
      with recursive n (i) as (select 1 union all select i + 1 from n where i < 900)
      select unhex(sha2(i, 256)), i, null, utc_timestamp() from n`);
    await age("29 day");
    await holdKey(world.gateway, "held", { gate: false });

    const sweeper = await world.open({ jobs: true, redis: null });
    await expect.poll(keysLeft).toEqual(["30 days", "held"]);
    await expect(sweeper.withLock("held", () => {}, { waitMs: 0 })).rejects.toMatchObject({ code: "busy" });
    expect(await sweeper.once("30 days", act(2))).toEqual({ value: 1, replayed: true });
    expect(await sweeper.once("1 day", act(2))).toEqual({ value: 2, replayed: false });
  });

  test("callers who were waiting for a row that it deletes still exclude each other", async () => {
    await world.gateway.withLock("swept", () => {});
    const sweep = await world.pool.getConnection();
    await sweep.query("set transaction isolation level read committed");
    await sweep.query("begin");
    await sweep.query("delete from sg_locks where lock_key = 'swept'");
    const calls = together(3, async () =>
      (await world.open()).withLock("swept", (tx) => readThenWrite(tx), { gate: false }),
    );
    await world.rowWaiters(3);
    await sweep.query("commit").finally(() => sweep.release());
    await calls;
    expect(await world.valueOf()).toBe(3);
  });
});
