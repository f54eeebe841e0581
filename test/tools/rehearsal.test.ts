import { describe, expect, test } from "vitest";
import { blockOf } from "../../src/platform/ids.js";
import { drive } from "../../src/tools/rehearsal/drive.js";
import { rehearse } from "../../src/tools/rehearsal/rehearse.js";
import { countOvertaken } from "../../src/tools/rehearsal/waiting-room.js";
import { signal } from "../support/proxy.js";
import { cart, order, useWorld } from "../support/world.js";

const world = useWorld();

describe("the verdict", () => {
  const PLAN = {
    buyers: 30,
    stock: 10,
    concurrency: 4,
    payPercent: 100,
    doubleClickPercent: 50,
    holdMs: 60_000,
    maxSeconds: 30,
  };
  const run = (faults, plan = {}) =>
    rehearse(
      { ...world.gateway, ...faults },
      { ...PLAN, ...plan },
      { signal: new AbortController().signal, onProgress() {} },
    );
  const reserve = (input) => world.gateway.reserve(input);
  const refusing = (code, fromUser, toUser) => ({
    reserve: async (input) =>
      input.userId >= fromUser && input.userId < toUser ? { ok: false, code } : reserve(input),
  });

  test.each([
    ["stock_left", "a small crowd", {}, { buyers: 5 }],
    ["wrong", "payments that are acknowledged and lost", { confirm: (id) => world.gateway.release(id) }],
    [
      "wrong",
      "double clicks that buy twice",
      { reserve: (input) => reserve({ ...input, idempotencyKey: crypto.randomUUID(), confirm: true }) },
    ],
    ["wrong", "a false sold-out that has passed when buyers come back", refusing("sold_out", 5, 30)],
    ["not_sold_out", "a gateway that stays busy", refusing("busy", 9, 99), { concurrency: 32 }],
  ])("is %s for %s", async (code, _, faults, plan?) => {
    expect((await run(faults, plan)).verdict.code).toBe(code);
  });

  test("is wrong if two buyers are given one seat", async () => {
    const confirm = async (id, input) => {
      const result = await world.gateway.confirm(id, input);
      return { ...result, reservation: { lines: [{ units: ["1-1"] }] } };
    };
    expect((await run({}, { seats: true })).verdict.code).toBe("sold_out_exactly");
    expect((await run({ confirm }, { seats: true })).verdict.problems).toEqual([expect.stringMatching(/1 different/)]);
  });

  test("is wrong if a queue serves the last first, lets others buy, or fails its audit", async () => {
    const entry = { state: "waiting", pollAfterMs: 1 };
    const queues = {
      create: async () => ({ ok: true, queue: { absentAfterMs: 60_000 } }),
      join: async () => ({ ok: true, entry }),
      entry: async (_, user) => ({ state: "granted", grantedUntil: new Date(1000 - user).toISOString() }),
      audit: async () => ({ problems: [{ message: "Miscounted." }] }),
    };
    const { verdict } = await run({ queues }, { buyers: 5, concurrency: 1, queue: { walkAwayPercent: 0 } });
    expect(verdict).toMatchObject({
      code: "wrong",
      problems: ["Miscounted.", expect.stringMatching(/^4 .*overtaken/), expect.stringMatching(/without a turn/)],
    });
  });

  test("is unchecked, with the figures so far and the item left behind, if the gateway has gone", async () => {
    const { verdict, notes, latencies } = await run({ items: { get: () => Promise.reject(new Error("Gone.")) } });
    expect(verdict).toMatchObject({ code: "unchecked", ok: false, problems: ["Gone."] });
    expect(latencies.confirm.count).toBe(10);
    const [, sku] = /^"(.+)" could not be deleted/.exec(notes.at(-1));
    expect(await world.gateway.rehearsals.end(sku)).toMatchObject({ ok: true });
  });

  test("comes with the lock waits that it met", async () => {
    const real = await world.item(1);
    const unlock = await world.lockRows(real);
    const waiter = world.lockRows(real);
    await world.rowWaiters();
    const { locks } = await run({});
    await unlock();
    await waiter;
    expect(locks).toMatchObject({ mostWaiting: 1, unreadable: null });
  });
});

test("a rehearsal's item is hidden, keeps apart from real ones, and is deleted by a later one if it is left", async () => {
  const real = await world.item(5);
  const { sku } = (await world.gateway.rehearsals.begin({ stock: 5 })).item;
  const [, realId] = await Promise.all([world.hold(sku, "both"), world.hold(real, "both")]);
  const { items, reservations, events, rehearsals } = world.gateway;
  const seen = [await items.list(), await reservations.list({ userId: "both" }), await events.list({ limit: 1000 })];
  expect(JSON.stringify(seen)).not.toContain(sku);
  expect(seen[2].events.at(-1).reservationId).toBe(realId);

  expect(await world.gateway.reserve(order(real, 1, cart(real, sku)))).toMatchObject({ code: "unknown_item", sku });
  expect(await items.create({ sku: "tier", stock: 1, pools: [sku] })).toMatchObject({ code: "unknown_item" });
  expect(await rehearsals.end(real)).toMatchObject({ code: "unknown_item" });

  await world.sql("update sg_items set rehearsal_until = '2001-01-01' where sku = ?", [sku]);
  await rehearsals.end((await rehearsals.begin({ stock: 1 })).item.sku);
  expect(await items.get(sku)).toBeNull();
  await world.expectBooks(real, { held: 1, paused: false });
});

test("a real hold that was made in one round with a rehearsal's is still found by its deadline afterwards", async () => {
  const { rehearsals, reservations } = world.gateway;
  const [real, { sku }] = [await world.item(5), (await rehearsals.begin({ stock: 5 })).item];
  const holdBoth = () => Promise.all([sku, real].map((each) => world.hold(each, "both")));
  await holdBoth();
  const [rehearsedId, realId] = await holdBoth();
  expect(blockOf(realId)).toBe(blockOf(rehearsedId));
  await rehearsals.end(sku);
  const held = await reservations.list({ status: "held", limit: 1000 });
  expect(held.reservations.map(({ id }) => id)).toContain(realId);
});

test("a rehearsal's queue and seats are in no list or feed, and are deleted with it", async () => {
  const { queues, rehearsals, events } = world.gateway;
  const tables = ["queues", "entries", "units", "unit_states", "unit_owners"];
  const rows = () => Promise.all(tables.map(async (table) => (await world.sql(`select 1 from sg_${table}`)).length));
  await queues.create({ name: "real", skus: [await world.item(0)], grants: "turn" });
  await queues.join("real", { userId: "real" });
  const before = await rows();

  const { sku } = (await rehearsals.begin({ stock: 7, seats: true })).item;
  await queues.create({ name: sku, skus: [sku], grants: "turn", maxActive: 1 });
  const { token } = (await queues.join(sku, { userId: "fan" })).entry;
  await queues.join(sku, { userId: "next" });
  await expect.poll(() => queues.entry(sku, "fan")).toMatchObject({ state: "granted" });
  await world.hold(sku, "fan");
  expect(await rows()).toEqual([2, 3, 7, 1, 1]);
  expect(JSON.stringify([await queues.list(), await events.list({ limit: 1000 })])).not.toContain(sku);

  expect(await rehearsals.end(sku)).toEqual({ ok: true });
  expect([await queues.get(sku), await queues.entryByToken(token), await rows()]).toEqual([null, null, before]);
  await expect(rehearsals.begin({ stock: 500_001, seats: true })).rejects.toMatchObject({ field: "stock" });
});

test.each([
  ["served later than somebody behind", 1, { grantedUntil: 9 }],
  ["told to wait after somebody behind had a turn", 1, { waitingAt: 7 }],
  ["served in the same round", 0, { grantedUntil: 5 }],
  ["not heard from since", 0, {}],
  ["absent", 0, { grantedUntil: 9, wasPresent: false }],
  ["still joining when the other began", 0, { grantedUntil: 9, joinAnsweredAt: 3.5 }],
])("a buyer who is %s counts as %i overtaken", (_, expected, more) => {
  const waiting = { waitingAt: 2, grantedUntil: Infinity, turnSeenAt: Infinity, wasPresent: true };
  const behind = { ...waiting, joinSentAt: 3, joinAnsweredAt: 4, grantedUntil: 5, turnSeenAt: 6 };
  expect(countOvertaken([behind, { ...waiting, joinSentAt: 1, joinAnsweredAt: 2, ...more }])).toBe(expected);
});

test("at a fixed rate, visits fall due on time while every caller is stuck", async () => {
  const stuck = signal();
  const due = [];
  const driving = drive(
    { callers: 1, visits: 3, untilMs: Number.POSITIVE_INFINITY, perSecond: 1000 },
    async (_, dueAtMs) => {
      due.push(dueAtMs);
      await stuck.fired;
    },
  );
  await expect.poll(() => performance.now() - due[0]).toBeGreaterThan(20);
  stuck.fire();
  expect(await driving).toBe(3);
  expect(due[2] - due[0]).toBeCloseTo(2);
});
