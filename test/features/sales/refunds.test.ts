import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { order, outcomeOf, tally, useWorld } from "../../support/world.js";

const world = useWorld();
const refund = (id, input = { all: true }, gateway = world.gateway) =>
  gateway.refund(id, { idempotencyKey: randomUUID(), ...input });
const units = (sku, quantity) => ({ lines: [{ sku, quantity }] });

const REACH = {
  held: async () => {},
  confirmed: (id) => world.gateway.confirm(id),
  expired: (id) => world.expire(id),
  released: (id) => world.gateway.release(id),
  refund_due: (id) => world.gateway.release(id).then(() => world.gateway.confirm(id)),
  refunded: (id) => world.gateway.confirm(id).then(() => refund(id)),
};

test.each([
  ["held", "won", "invalid_state", "held"],
  ["confirmed", "invalid_state", "won", "refunded"],
  ["expired", "invalid_state", "invalid_state", "expired"],
  ["released", "invalid_state", "invalid_state", "released"],
  ["refund_due", "invalid_state", "won", "refunded"],
  ["refunded", "invalid_state", "over_refund", "refunded"],
])("from %s, extend is %s and refund is %s", async (from, extended, refunded, status) => {
  const sku = await world.item(5);
  const id = await world.hold(sku, 1);
  await REACH[from](id);
  expect(outcomeOf(await world.gateway.extend(id, { holdMs: 3_600_000 }))).toBe(extended);
  const result = await refund(id);
  expect([outcomeOf(result), result.reservation.status]).toEqual([refunded, status]);
  await world.expectBooks(sku, { stock: 5, available: status === "held" ? 4 : 5 });
});

test("stock 100: sell 1, refund it, cancel it and pay it again, and there are 100", async () => {
  const sku = await world.item(100);
  const id = await world.hold(sku, 1, { confirm: true, paymentId: "pay" });
  await refund(id);
  expect(await world.gateway.release(id)).toMatchObject({ code: "invalid_state" });
  expect(await world.gateway.confirm(id, { paymentId: "pay" })).toMatchObject({ code: "invalid_state" });
  expect(await world.gateway.confirm(id, { paymentId: "other" })).toMatchObject({ code: "already_paid" });
  await world.expectBooks(sku, { stock: 100, available: 100, sold: 0 });
});

describe("refunds", () => {
  test("a part frees the tier, its pool and the limit, and without restock it lowers the stock of both", async () => {
    const venue = await world.item(10, { perUserLimit: 4 });
    const tier = await world.item(8, { pools: [venue], shards: 3 });
    const id = await world.hold(tier, 1, { quantity: 4, confirm: true });
    expect(await refund(id, units(tier, 1))).toMatchObject({
      reservation: { status: "confirmed", lines: [{ refunded: 1 }] },
    });
    await refund(id, { ...units(tier, 2), restock: false });
    await world.expectBooks(tier, { stock: 6, available: 5, sold: 1 });
    await world.expectBooks(venue, { stock: 8, available: 7, sold: 1 });
    expect(await world.gateway.reserve(order(tier, 1, { quantity: 4 }))).toMatchObject({
      code: "limit_reached",
      used: 1,
    });
    for (const tooMuch of [units(tier, 2), units(venue, 1), units("nothing", 1)]) {
      expect(await refund(id, tooMuch)).toMatchObject({ code: "over_refund", reservation: { id } });
    }
    expect(await refund(id)).toMatchObject({
      reservation: { status: "refunded", lines: [{ quantity: 4, refunded: 4 }] },
    });
    await world.expectBooks(venue, { stock: 8, available: 8 });
  });

  test("a late payment stays refund_due until all of it is paid back, and no stock moves", async () => {
    const sku = await world.item(5);
    const id = await world.hold(sku, 1, { quantity: 2 });
    await REACH.refund_due(id);
    const input = { ...units(sku, 1), restock: false };
    expect((await refund(id, input)).reservation.status).toBe("refund_due");
    expect((await refund(id, input)).reservation.status).toBe("refunded");
    await world.expectBooks(sku, { stock: 5, available: 5 });
  });

  test("a key belongs to its reservation, and repeats only the same request", async () => {
    const sku = await world.item(9);
    const [id, other] = [
      await world.hold(sku, 1, { quantity: 3, confirm: true }),
      await world.hold(sku, 1, { confirm: true }),
    ];
    const idempotencyKey = "k'\\ 😀";
    expect(await refund(id, { idempotencyKey, ...units(sku, 4) })).toMatchObject({ code: "over_refund" });
    expect(await refund(id, { idempotencyKey, ...units(sku, 2) })).toMatchObject({ replayed: false });
    const split = { lines: [...units(sku, 1).lines, ...units(sku, 1).lines], restock: true };
    expect(await refund(id, { idempotencyKey, ...split })).toMatchObject({ replayed: true });
    for (const different of [units(sku, 1), { all: true }, { ...units(sku, 2), restock: false }]) {
      expect(await refund(id, { idempotencyKey, ...different })).toMatchObject({ code: "key_reused" });
    }
    expect(await refund(other, { idempotencyKey, all: true })).toMatchObject({ replayed: false });
    await world.expectBooks(sku, { sold: 1 });
  });

  test("two processes that race give back one unit, with one key or two", async () => {
    const gateways = [await world.open(), await world.open()];
    for (const [input, outcomes] of [
      [{ idempotencyKey: "same" }, { won: 2 }],
      [{}, { won: 1, over_refund: 1 }],
    ]) {
      const sku = await world.item(3);
      const id = await world.hold(sku, 1, { confirm: true });
      const starts = gateways.map((gateway) => () => refund(id, { all: true, ...input }, gateway));
      expect(tally(await world.race(sku, ...starts))).toEqual(outcomes);
      expect(await world.eventTypes(id)).toEqual(["confirmed", "refunded"]);
      await world.expectBooks(sku, { available: 3 });
    }
  });

  test("one whose COMMIT gets no reply is learned, and counted once", async () => {
    const sku = await world.item(3);
    const id = await world.hold(sku, 1, { quantity: 2, confirm: true });
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    void proxy.cutAfter(/commit;/);
    expect(await refund(id, { ...units(sku, 1), restock: false }, gateway)).toMatchObject({
      ok: true,
      replayed: false,
    });
    await world.expectBooks(sku, { stock: 2, sold: 1 });
  });

  test.each([[{}], [{ all: false }], [{ all: true, lines: [{ sku: "a", quantity: 1 }] }], [{ lines: [] }]])(
    "%j is refused, since it does not say what to refund",
    async (input) => {
      await expect(refund(randomUUID(), input)).rejects.toMatchObject({ code: "invalid_request", field: "lines" });
    },
  );
});

test("extend counts from now, never shortens, and saves an overdue hold from the sweep", async () => {
  const sku = await world.item(2);
  const id = await world.hold(sku, 1);
  const { expiresAt } = await world.gateway.reservations.get(id);
  expect(await world.gateway.extend(id, { holdMs: 1000 })).toMatchObject({
    replayed: true,
    reservation: { expiresAt },
  });
  await world.lapse(id);
  const { reservation } = await world.gateway.extend(id, { holdMs: 3_600_000 });
  expect(Date.parse(reservation.expiresAt) - Date.parse(reservation.updatedAt)).toBe(3_600_000);
  await world.expire(await world.hold(sku, 2));
  expect(await world.eventTypes(id)).toEqual(["held", "extended"]);
});

test("a call still works as the callback of map", async () => {
  const sku = await world.item(2);
  const held = await Promise.all([order(sku, 1), order(sku, 2)].map(world.gateway.reserve));
  const released = await Promise.all(held.map(({ reservation }) => reservation.id).map(world.gateway.release));
  expect(tally(released)).toEqual({ won: 2 });
});
