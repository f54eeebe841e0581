import { expect, test } from "vitest";
import { order, outcomeOf, together, useWorld } from "../../support/world.js";

const world = useWorld();
const confirm = (id, paymentId) => world.gateway.confirm(id, { paymentId });
const foundBy = async (paymentId) =>
  (await world.gateway.reservations.list({ paymentId })).reservations.map((r) => r.id);

test.each([
  ["held", () => {}, "won", "confirmed"],
  ["expired", (id) => world.expire(id), "won", "confirmed"],
  ["released", (id) => world.gateway.release(id), "refund_due", "refund_due"],
])("a %s hold takes another payment than the one that reserve named", async (name, prepare, outcome, status) => {
  const id = await world.hold(await world.item(1), 1, { paymentId: `declined-${name}` });
  await prepare(id);
  const result = await confirm(id, `good-${name}`);
  expect(outcomeOf(result)).toBe(outcome);
  expect(result.reservation).toMatchObject({ status, paymentId: `good-${name}` });
  expect((await world.events()).at(-1)).toMatchObject({ data: { status, paymentId: `good-${name}` } });
  expect(await world.eventTypes(id)).not.toContain("paid_twice");
  expect([await foundBy(`declined-${name}`), await foundBy(`good-${name}`)]).toEqual([[id], [id]]);
});

test("the named payment, if it succeeds after all, is the second, and is reported once", async () => {
  const id = await world.hold(await world.item(1), 1, { paymentId: "slow" });
  await confirm(id, "quick");
  for (const _notice of [1, 2]) {
    expect(await confirm(id, "slow")).toMatchObject({ code: "already_paid", reservation: { paymentId: "quick" } });
  }
  expect(await world.eventTypes(id)).toEqual(["held", "confirmed", "paid_twice"]);
  expect((await world.events()).at(-1).data).toMatchObject({ paymentId: "slow", firstPaymentId: "quick" });
});

test("of two payments that race for a hold which named a third, one wins and one is paid back", async () => {
  const sku = await world.item(1);
  const id = await world.hold(sku, 1, { paymentId: "named" });
  const gateways = await together(2, () => world.open());
  const results = await world.race(sku, ...gateways.map((each, n) => () => each.confirm(id, { paymentId: `p${n}` })));
  expect(results.map(outcomeOf).sort()).toEqual(["already_paid", "won"]);
  expect(await world.eventTypes(id)).toEqual(["held", "confirmed", "paid_twice"]);
});

test("a confirm that names no payment confirms the one that reserve named", async () => {
  const id = await world.hold(await world.item(1), 1, { paymentId: "named" });
  expect(await world.gateway.confirm(id)).toMatchObject({ reservation: { paymentId: "named" } });
  expect(await confirm(id, "other")).toMatchObject({ code: "already_paid" });
});

test("a payment that an earlier release told the shop to pay back never buys the hold", async () => {
  const id = await world.hold(await world.item(1), 1, { paymentId: "named" });
  await world.sql(`update sg_reservations set second_payments = '["paid back"]' where id = uuid_to_bin(?)`, [id]);
  expect(await confirm(id, "paid back")).toMatchObject({ code: "already_paid", reservation: { status: "held" } });
});

test("a late retry of reserve does not make its payment the one that was confirmed", async () => {
  const request = order(await world.item(1), 1);
  const { reservation } = await world.gateway.reserve(request);
  await world.gateway.confirm(reservation.id);
  expect(await world.gateway.reserve({ ...request, paymentId: "declined" })).toMatchObject({ replayed: true });
  expect(await confirm(reservation.id, "good")).toMatchObject({ ok: true, reservation: { paymentId: "good" } });
});

const retry = (request) => world.gateway.reserve({ ...request, paymentId: "late" });
test.each([
  ["a second confirm", { confirm: true }, (_, id) => confirm(id, "late"), "confirmed"],
  ["the retry of a hold", {}, retry, "held"],
  ["the retry of a one-step sale", { confirm: true }, retry, "confirmed"],
])("a payment that %s brings has one event", async (_, more, bring, status) => {
  const request = order(await world.item(1), 1, more);
  const { id } = (await world.gateway.reserve(request)).reservation;
  for (const _notice of [1, 2]) expect(await bring(request, id)).toMatchObject({ ok: true, replayed: true });
  expect(await world.eventTypes(id)).toEqual([status, "payment_added"]);
  expect((await world.events()).at(-1).data).toMatchObject({ paymentId: "late", previousStatus: status, status });
});

test("refund takes a line as reserve returned it, however many lines made it", async () => {
  const sku = await world.item(100_000_000);
  const lines = Array(100).fill({ sku, quantity: 1_000_000 });
  const { reservation } = await world.gateway.reserve(order(sku, 1, { lines, confirm: true }));
  const result = await world.gateway.refund(reservation.id, { idempotencyKey: "all", lines: reservation.lines });
  expect(result).toMatchObject({ ok: true, reservation: { status: "refunded" } });
  await world.expectBooks(sku, { available: 100_000_000 });
});
