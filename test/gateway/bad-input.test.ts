import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createGateway, StockgateError } from "../../src/index.js";
import { order, times, useWorld } from "../support/world.js";

const world = useWorld();

async function expectRefused(call, field) {
  const error = await call.then(
    (result) => result,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(StockgateError);
  expect(error).toMatchObject({ code: "invalid_request", field });
  expect(error.message).toMatch(/^\S+ (must|is not a known field)[^\n]{0,200}$/);
}

const BAD_NAMES = [
  "",
  " a",
  "a ",
  "a\u00a0",
  "a\nb",
  "a\0",
  "a\u0085b",
  ".",
  "..",
  "x".repeat(129),
  "\ud800",
  null,
  undefined,
  {},
  ["a"],
  true,
];
const cyclic = { self: null };
cyclic.self = cyclic;

describe("refused input", () => {
  beforeAll(() => world.gateway.items.create({ sku: "good", stock: 10 }));
  afterAll(async () => {
    expect((await world.events()).map((event) => event.sku)).toEqual(["good"]);
    await world.expectBooks("good", { available: 10 });
  });

  const cases = (byField) =>
    Object.entries(byField).flatMap(([field, values]) => values.map((value) => [field, value]));

  test.each(
    cases({
      userId: [...BAD_NAMES, -1, 1.5, 2 ** 53, Number.NaN, 1n],
      idempotencyKey: ["", "k".repeat(256), "\udc00", 7, null, undefined],
      lines: [[], null, "good", times(101, () => ({ sku: "good", quantity: 1 })), Array(5_000_000)],
      holdMs: [99, 2_592_000_001, "1000", 100.5],
      waitMs: [-1, 30_001, Number.POSITIVE_INFINITY],
      confirm: ["true", 1],
      paymentId: ["", 5],
      metadata: [
        [],
        "text",
        { a: "é".repeat(2045) },
        { at: new Date(0) },
        { n: Number.NaN },
        { n: 1n },
        new Map(),
        cyclic,
      ],
      quantity: [1],
    }),
  )("reserve: %s, case %#", (field, value) =>
    expectRefused(world.gateway.reserve({ ...order("good", 1), [field]: value }), field),
  );

  test.each(cases({ sku: [...BAD_NAMES, 7], quantity: [0, -1, 0.5, "1", 1_000_001, null], qty: [1] }))(
    "reserve: a line's %s, case %#",
    (field, value) => {
      const line = { sku: "good", quantity: 1 };
      const request = order("good", 1, { lines: [line, { ...line, [field]: value }] });
      return expectRefused(world.gateway.reserve(request), `lines[1].${field}`);
    },
  );

  test.each(
    cases({
      sku: BAD_NAMES,
      stock: [-1, 10 ** 12 + 1, "5", 1.5, null],
      shards: [0, 257],
      perUserLimit: [0],
      opensAt: ["2030-01-01", "2030-01-01T09:00:00", "2030-02-30T00:00:00Z", "0001-01-01T00:00:00Z", new Date(), 0],
      closesAt: ["2029-12-31T23:00:00-01:00", "9999-12-31T23:00:00-05:00"],
      paused: ["no"],
      pools: [["new"], ["good", "good"], "good"],
      category: [""],
      available: [5],
    }),
  )("items.create: %s, case %#", (field, value) =>
    expectRefused(
      world.gateway.items.create({ sku: "new", stock: 5, opensAt: "2030-01-01T00:00:00Z", [field]: value }),
      field,
    ),
  );

  test.each([
    ["input", (gateway) => gateway.reserve()],
    ["input", (gateway) => gateway.items.create([])],
    ["id", (gateway) => gateway.confirm(7)],
    ["id", (gateway) => gateway.release()],
    ["options", (gateway) => gateway.release("id", 5000)],
    ["id", (gateway) => gateway.reservations.get({})],
    ["paymentID", (gateway) => gateway.confirm("id", { paymentID: "p" })],
    ["input", (gateway) => gateway.confirm("id", "payment")],
    ["sku", (gateway) => gateway.items.get(0)],
    ["sku", (gateway) => gateway.items.audit("")],
    ["limit", (gateway) => gateway.items.list({ limit: 1001 })],
    ["options", () => createGateway()],
    ["mysql", () => createGateway({ mysql: undefined })],
    ["mysql", () => createGateway({ mysql: world.pool })],
    ["reddis", () => createGateway({ mysql: world.urls.mysql, reddis: "" })],
  ])("other calls: %s, case %#", (field, call) => expectRefused(call(world.gateway), field));
});

test("a method can be passed to map, whose index and list mean nothing", async () => {
  const sku = await world.item(2);
  const ids = [await world.hold(sku, "ana"), await world.hold(sku, "bo")];
  expect(await Promise.all(ids.map(world.gateway.release))).toMatchObject([{ ok: true }, { ok: true }]);
  await world.expectBooks(sku, { available: 2 });
});

test("values at the limits are accepted", async () => {
  const sku = await world.item(10 ** 12, {
    shards: 256,
    opensAt: "1000-01-01T00:00:00Z",
    closesAt: "9999-12-31T23:59:59.999Z",
  });
  const request = order(sku, Number.MAX_SAFE_INTEGER, {
    idempotencyKey: "😀".repeat(255),
    paymentId: "😀".repeat(255),
    quantity: 1_000_000,
    holdMs: 2_592_000_000,
    metadata: { a: "é".repeat(2044), left: undefined },
  });
  expect(await world.gateway.reserve(request)).toMatchObject({ ok: true });
  expect(await world.gateway.reserve(request)).toMatchObject({ replayed: true });
});
