import { describe, expect, test } from "vitest";
import { SIDES, until } from "./sides.js";

const LONG_MS = 30_000;

function gatesOf({ gates, itemId }) {
  const group = (shards) => [{ itemId, shards: new Set(shards) }];
  return {
    take: async (token, shards, { leaseMs = LONG_MS, placeMs = 0 } = {}) =>
      (await gates.take(group(shards), token, leaseMs, placeMs))[0],
    passOn: async (token, shards) => (await gates.passOn(group(shards), token))[0],
    renew: (token, shards, leaseMs) => gates.renew(group(shards), token, leaseMs),
  };
}

describe.each(Object.entries(SIDES))("Redis, on %s", (_, useSide) => {
  const run = useSide();
  const contract = (name, body) => test(name, () => run(body));

  contract("a group's gates are taken all or none, and only their owner frees them", async (side) => {
    const { take, passOn } = gatesOf(side);
    expect([await take("a", [1]), await take("b", [0, 1]), await take("c", [0])]).toEqual([
      "taken",
      "turned_away",
      "taken",
    ]);
    expect([await passOn("b", [1]), await take("b", [1])]).toEqual(["not_owner", "turned_away"]);
    expect([await passOn("a", [1]), await passOn("c", [0, 1])]).toEqual(["owner", "not_owner"]);
    expect(await take("b", [0, 1])).toBe("taken");
    const groups = [{ itemId: side.itemId, shards: new Set([0]) }, { lockDigest: `lock-${side.itemId}` }];
    expect(await side.gates.take(groups, "d", LONG_MS, 0)).toEqual(["turned_away", "taken"]);
  });

  contract("waiters go in turn, and the first is woken", async (side) => {
    const { take, passOn } = gatesOf(side);
    const woken = [];
    side.messages.onWake((token) => woken.push(token));
    await take("a", [0]);
    for (const token of ["b", "c", "b"]) expect(await take(token, [0], { placeMs: LONG_MS })).toBe("turned_away");
    // A new link may not have subscribed yet, and each passing wakes the first waiter again.
    await until(side.clock, async () => (await passOn("a", [0])) && woken.length > 0);
    expect(new Set(woken)).toEqual(new Set(["b"]));
    expect([await take("c", [0]), await take("d", [1]), await take("b", [0])]).toEqual([
      "turned_away",
      "turned_away",
      "taken",
    ]);
    await passOn("b", [0]);
    await until(side.clock, () => woken.includes("c"));
    await passOn("c", [0]);
    expect(await take("d", [0])).toBe("taken");
  });

  contract("a renewal says whether the gates are still ours, and whether somebody waits", async (side) => {
    const { take, renew } = gatesOf(side);
    await take("a", [0]);
    expect([await renew("a", [0], LONG_MS), await renew("b", [0], LONG_MS)]).toEqual([["owner"], ["not_owner"]]);
    await take("b", [0], { placeMs: LONG_MS });
    expect(await renew("a", [0], LONG_MS)).toEqual(["wanted"]);
  });

  contract("a message reaches only its address, byte for byte", async ({ messages, clock, store }) => {
    const [key, heard] = [await store.readSealKey(), { here: [], there: [] }];
    expect([key.length, await store.readSealKey()]).toEqual([32, key]);
    for (const address of Object.keys(heard)) messages.listen(address, (bytes) => heard[address].push(bytes));
    await until(clock, () => messages.send("here", key) && heard.here.length > 0);
    expect([heard.here[0], heard.there]).toEqual([key, []]);
  });

  contract("only an address that has been shown is here", async ({ presence }) => {
    await Promise.all([presence.show("one"), presence.show("one")]);
    expect([await presence.isHere("one"), await presence.isHere("other")]).toEqual([true, false]);
  });

  contract("a lease and a place lapse, and only the owner renews", async (side) => {
    const { take, passOn, renew } = gatesOf(side);
    await take("a", [0, 1]);
    renew("a", [0], 50);
    renew("b", [1], 1);
    const startedAt = side.clock.now();
    await take("gone", [1], { placeMs: 100 });
    await until(side.clock, async () => (await take("b", [0], { leaseMs: 20 })) === "taken");
    // Redis counts in whole milliseconds.
    expect(side.clock.now() - startedAt).toBeGreaterThan(99);
    await until(side.clock, async () => (await take("c", [0])) === "taken");
    expect([await passOn("b", [0]), await passOn("a", [1])]).toEqual(["not_owner", "owner"]);
  });

  contract(
    "the counter covers requests in order, never goes below zero, and is made only by `set`",
    async ({ counter, itemId }) => {
      const admit = async (...requests) => (await counter.admit([[itemId, requests]]))[0];
      counter.add(new Map([[itemId, 5]]));
      expect(await admit(1)).toEqual([false]);
      counter.set(new Map([[itemId, 5]]));
      expect(await admit(3, 3, 1)).toEqual([true, false, true]);
      counter.add(new Map([[itemId, -9]]));
      counter.add(new Map([[itemId, 2]]));
      expect(
        await counter.admit([
          [itemId, [2, 1]],
          [0, [1]],
        ]),
      ).toEqual([[true, false], [false]]);
    },
  );

  contract("while Redis is away, gates give no reply and the counter covers nobody", async (side) => {
    const { take, passOn } = gatesOf(side);
    side.counter.set(new Map([[side.itemId, 5]]));
    await take("a", [0]);
    side.cutRedis();
    expect([await take("b", [0]), await passOn("a", [0])]).toEqual([undefined, undefined]);
    expect(await side.counter.admit([[side.itemId, [1]]])).toEqual([[false]]);
  });
});
