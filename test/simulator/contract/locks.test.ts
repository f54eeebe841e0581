import { describe, expect, test } from "vitest";
import { SILENCE_LIMIT_MS } from "../../../src/engine/timings.js";
import { RESERVATIONS } from "../../../src/features/sales/storage/rows.js";
import { SIDES, until } from "./sides.js";
import {
  availableOf,
  begin,
  byId,
  byKey,
  commit,
  insert,
  NO_SHARDS,
  OPTIONS,
  outcomeOf,
  reservation,
  setAvailable,
  shardsOf,
} from "./transactions.js";

const LONG_MS = 5000;

async function holding(side, shard) {
  const tx = await begin(side);
  await tx.read(shardsOf(side, shard), [], LONG_MS);
  return tx;
}

async function freeShards(side) {
  const { shards } = await side.store.transact(OPTIONS, (tx) => tx.read(shardsOf(side, 0, 1), [], "skip_locked"));
  return shards.map(({ shard }) => shard);
}

describe.each(Object.entries(SIDES))("row locks, on %s", (_, useSide) => {
  const run = useSide();
  const contract = (name, body) => test(name, () => run(body));

  contract("waiters get a row in turn, each as the last has left it", async (side) => {
    const holder = await holding(side, 0);
    const takeOne = async (tx) => {
      const [{ available }] = (await tx.read(shardsOf(side, 0), [], LONG_MS)).shards;
      await tx.write([setAvailable(side, 0, available - 1)], null);
      return available;
    };
    const waiters = [];
    for (const count of [1, 2]) {
      waiters.push(side.store.transact(OPTIONS, takeOne));
      await side.rowWaiters(count);
    }
    await holder.write([setAvailable(side, 0, 3)], null);
    await holder.commit();
    expect(await Promise.all(waiters)).toEqual([3, 2]);
  });

  contract("shards are locked in key order, and a wait that runs out keeps the earlier locks", async (side) => {
    const [holder, waiter] = [await holding(side, 1), await begin(side)];
    expect(await freeShards(side)).toEqual([0]);
    const startedAt = side.clock.now();
    expect(await outcomeOf(waiter.read(shardsOf(side, 1, 0), [], 50))).toBe("lock_wait");
    expect(side.clock.now() - startedAt).toBeGreaterThanOrEqual(50);
    expect(await freeShards(side)).toEqual([]);
    await Promise.all([holder.rollBack(), waiter.rollBack()]);
    expect(await freeShards(side)).toEqual([0, 1]);
  });

  contract("a reservation is locked by either key, an open insert is too, and an absent key is not", async (side) => {
    const [stored, inserted, absent] = [reservation(side), reservation(side), reservation(side)];
    await commit(side, insert(RESERVATIONS, stored));
    const [holder, other] = [await begin(side), await begin(side)];
    await holder.read(NO_SHARDS, [...byKey(stored), ...byKey(absent)], LONG_MS);
    await holder.write([insert(RESERVATIONS, inserted)], null);
    for (const reads of [byId(stored), byKey(stored), byId(inserted), byKey(inserted)]) {
      expect((await other.read(NO_SHARDS, reads, "skip_locked")).found[0].rows).toEqual([]);
      expect(await outcomeOf(other.read(NO_SHARDS, reads, 20))).toBe("lock_wait");
    }
    expect(await outcomeOf(commit(side, insert(RESERVATIONS, absent)))).toBe("ok");
    await Promise.all([holder.rollBack(), other.rollBack()]);
  });

  for (const [end, outcome] of [
    ["commit", "duplicate"],
    ["rollBack", "ok"],
  ]) {
    contract(`an insert waits for an open transaction's key, and after its ${end} is ${outcome}`, async (side) => {
      const [row, first] = [reservation(side), await begin(side)];
      await first.write([insert(RESERVATIONS, row)], null);
      const second = outcomeOf(commit(side, insert(RESERVATIONS, { ...row, id: side.random.newId() })));
      await side.rowWaiters(1);
      await first[end]();
      expect(await second).toBe(outcome);
    });
  }

  contract("a brief write that waits too long loses its whole transaction", async (side) => {
    const [holder, writer] = [await holding(side, 1), await holding(side, 0)];
    expect(await outcomeOf(writer.write([setAvailable(side, 1, 0)], 30))).toBe("lock_wait");
    await until(side.clock, async () => (await freeShards(side)).includes(0));
    expect(await writer.commit()).toBe("deadline");
    await holder.rollBack();
  });

  contract("a deadlock rolls one back, and lets the other through", async (side) => {
    const pair = [await holding(side, 0), await holding(side, 1)];
    const first = outcomeOf(pair[0].read(shardsOf(side, 1), [], LONG_MS));
    await side.rowWaiters(1);
    const second = outcomeOf(pair[1].read(shardsOf(side, 0), [], LONG_MS));
    expect([await first, await second].sort()).toEqual(["deadlock", "ok"]);
    await Promise.all(pair.map((tx) => tx.rollBack()));
  });

  contract("a transaction that outlasts its deadline writes nothing", async (side) => {
    const late = await begin(side, { timeoutMs: 300 });
    await late.write([setAvailable(side, 0, 0)], null);
    await until(side.clock, async () => (await freeShards(side)).includes(0));
    expect(await late.commit()).toBe("deadline");
    expect(await availableOf(side)).toEqual([5, 5]);
  });

  contract("a silent transaction loses its locks, and its COMMIT cannot tell", async (side) => {
    const [silent, startedAt] = [await begin(side), side.clock.now()];
    await silent.write([setAvailable(side, 0, 0)], null);
    await until(side.clock, async () => (await freeShards(side)).includes(0));
    expect(side.clock.now() - startedAt).toBeGreaterThanOrEqual(SILENCE_LIMIT_MS);
    expect(await silent.commit()).toBe("CommitUnknown");
    expect(await availableOf(side)).toEqual([5, 5]);
  });
});
