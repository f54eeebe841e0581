import { describe, expect, test } from "vitest";
import { EVENT_BATCHES } from "../../../src/features/feed/tables.js";
import { ENTRIES } from "../../../src/features/queues/tables.js";
import { RESERVATIONS, USER_TOTALS } from "../../../src/features/sales/storage/rows.js";
import { blockChanges, ownedIn } from "../../../src/features/seats/blocks.js";
import { UNIT_OWNERS } from "../../../src/features/seats/tables.js";
import { SIDES } from "./sides.js";
import {
  availableOf,
  begin,
  byId,
  byKey,
  commit,
  insert,
  NO_SHARDS,
  outcomeOf,
  reservation,
  setAvailable,
  shardsOf,
} from "./transactions.js";

describe.each(Object.entries(SIDES))("what is stored and seen, on %s", (_, useSide) => {
  const run = useSide();
  const contract = (name, body) => test(name, () => run(body));

  contract("an item is read with its settings and shards", async ({ store, sku, itemId }) => {
    const { items, now } = await store.read([sku, "absent"], []);
    const { version } = items[0].settings;
    const unset = { perUserLimit: null, opensAt: null, closesAt: null, category: null };
    const settings = { id: itemId, sku, version, shards: 2, paused: false, pools: [], rehearsal: false, ...unset };
    const shards = [0, 1].map((shard) => ({ itemId, shard, version, available: 5, held: 0, sold: 0, demand: 0 }));
    const plain = { maxHoldMs: null, queues: [], unitCount: null, planToken: null, secret: false, ended: null };
    const alone = { unlimited: false, poolOnly: false, limits: [], source: null, allocations: [] };
    expect(items).toEqual([
      {
        settings: { ...settings, ...plain, ...alone, endedAt: null, short: 0, shortOf: null, shortSince: null },
        stock: 10,
        shards,
      },
    ]);
    expect(new Date(now).toISOString()).toBe(now);
  });

  contract("a write is seen by its own transaction and dirty ones, and by others once committed", async (side) => {
    const row = reservation(side);
    const [writer, reader, dirty] = [await begin(side), await begin(side), await begin(side, { dirty: true })];
    const seenBy = async (tx) => {
      const { shards, found } = await tx.read(shardsOf(side, 0), byKey(row), "none");
      return [shards[0].available, found[0].rows];
    };
    await writer.write([insert(RESERVATIONS, row), setAvailable(side, 0, 4)], null);
    expect(await Promise.all([writer, dirty, reader].map(seenBy))).toEqual([
      [4, [row]],
      [4, [row]],
      [5, []],
    ]);
    expect(await availableOf(side)).toEqual([5, 5]);
    await writer.commit();
    expect(await seenBy(reader)).toEqual([4, [row]]);
    await Promise.all([reader.commit(), dirty.commit()]);
  });

  contract("a rollback leaves nothing, and its id is not given again", async (side) => {
    const row = reservation(side);
    const batch = insert(EVENT_BATCHES, { token: 7, at: row.createdAt, count: 0, events: [] });
    const tx = await begin(side);
    const id = await tx.write([batch, insert(RESERVATIONS, row), setAvailable(side, 0, 0)], null);
    await tx.rollBack();
    expect(await commit(side, batch)).toBe(id + 1);
    const { found } = await side.store.read(
      [],
      [...byId(row), { index: EVENT_BATCHES, keys: [{ id }, { id: id + 1 }] }],
    );
    expect(found).toMatchObject([{ rows: [] }, { rows: [{ id: id + 1, token: 7 }] }]);
    expect(await availableOf(side)).toEqual([5, 5]);
  });

  contract("each unique key refuses a second row, and `available` cannot go below zero", async (side) => {
    const row = reservation(side);
    await commit(side, insert(RESERVATIONS, row));
    for (const clash of [{ id: row.id }, { idempotencyKey: row.idempotencyKey }]) {
      expect(await outcomeOf(commit(side, insert(RESERVATIONS, reservation(side, clash))))).toBe("duplicate");
    }
    expect(await outcomeOf(commit(side, setAvailable(side, 1, 0), setAvailable(side, 0, -1)))).toBe("statement");
    expect(await availableOf(side)).toEqual([5, 5]);
  });

  contract("a unit cannot gain a second owner, or lose one that it does not have", async (side) => {
    const change = (sign, ...ordinals) => {
      const [op, rows] = [sign > 0 ? "save" : "update", blockChanges(side.itemId, ordinals, sign)];
      return { table: UNIT_OWNERS, op, rows, columns: ["owned", "owners"], relative: true };
    };
    const taken = [0, 1, 5, 31, 32, 499_999];
    await commit(side, change(1, ...taken));
    for (const ordinal of taken) expect(await outcomeOf(commit(side, change(1, 6, ordinal, 70)))).toBe("statement");
    for (const ordinal of [2, 4, 30, 33])
      expect(await outcomeOf(commit(side, change(-1, 5, ordinal)))).toBe("statement");
    expect(await outcomeOf(commit(side, change(1, 70, 70)))).toBe("statement");
    await commit(side, change(-1, 1, 31, 32), change(1, 2, 31));
    const keys = [0, 32, 64, 499_968].map((firstOrdinal) => ({ itemId: side.itemId, firstOrdinal }));
    const { found } = await side.store.read([], [{ index: UNIT_OWNERS, keys }]);
    expect(found[0].rows.flatMap(ownedIn)).toEqual([0, 2, 5, 31, 499_999]);
  });

  contract("save, update and delete change only what they name", async (side) => {
    const total = (op, userId, units, relative = false) => {
      return { table: USER_TOTALS, op, rows: [{ itemId: side.itemId, userId, units }], columns: ["units"], relative };
    };
    await commit(side, ...["a", "b", "c", "d"].map((userId) => total("save", userId, 2)));
    await commit(side, total("save", "a", 5), total("save", "b", -1, true), total("update", "c", 7, true));
    expect(await commit(side, total("delete", "d", 0), total("update", "e", 1))).toBe(0);
    const keys = ["a", "b", "c", "d", "e"].map((userId) => ({ itemId: side.itemId, userId }));
    const { found } = await side.store.read([], [{ index: USER_TOTALS, keys }]);
    expect(found[0].rows.map(({ userId, units }) => `${userId}${units}`)).toEqual(["a5", "b1", "c9"]);
  });

  contract("rows go in and come out as copies", async (side) => {
    // Only `lines` are shared, and nobody changes those in place.
    const row = reservation(side, { metadata: { lines: [{ quantity: 1 }] } });
    await commit(side, insert(RESERVATIONS, row));
    row.metadata.lines[0].quantity = 8;
    const tx = await begin(side);
    for (const locking of [100, "none", 100]) {
      const [line] = (await tx.read(NO_SHARDS, byId(row), locking)).found[0].rows[0].metadata.lines;
      expect(line.quantity).toBe(1);
      line.quantity = 9;
    }
    await tx.commit();
  });

  contract("a scan gives the first rows that match, in order", async (side) => {
    const { store, itemId, sku } = side;
    const at = (second) => `2020-01-01T00:00:0${second}.000Z`;
    const entry = (userId, state, place, dueAt) => {
      const empty = { grantedUntil: null, reservationId: null, cart: 0, bucket: 0, joinedAt: at(0) };
      return { queue: sku, userId, state, place, dueAt, token: `${itemId}${userId}`, ...empty };
    };
    const rows = [
      entry("a", "waiting", 9, at(1)),
      entry("b", "left", 1, at(1)),
      entry("c", "waiting", 3, at(5)),
      entry("d", "waiting", 5, null),
    ];
    await store.transact({ timeoutMs: 5000, expectsToWait: false }, (tx) =>
      tx.write([{ table: ENTRIES, op: "insert", rows, columns: [] }], null),
    );
    const usersOf = async (more) => {
      const scan = {
        name: "",
        equal: { queue: [sku], state: ["waiting"] },
        orderBy: ["bucket", "place"],
        limit: 2,
        ...more,
      };
      return (await store.read([], [{ index: ENTRIES, keys: [], scan }])).found[0].rows
        .map(({ userId }) => userId)
        .join("");
    };
    expect([
      await usersOf({}),
      await usersOf({ atMost: { dueAt: at(1) } }),
      await usersOf({ atLeast: { place: 5 } }),
    ]).toEqual(["cd", "a", "da"]);
  });

  contract("overdue holds come in pages, forwards and backwards", async (side) => {
    const hold = (year) => reservation(side, { status: "held", expiresAt: `${year}-01-01T00:00:00.000Z` });
    const rows = [hold(2001), hold(2002), hold(2002), hold(2003), hold(2999), { ...hold(2001), status: "expired" }];
    await commit(side, insert(RESERVATIONS, ...rows));
    const [a, b, c, d] = rows.map(({ id, userId, lines, expiresAt }) => ({ id, userId, lines, expiresAt }));
    expect(await side.store.findOverdueHolds({ after: undefined, limit: 2 })).toEqual([a, b]);
    expect(await side.store.findOverdueHolds({ after: b, limit: 9 })).toEqual([c, d]);
    expect(await side.store.findOverdueHolds({ since: null, limit: 2 })).toEqual([d, c]);
    expect(await side.store.findOverdueHolds({ since: a.expiresAt, limit: 9 })).toEqual([d, c, b]);
  });
});
