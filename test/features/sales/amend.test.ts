import { describe, expect, test } from "vitest";
import { booksFrom, readFeed } from "../../support/books-from-events.js";
import { cart, order, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const linesOf = (quantities) => Object.entries(quantities).map(([sku, quantity]) => ({ sku, quantity }));
const amend = (id, quantities, idempotencyKey = crypto.randomUUID(), gateway = world.gateway) =>
  gateway.amend(id, { idempotencyKey, lines: linesOf(quantities) });

describe("amend", () => {
  test("replaces the cart, keeps the deadline, and can be followed by events and lookups", async () => {
    const [a, b, c] = await together(3, () => world.item(10));
    const request = order(a, 1, cart(a, b));
    const { reservation } = await world.gateway.reserve(request);
    const { id, expiresAt } = reservation;
    const lines = [
      { sku: c, quantity: 3 },
      { sku: b, quantity: 2 },
    ];
    expect(await amend(id, { [c]: 3, [b]: 2 }, "k")).toMatchObject({
      replayed: false,
      reservation: { expiresAt, lines },
    });
    expect(await amend(id, { [b]: 2, [c]: 3 }, "k")).toMatchObject({ replayed: true });
    expect(await amend(id, { [a]: 1 }, "k")).toMatchObject({ code: "key_reused" });
    expect(await world.gateway.reserve(request)).toMatchObject({ replayed: true, reservation: { id, lines } });
    expect(await world.eventTypes(id)).toEqual(["held", "amended"]);
    const books = booksFrom((await readFeed(world.gateway)).events);
    for (const [sku, held] of Object.entries({ [a]: 0, [b]: 2, [c]: 3 })) {
      await world.expectBooks(sku, { held });
      expect(books[sku]).toMatchObject({ held, available: 10 - held });
      expect((await world.gateway.reservations.list({ sku })).reservations).toHaveLength(Math.sign(held));
    }
  });

  test("counts only the difference against stock, limits and pools", async () => {
    const venue = await world.item(4, { perUserLimit: 4, shards: 4 });
    const [floor, box] = await together(2, () => world.item(4, { pools: [venue] }));
    const id = await world.hold(floor, 1, { quantity: 4 });
    expect(await amend(id, { [floor]: 1, [box]: 3 })).toMatchObject({ ok: true });
    await world.gateway.items.update(box, { paused: true });
    expect(await amend(id, { [floor]: 2, [box]: 2 })).toMatchObject({ ok: true });
    await world.expectBooks(venue, { held: 4 });
  });

  test("leaves the old cart, and the key unused, when it is refused", async () => {
    const [a, few, limited, paused] = await Promise.all(
      [{}, { stock: 1 }, { perUserLimit: 1 }, { paused: true }].map((more) => world.item(9, more)),
    );
    const id = await world.hold(a, 1);
    const before = await world.gateway.reservations.get(id);
    const codes = { [few]: "sold_out", [limited]: "limit_reached", [paused]: "paused", none: "unknown_item" };
    for (const [sku, code] of Object.entries(codes)) {
      expect(await amend(id, { [a]: 5, [sku]: 2 }, "k")).toMatchObject({ code, sku });
    }
    expect(await world.gateway.reservations.get(id)).toEqual(before);
    await world.expectBooks(a, { held: 1 });
    await world.gateway.confirm(id);
    expect(await amend(id, { [a]: 2 }, "k")).toMatchObject({ code: "invalid_state" });
  });

  test("a payment that was routed by the old cart sells the new one", async () => {
    const [a, b] = await together(2, () => world.item(10));
    const id = await world.hold(a, 1);
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    const stopped = proxy.hold(/for update/);
    const paying = gateway.confirm(id);
    const letGo = await stopped;
    await amend(id, { [b]: 3 });
    letGo();
    expect(await paying).toMatchObject({ reservation: { status: "confirmed", lines: [{ sku: b, quantity: 3 }] } });
    await world.expectBooks(a, { available: 10 });
    await world.expectBooks(b, { sold: 3, held: 0 });
  });

  test("many changes of one cart at once all apply, one after another", async () => {
    const skus = await together(3, () => world.item(100));
    const id = await world.hold(skus[0], 1);
    const results = await together(12, (turn) => amend(id, { [skus[turn % 3]]: turn + 2, [skus[(turn + 1) % 3]]: 1 }));
    expect(tally(results)).toEqual({ won: 12 });
    const { lines } = await world.gateway.reservations.get(id);
    for (const sku of skus)
      await world.expectBooks(sku, { held: lines.find((line) => line.sku === sku)?.quantity ?? 0 });
  });
});

describe("a hold's life", () => {
  const lifeOf = ({ reservation }) => Date.parse(reservation.expiresAt) - Date.parse(reservation.createdAt);
  const DAYS_30 = 30 * 86_400_000;

  test("may be 30 days, and is cut to the least maxHoldMs of its items and pools", async () => {
    const pool = await world.item(9, { maxHoldMs: 60_000 });
    const [free, capped] = [await world.item(9), await world.item(9, { maxHoldMs: 90_000, pools: [pool] })];
    expect(lifeOf(await world.gateway.reserve(order(free, 1, { holdMs: DAYS_30 })))).toBe(DAYS_30);
    expect(lifeOf(await world.gateway.reserve(order(free, 1, cart(free, capped))))).toBe(60_000);
    expect(await amend(await world.hold(free, 3), { [capped]: 1 })).toMatchObject({ code: "invalid_state" });
    const id = await world.hold(capped, 2, { holdMs: 30_000 });
    expect(lifeOf(await world.gateway.extend(id, { holdMs: DAYS_30 }))).toBe(60_000);
    expect(await world.gateway.extend(id, { holdMs: DAYS_30 })).toMatchObject({ replayed: true });
  });

  test("revive takes an expired hold's units again if it can", async () => {
    const sku = await world.item(1);
    const id = await world.hold(sku, 1);
    await world.expire(id);
    const revive = () => world.gateway.extend(id, { holdMs: 60_000, revive: true });
    expect(await world.gateway.extend(id, { holdMs: 60_000 })).toMatchObject({ code: "invalid_state" });
    const other = await world.hold(sku, 2);
    expect(await revive()).toMatchObject({ code: "sold_out" });
    await world.gateway.release(other);
    await world.gateway.items.update(sku, { maxHoldMs: 100 });
    await world.sql("update sg_reservations set created_at = '2020-01-01' where id = uuid_to_bin(?)", [id]);
    expect(await revive()).toMatchObject({ code: "invalid_state" });
    await world.gateway.items.update(sku, { maxHoldMs: null });
    expect(await revive()).toMatchObject({ ok: true, reservation: { status: "held" } });
    expect(await world.eventTypes(id)).toEqual(["held", "expired", "revived"]);
    await world.expectBooks(sku, { held: 1 });
  });
});
