import { describe, expect, test } from "vitest";
import { cart, order, outcomeOf, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const UTC_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

describe("reserve", () => {
  test("returns the reservation as it is stored, with its lines merged", async () => {
    const [x, y] = [await world.item(10), await world.item(10)];
    const metadata = { z: [1.5, null, { deep: true }], a: "it's \\ ? \u0000 😀 \ud800" };
    const result = await world.gateway.reserve(order(x, 42, { ...cart(y, x, y), metadata, holdMs: 90_000 }));
    const { reservation } = result;
    expect(result).toEqual({
      ok: true,
      replayed: false,
      reservation: {
        id: expect.any(String),
        userId: "42",
        status: "held",
        lines: [
          { sku: y, quantity: 2, refunded: 0 },
          { sku: x, quantity: 1, refunded: 0 },
        ],
        createdAt: expect.stringMatching(UTC_TIME),
        updatedAt: reservation.createdAt,
        confirmedAt: null,
        expiresAt: new Date(Date.parse(reservation.createdAt) + 90_000).toISOString(),
        paymentId: null,
        metadata,
      },
    });
    expect(JSON.stringify(await world.gateway.reservations.get(reservation.id))).toBe(JSON.stringify(reservation));
  });

  test("holds for ten minutes by default, and takes null for absent", async () => {
    const absent = { holdMs: null, waitMs: null, confirm: null, paymentId: null, metadata: null };
    const { reservation } = await world.gateway.reserve(order(await world.item(1), 1, absent));
    expect(Date.parse(reservation.expiresAt) - Date.parse(reservation.createdAt)).toBe(600_000);
  });

  test("sells in one step with confirm: true", async () => {
    const sku = await world.item(3);
    const { reservation } = await world.gateway.reserve(order(sku, 1, { confirm: true, paymentId: "p" }));
    expect(reservation).toMatchObject({
      status: "confirmed",
      confirmedAt: reservation.createdAt,
      expiresAt: null,
      paymentId: "p",
    });
    expect(await world.eventTypes(reservation.id)).toEqual(["confirmed"]);
    await world.expectBooks(sku, { available: 2, sold: 1 });
  });

  test("takes a cart of 100 items", async () => {
    const skus = await together(100, () => world.item(1));
    expect(await world.gateway.reserve(order(skus[0], 1, cart(...skus)))).toMatchObject({ ok: true });
    await world.expectBooks(skus[99], { held: 1 });
  });

  test("names an unknown item, and sells it once it exists", async () => {
    const known = await world.item(1);
    const request = order(known, 1, cart(known, "later"));
    expect(await world.gateway.reserve(request)).toMatchObject({ code: "unknown_item", sku: "later" });
    await world.gateway.items.create({ sku: "later", stock: 1 });
    expect(await world.gateway.reserve(request)).toMatchObject({ ok: true });
  });

  test.each([
    [{ paused: true }, { code: "paused" }],
    [{ opensAt: "2999-01-01T02:00:00+02:00" }, { code: "not_open", opensAt: "2999-01-01T00:00:00.000Z" }],
    [{ closesAt: "2001-01-01T00:00:00Z" }, { code: "closed" }],
    [{ opensAt: "2001-01-01T00:00:00Z", closesAt: "2999-01-01T00:00:00Z" }, { ok: true }],
  ])("of an item with %j gives %j", async (settings, expected) => {
    expect(await world.gateway.reserve(order(await world.item(1, settings), 1))).toMatchObject(expected);
  });

  test("keeps users' text as text, and compares it exactly", async () => {
    const names = [
      "Sku",
      "sku",
      "skú",
      "sku\u0301",
      "007",
      "7",
      "a b",
      "'; drop table sg_items; --",
      "\\' ? :x",
      "{a}*",
      "😀".repeat(128),
      "__proto__",
    ];
    for (const sku of names)
      expect(await world.gateway.items.create({ sku, stock: 99, perUserLimit: 1 })).toMatchObject({ ok: true });
    const requests = names.flatMap((sku) => names.map((user) => order(sku, user, { idempotencyKey: `${sku} ` })));
    const results = await Promise.all(requests.map((request) => world.gateway.reserve(request)));
    expect(tally(results)).toEqual({ won: names.length ** 2 });
    const replays = await Promise.all(requests.map((request) => world.gateway.reserve(request)));
    expect(replays).toEqual(results.map((result) => ({ ...result, replayed: true })));
    for (const sku of names) await world.expectBooks(sku, { sku, held: names.length });
    expect(await world.gateway.reserve(order("7", "7", { idempotencyKey: "7" }))).toMatchObject({
      code: "limit_reached",
    });
  });
});

describe("per-user limits", () => {
  test("count held and sold units, and are freed by release and expiry", async () => {
    const sku = await world.item(100, { perUserLimit: 4 });
    await world.hold(sku, 42, { confirm: true });
    const [released, expired] = [await world.hold(sku, "42"), await world.hold(sku, 42)];
    expect(await world.gateway.reserve(order(sku, "42", { quantity: 2 }))).toMatchObject({
      code: "limit_reached",
      sku,
      limit: 4,
      used: 3,
    });
    await world.gateway.release(released);
    await world.expire(expired);
    await world.hold(sku, 42, { quantity: 3 });
    await world.expectBooks(sku, { held: 3, sold: 1 });
  });
});

describe("idempotency keys", () => {
  test("the same request is the same lines in any order and split, whatever its waits and metadata", async () => {
    const [x, y] = [await world.item(10), await world.item(10)];
    const request = order(x, 1, cart(x, y, x));
    const { reservation } = await world.gateway.reserve(request);
    const lines = [
      { sku: y, quantity: 1 },
      { sku: x, quantity: 2 },
    ];
    const retry = { ...request, userId: "1", lines, holdMs: 100, waitMs: 500, metadata: { other: 1 } };
    expect(await world.gateway.reserve(retry)).toEqual({ ok: true, replayed: true, reservation });
    for (const change of [cart(x, y), cart(x, x), { confirm: true }]) {
      expect(await world.gateway.reserve({ ...request, ...change })).toMatchObject({ code: "key_reused" });
    }
    await world.expectBooks(x, { held: 2 });
  });

  test("a key belongs to its user", async () => {
    const sku = await world.item(10);
    const results = await together(3, (user) => world.gateway.reserve(order(sku, user, { idempotencyKey: "shared" })));
    expect(results.map((result) => result.replayed)).toEqual([false, false, false]);
  });

  test("copies that arrive together sell once", async () => {
    const sku = await world.item(10);
    const request = order(sku, 1);
    const gateways = await together(2, () => world.open({ redis: null }));
    const results = (
      await world.race(sku, ...gateways.map((gateway) => () => together(10, () => gateway.reserve(request))))
    ).flat();
    expect(new Set(results.map((result) => result.reservation.id)).size).toBe(1);
    expect(results.filter((result) => !result.replayed)).toHaveLength(1);
    await world.expectBooks(sku, { held: 1 });
  });

  test("one key that arrives for two items at once wins only one", async () => {
    const [x, y] = [await world.item(5), await world.item(5)];
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const atCommit = proxy.hold(/commit;/);
    const first = gateway.reserve(order(x, 1, { idempotencyKey: "both" }));
    const letCommit = await atCommit;
    const second = Promise.all(
      [order(y, 1, { idempotencyKey: "both" }), order(y, 2)].map((each) => world.gateway.reserve(each)),
    );
    await world.rowWaiters();
    letCommit();
    expect([await first, ...(await second)].map(outcomeOf)).toEqual(["won", "key_reused", "won"]);
    await world.expectBooks(y, { held: 1 });
  });

  test("a refusal does not use up its key", async () => {
    const sku = await world.item(1);
    const rival = await world.hold(sku, 1);
    const request = order(sku, 2);
    expect(await world.gateway.reserve(request)).toMatchObject({ code: "sold_out" });
    await world.gateway.release(rival);
    expect(await world.gateway.reserve(request)).toMatchObject({ ok: true, replayed: false });
  });

  test.each([1, 50])(
    "a replay shows the reservation as it is now, and a dead hold is invalid_state (stock %i)",
    async (stock) => {
      const sku = await world.item(stock);
      const [dropped, paid] = [order(sku, 1), order(sku, 2)];
      await world.gateway.release((await world.gateway.reserve(dropped)).reservation.id);
      await world.gateway.confirm((await world.gateway.reserve(paid)).reservation.id);
      expect(await world.gateway.reserve(dropped)).toMatchObject({
        code: "invalid_state",
        reservation: { status: "released" },
      });
      expect(await world.gateway.reserve(paid)).toMatchObject({ replayed: true, reservation: { status: "confirmed" } });
    },
  );
});

describe("a reservation's life", () => {
  const reach = {
    held: async () => {},
    overdue: (id) => world.lapse(id),
    confirmed: (id) => world.gateway.confirm(id),
    expired: (id) => world.expire(id),
    released: (id) => world.gateway.release(id),
    refund_due: (id) => world.gateway.release(id).then(() => world.gateway.confirm(id)),
  };

  test.each([
    ["held", "confirm", "won", "confirmed", 1, { sold: 2 }],
    ["held", "release", "won", "released", 1, { available: 5 }],
    ["overdue", "confirm", "won", "confirmed", 1, { sold: 2 }],
    ["confirmed", "confirm", "won", "confirmed", 0, { sold: 2 }],
    ["confirmed", "release", "invalid_state", "confirmed", 0, { sold: 2 }],
    ["expired", "confirm", "won", "confirmed", 1, { sold: 2 }],
    ["expired", "release", "won", "released", 1, { available: 5 }],
    ["released", "confirm", "refund_due", "refund_due", 1, { available: 5 }],
    ["released", "release", "won", "released", 0, { available: 5 }],
    ["refund_due", "confirm", "refund_due", "refund_due", 0, { available: 5 }],
    ["refund_due", "release", "won", "refund_due", 0, { available: 5 }],
  ])("%s + %s answers %s and ends %s", async (from, operation, outcome, status, newEvents, figures) => {
    const sku = await world.item(5);
    const id = await world.hold(sku, 1, { quantity: 2 });
    await reach[from](id);
    const before = await world.eventTypes(id);
    const result = await world.gateway[operation](id);
    expect([outcomeOf(result), result.reservation.status]).toEqual([outcome, status]);
    if (result.ok) expect(result.replayed).toBe(newEvents === 0);
    expect(await world.gateway.reservations.get(id)).toEqual(result.reservation);
    expect(await world.eventTypes(id)).toEqual([...before, ...Array(newEvents).fill(status)]);
    await world.expectBooks(sku, { held: 0, ...figures });
  });

  test("a late payment is refund_due if the user has reached the limit since", async () => {
    const sku = await world.item(5, { perUserLimit: 1 });
    const id = await world.hold(sku, 1);
    await world.expire(id);
    await world.hold(sku, 1);
    expect(await world.gateway.confirm(id)).toMatchObject({ code: "refund_due" });
  });

  test("the first payment is kept, even from a replay, and each other one is reported once", async () => {
    const id = await world.hold(await world.item(5), 1);
    await world.gateway.confirm(id);
    expect(await world.gateway.confirm(id, { paymentId: "first" })).toMatchObject({
      replayed: true,
      reservation: { paymentId: "first" },
    });
    for (const paymentId of ["second", "second", "third"]) {
      expect(await world.gateway.confirm(id, { paymentId })).toMatchObject({
        code: "already_paid",
        reservation: { paymentId: "first" },
      });
    }
    const reported = (await world.events()).filter(
      (event) => event.reservationId === id && event.type.endsWith("paid_twice"),
    );
    expect(reported.map((event) => event.data.paymentId)).toEqual(["second", "third"]);
  });

  test("a one-step sale that is retried with another payment is already_paid, after sell-out too", async () => {
    const request = order(await world.item(1), 1, { confirm: true, paymentId: "first" });
    const { reservation } = await world.gateway.reserve(request);
    expect(await world.gateway.reserve({ ...request, paymentId: "second" })).toMatchObject({ code: "already_paid" });
    expect(await world.eventTypes(reservation.id)).toEqual(["confirmed", "paid_twice"]);
  });

  test.each(["nope", "01a2ae45-19bf-7424-9fd4-a59b1dacb6b4"])("%s is an unknown reservation", async (id) => {
    expect(await world.gateway.reservations.get(id)).toBeNull();
    expect(tally([await world.gateway.confirm(id), await world.gateway.release(id)])).toEqual({
      unknown_reservation: 2,
    });
  });

  test("an event has enough to keep books from", async () => {
    const sku = await world.item(5);
    const id = await world.hold(sku, 9, { quantity: 2, metadata: { order: 17 } });
    await world.gateway.confirm(id, { paymentId: "p" });
    expect((await world.events()).at(-1)).toEqual({
      type: "reservation.confirmed",
      reservationId: id,
      data: {
        userId: "9",
        lines: [{ sku, quantity: 2, refunded: 0 }],
        previousStatus: "held",
        status: "confirmed",
        expiresAt: null,
        paymentId: "p",
        metadata: { order: 17 },
      },
    });
  });
});
