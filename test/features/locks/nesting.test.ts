import { expect, test } from "vitest";
import { digestOf } from "../../../src/features/locks/locker.js";
import { signal } from "../../support/proxy.js";
import { times, together } from "../../support/world.js";
import { bump, failureOf, holdKey, meeting, readThenWrite, useLockCalls, useLockWorld } from "./support.js";

const world = useLockWorld();
const CALLS = useLockCalls(world);
const KINDS = Object.keys(CALLS);
let lastId = 0;

/** Takes `depth` locks, each inside the last. */
const nest = (gateway, key, depth, innermost) =>
  depth === 0 ? innermost() : gateway.withLock(`${key} ${depth}`, () => nest(gateway, key, depth - 1, innermost));

test("30 callers each take withLock inside once, and they and a bystander all finish", async () => {
  const poolIsFull = meeting(10);
  const callers = together(30, (index) =>
    world.gateway.once(`notice ${index}`, async () => {
      await poolIsFull();
      return world.gateway.withLock(`wallet ${index}`, () => index);
    }),
  );
  const bystander = world.gateway.withLock("bystander", () => "ran");
  expect(await callers).toEqual(times(30, (value) => ({ value, replayed: false })));
  expect(await bystander).toBe("ran");
});

test.each(KINDS)("every kind of call runs inside %s, on a pool of one", async (outer) => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  const ran = [];
  await together(KINDS.length, (index) =>
    CALLS[outer](gateway, ++lastId, async () => {
      await CALLS[KINDS[index]](gateway, ++lastId, () => void ran.push(KINDS[index]));
    }),
  );
  expect(ran.sort()).toEqual(KINDS.toSorted());
});

test("a tree of calls finishes on poolSize connections for each level", async () => {
  const gateway = await world.open({ locks: { poolSize: 2 } });
  const connections = new Set();
  const branch = (key, depth) =>
    gateway.withLock(key, async (tx) => {
      connections.add((await tx.execute("select connection_id() as id"))[0][0].id);
      return depth === 1 ? key : together(2, (index) => branch(`${key}.${index}`, depth - 1));
    });
  expect((await together(4, (index) => branch(`tree ${index}`, 3))).flat(2)).toHaveLength(16);
  expect(connections.size).toBeLessThanOrEqual(2 * 3);
});

test("a slot holds eight calls, and the ninth needs another", async () => {
  const gateway = await world.open({ locks: { poolSize: 2 } });
  const ninth = () => gateway.withLock("ninth", () => "ran", { waitMs: 50 });
  expect(await nest(gateway, "deep", 8, ninth)).toBe("ran");
  await holdKey(gateway, "other slot");
  const failure = await nest(gateway, "deep", 8, () => failureOf(ninth()));
  expect(failure).toMatchObject({ code: "busy", message: expect.stringContaining("poolSize") });
});

test("a callback's calls run side by side while slots are free, and commit by themselves", async () => {
  const { gateway } = world;
  const allInside = meeting(3);
  const mine = new Error("mine");
  const outer = gateway.withLock("parent", async (tx) => {
    await bump(tx, 10);
    await together(3, (index) => gateway.withLock(`child ${index}`, (own) => allInside().then(() => bump(own))));
    throw mine;
  });
  await expect(outer).rejects.toBe(mine);
  expect([await world.valueOf(1), await world.valueOf(10)]).toEqual([3, 0]);
});

test("a nested call that outlives its callback keeps the slot until it ends", async () => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  const release = await gateway.withLock("brief", () => holdKey(gateway, "lasting"));
  await expect(gateway.withLock("next", () => {}, { waitMs: 0 })).rejects.toMatchObject({ code: "busy" });
  await release();
  expect(await gateway.withLock("next", () => "ran", { waitMs: 0 })).toBe("ran");
});

const [FIRST, SECOND] = ["a", "b"].sort((a, b) => (digestOf("key", a) < digestOf("key", b) ? -1 : 1));

test.each([
  ["has its key", [FIRST, FIRST]],
  ["holds up the call that has its key", [SECOND, [FIRST, SECOND]]],
])("a nested call lends its room to a call without a slot that %s", async (_, keysAhead) => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  const [running, othersAreAhead] = [signal(), signal()];
  const outer = gateway.withLock("running", async () => {
    running.fire();
    await othersAreAhead.fired;
    await gateway.withLock(FIRST, (tx) => readThenWrite(tx));
  });
  await running.fired;
  const ahead = keysAhead.map((keys) => gateway.withLock(keys, (tx) => readThenWrite(tx)));
  await expect.poll(world.gateKeys).toHaveLength(2);
  othersAreAhead.fire();
  await Promise.all([outer, ...ahead]);
  expect(await world.valueOf()).toBe(3);
});

test("nested and plain callers of one key, on two gateways, lose no update", async () => {
  const gateways = await together(2, () => world.open({ locks: { poolSize: 2 } }));
  await together(32, (index) => {
    const gateway = gateways[index % 2];
    const count = () => gateway.withLock("shared", (tx) => readThenWrite(tx));
    return index % 8 < 6 ? gateway.once(`mixed ${index}`, count) : count();
  });
  expect(await world.valueOf()).toBe(32);
});
