import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { times, together, useWorld } from "../../support/world.js";

const world = useWorld();
const typesOf = (events) => events.map(({ type }) => type.split(".")[1]);

test("any of an order's ids leads to what happened, and who did it", async () => {
  const { gateway } = world;
  const sku = await world.item(50);
  const [id] = await together(20, (user) => world.hold(sku, `user ${user}`, { idempotencyKey: `key ${user}` }));
  expect(await world.sql("select 1 from sg_event_subjects")).toEqual([]);
  expect(typesOf(await gateway.reservations.history(id))).toEqual(["held"]);
  for (const paymentId of ["first", "second", "second"]) await gateway.confirm(id, { paymentId });
  await gateway.refund(id, { idempotencyKey: "r", all: true, actor: "ana", reason: "torn" });
  const reservation = await gateway.reservations.get(id);
  expect(reservation.secondPayments).toEqual(["second"]);
  const other = await world.open();
  const [history, same] = await Promise.all([gateway, other].map((each) => each.reservations.history(id)));
  expect(same).toEqual(history);
  expect(typesOf(history)).toEqual(["held", "confirmed", "paid_twice", "refunded"]);
  expect(history[3].data).toMatchObject({ actor: "ana", reason: "torn" });
  const toPayBack = [
    {
      paymentId: "second",
      cause: "second_payment",
      lines: [{ sku: reservation.lines[0].sku, quantity: 1 }],
      since: history[2].at,
    },
  ];
  for (const [field, text] of Object.entries({
    id: ` ${id.toUpperCase()}\n`,
    userId: "user 0",
    idempotencyKey: "key 0",
    paymentId: "second",
  })) {
    const matches = [{ matchedBy: [field], reservation, history, toPayBack }];
    expect(await gateway.reservations.find(text)).toEqual({ matches, more: false });
  }
  expect(await gateway.reservations.find("' or 1 -- ")).toEqual({ matches: [], more: false });
  for (const unknown of [randomUUID(), "none"]) expect(await gateway.reservations.history(unknown)).toBeNull();
  await gateway.reservations.settle(id, { paymentId: "second" });
});

test("a payment with no sale behind it is listed until it is settled", async () => {
  const { confirm, release, refund, reservations } = world.gateway;
  const sku = await world.item(9);
  const ids = [];
  for (const user of times(4, String)) ids.push(await world.hold(sku, user));
  const [late, twice, refunded, sold] = ids;
  for (const id of [late, refunded]) await release(id);
  for (const [index, id] of ids.entries()) await confirm(id, { paymentId: `pay ${index}` });
  for (const paymentId of ["ü", "again"]) await confirm(twice, { paymentId });
  await refund(refunded, { idempotencyKey: "r", all: true });
  async function listed(after = null) {
    const { payments, next } = await reservations.toPayBack({ after, limit: 1 });
    return [...payments.map(({ paymentId, cause }) => `${paymentId} ${cause}`), ...(next ? await listed(next) : [])];
  }
  expect(await listed()).toEqual(["pay 0 late", "again second_payment", "ü second_payment"]);

  expect(await reservations.settle(sold)).toMatchObject({ code: "invalid_state" });
  expect(await reservations.settle(twice, { paymentId: "other" })).toMatchObject({ code: "invalid_state" });
  expect(await reservations.settle("none")).toMatchObject({ code: "unknown_reservation" });
  for (const replayed of [false, true]) {
    expect(await reservations.settle(late)).toMatchObject({ replayed, reservation: { status: "refunded" } });
    expect(await reservations.settle(twice, { paymentId: "ü", actor: "ana" })).toMatchObject({ ok: true, replayed });
  }
  await confirm(twice, { paymentId: "ü" });
  expect(await listed()).toEqual(["again second_payment"]);
  const data = { paymentId: "ü", actor: "ana" };
  expect((await reservations.history(twice)).at(-1)).toMatchObject({ type: "reservation.paid_back", data });
  await world.expectBooks(sku, { sold: 2 });
});

test("periods, types and order match a plain filter, though clocks and commits are out of step", async () => {
  const { events, reservations } = world.gateway;
  const sku = await world.item(99);
  const minutes = [10, 30, 20, 20, 50, 5, 40];
  const timeAt = (minute) => new Date(Date.UTC(2001, 0, 1, 0, minute)).toISOString();
  for (const [user, minute] of minutes.entries()) {
    const id = await world.hold(sku, user, { confirm: user % 2 === 0 });
    const at = timeAt(minute).slice(0, -1);
    await world.sql("update sg_reservations set created_at = ? where id = uuid_to_bin(?)", [at, id]);
    await world.sql("update sg_event_batches set at = ? order by id desc limit 1", [at]);
    if (user % 2) await reservations.history(id);
  }
  async function every(list, field, query, after = null) {
    const { [field]: page, next } = await list({ ...query, after, limit: 2 });
    return page.length > 0 && next ? [...page, ...(await every(list, field, query, next))] : page;
  }
  const all = { ...(await events.list({ limit: 1000 })), ...(await reservations.list()) };
  for (const [from, to] of [
    [0, 60],
    [20, 40],
    [5, 6],
    [21, 30],
    [45, 60],
  ].map((each) => each.map(timeAt))) {
    const inPeriod = all.events.filter(({ at }) => at >= from && at < to);
    expect(await every(events.list, "events", { from, to })).toEqual(inPeriod);
    const types = ["reservation.held", "item.created"];
    expect(await every(events.list, "events", { from, to, types })).toEqual(
      inPeriod.filter(({ type }) => types.includes(type)),
    );
    const made = all.reservations.filter(({ createdAt }) => createdAt >= from && createdAt < to);
    expect(await every(reservations.list, "reservations", { from, to })).toEqual(made);
    expect(await every(reservations.list, "reservations", { to, from, sku, order: "newest" })).toEqual(
      made.toReversed(),
    );
  }
  const held = all.reservations.filter(({ status }) => status === "held");
  expect(await every(reservations.list, "reservations", { status: "held", order: "newest" })).toEqual(
    held.toReversed(),
  );
});
