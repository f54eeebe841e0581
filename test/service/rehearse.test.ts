import { describe, expect, test } from "vitest";
import { drive } from "../../src/rehearsal/drive.js";
import { rehearse } from "../../src/rehearsal/rehearse.js";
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

  test("is an error that names the item left behind, if the gateway has gone", async () => {
    const gone = () => Promise.reject(new Error("Gone."));
    const rehearsals = { ...world.gateway.rehearsals, end: gone };
    const { message } = await run({ items: { get: gone }, rehearsals }).catch((error) => error);
    const [, sku] = /^Gone\. "(.+)" could not be deleted/.exec(message);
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
