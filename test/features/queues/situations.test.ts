import { beforeAll, expect, test } from "vitest";
import { createGateway } from "../../../src/index.js";
import { order, silentLogger, together, useWorld } from "../../support/world.js";

const world = useWorld();
const inMs = (ms) => new Date(Date.now() + ms).toISOString();

beforeAll(async () => {
  const worker = await createGateway({ mysql: world.urls.mysql, logger: silentLogger });
  return () => worker.close();
});

/** A queue that is named after its one item. */
async function queueOf(stock, grants, settings = {}, ofItem = {}) {
  const { queues } = world.gateway;
  const sku = await world.item(stock, ofItem);
  expect(await queues.create({ name: sku, skus: [sku], grants, ...settings })).toMatchObject({ ok: true });
  return {
    sku,
    join: (userId) => queues.join(sku, { userId, lines: grants === "hold" ? [{ sku, quantity: 1 }] : null }),
    update: (changes) => queues.update(sku, changes),
    async is(user, situation, more = {}) {
      const peek = () => queues.entry(sku, user, { peek: true });
      await expect.poll(peek, { interval: 20 }).toMatchObject({ situation, ...more });
      return peek();
    },
  };
}

test("a raffle's loser learns that they lost, and a latecomer that all is sold", async () => {
  const { sku, join, update, is } = await queueOf(1, "hold", { drawAt: inMs(600_000) });
  await together(2, join);
  await is(0, "draw");
  await update({ drawAt: inMs(-1000) });
  await join("late");
  await expect.poll(() => world.gateway.queues.get(sku)).toMatchObject({ counts: { granted: 1 } });
  const [winner, loser] = (await world.gateway.queues.entry(sku, 0)).state === "granted" ? [0, 1] : [1, 0];
  await is(loser, "standby");
  await is("late", "too_few_units");
  const { reservationId } = await is(winner, "hold");
  await world.gateway.confirm(reservationId);
  await is(winner, "bought");
  await is(loser, "not_drawn");
  await is("late", "sold_out", { reason: "sold_out" });
  await world.gateway.refund(reservationId, { idempotencyKey: "back", all: true });
  await is(winner, "refunded");
  await is(loser, "hold");
  expect((await world.gateway.queues.leave(sku, loser)).entry.situation).toBe("released");
});

test("a turn says when nothing can be bought, and a won hold what became of it", async () => {
  const { sku, join, is } = await queueOf(2, "turn", { absentAfterMs: 0 });
  await together(2, join);
  await is(1, "turn");
  await world.gateway.items.update(sku, { paused: true });
  await is(1, "paused", { state: "granted" });
  await world.gateway.items.update(sku, { paused: false });
  const { reservation } = await world.gateway.reserve(order(sku, 0, { quantity: 2 }));
  await is(0, "awaiting_payment");
  await is(1, "in_carts", { state: "granted" });
  await world.gateway.confirm(reservation.id);
  await is(1, "sold_out", { state: "granted" });
  await world.gateway.items.cancel(sku);
  await is(1, "cancelled", { state: "granted" });
  await is(0, "refunded");
});

test("a hold that expires, a turn that runs out and a cancelled item are each told as that", async () => {
  const [room, brief, list] = await Promise.all([
    queueOf(1, "turn"),
    queueOf(1, "turn", { grantMs: 300 }),
    queueOf(1, "hold"),
  ]);
  for (const queue of [room, brief, list]) await queue.join(0);
  await list.join(1);
  await room.is(0, "turn");
  await world.gateway.reserve(order(room.sku, 0, { holdMs: 200 }));
  await list.is(0, "hold");
  await world.gateway.items.cancel(list.sku);
  await list.is(0, "cancelled", { state: "left" });
  await list.is(1, "cancelled", { state: "lapsed" });
  await brief.is(0, "turn_expired");
  await room.is(0, "hold_expired", { state: "done" });
});

test("a presale gives its opening time, and then says whether the sale is open to all", async () => {
  const opensAt = inMs(600_000);
  const { sku, join, update, is } = await queueOf(5, "turn", { maxActive: 0 }, { opensAt });
  await join(0);
  await is(0, "not_open", { opensAt });
  await update({ endsAt: inMs(-1000) });
  await is(0, "queue_ended");
  await world.gateway.items.update(sku, { opensAt: null });
  await is(0, "open_to_all");
  const next = `after ${sku}`;
  await world.gateway.queues.create({ name: next, skus: [sku], grants: "turn", startsAt: opensAt });
  const { entry } = await world.gateway.queues.join(next, { userId: 1 });
  expect(entry).toMatchObject({ situation: "not_open", opensAt });
  await is(0, "open_to_all");
  await world.gateway.queues.update(next, { startsAt: null });
  await is(0, "next_queue");
});

test("a turn is not promised once another queue guards the item, and one that ran out learns that the sale is open", async () => {
  const { queues, items, reserve } = world.gateway;
  const endsAt = inMs(600_000);
  const [presale, brief] = [await queueOf(5, "turn", { endsAt }), await queueOf(5, "turn", { grantMs: 300 })];
  const { sku, join, update, is } = presale;
  await queues.create({ name: `after ${sku}`, skus: [sku], grants: "turn", startsAt: endsAt });
  await Promise.all([join(0), brief.join(0)]);
  await is(0, "turn");
  await update({ endsAt: inMs(-1000) });
  expect(await reserve(order(sku, 0))).toMatchObject({ code: "not_your_turn" });
  await is(0, "next_queue", { state: "granted" });
  await queues.update(`after ${sku}`, { endsAt: inMs(-500) });
  await is(0, "turn");
  await items.update(sku, { paused: true });
  await is(0, "queue_ended", { state: "granted" });

  await brief.is(0, "turn_expired");
  await brief.update({ endsAt: inMs(-1000) });
  await brief.is(0, "open_to_all");
});

test("an entry that has left follows its order, and one over its limit is told", async () => {
  const { queues, items, confirm, amend } = world.gateway;
  const [{ sku, join, update, is }, other] = [await queueOf(1, "hold", { maxActive: 0 }), await world.item(1)];
  for (const user of ["changer", "late", "quitter", "greedy"]) await join(user);
  await is("late", "stopped");
  await update({ maxActive: 1 });
  const { reservationId } = await is("changer", "hold");
  await queues.leave(sku, "quitter");
  await is("quitter", "left");
  await amend(reservationId, { idempotencyKey: "other", lines: [{ sku: other, quantity: 1 }] });
  await is("changer", "awaiting_payment", { state: "left" });
  const late = await is("late", "hold");
  await queues.leave(sku, "late");
  await confirm(late.reservationId);
  await is("late", "refund_due");

  await confirm((await is("greedy", "hold")).reservationId);
  await join("greedy");
  await items.update(sku, { perUserLimit: 1 });
  await items.adjust(sku, { idempotencyKey: "more", delta: 1 });
  await is("greedy", "not_served");
});

test("a raffle that is ended before its draw grants nothing", async () => {
  const { sku, join, update, is } = await queueOf(1, "hold", { drawAt: inMs(600_000) });
  await join(0);
  await expect(update({ endsAt: inMs(60_000) })).rejects.toThrow("endsAt must be later than drawAt");
  expect(await update({ endsAt: inMs(-1000) })).toMatchObject({ ok: true });
  await is(0, "open_to_all", { state: "lapsed" });
  await expect.poll(() => world.gateway.queues.get(sku)).toMatchObject({ draw: { seed: expect.any(String) } });
  await world.expectBooks(sku, { available: 1 });
});

test("a raffle whose item has closed says so before its draw", async () => {
  const { sku, join, is } = await queueOf(1, "hold", { drawAt: inMs(600_000) });
  await join(0);
  await world.gateway.items.update(sku, { closesAt: inMs(-1000) });
  await is(0, "closed", { position: null });
});

test("only real grants give an estimate, and somebody who was passed over is told", async () => {
  const { sku, join, update, is } = await queueOf(99, "turn", { maxActive: 0, absentAfterMs: 60_000 });
  await together(42, join);
  await world.sql("update sg_entries set due_at = '2020-01-01' where queue = ? and user_id not in ('40', '41')", [sku]);
  await is(41, "stopped");
  await update({ maxActive: 1 });
  await is(40, "turn");
  const paceOf = "select json_extract(tally, '$.pace.weight') + 0 as weight from sg_queues where name = ?";
  expect(await world.sql(paceOf, [sku])).toEqual([{ weight: 0 }]);
  expect(await world.gateway.queues.entry(sku, 0)).toMatchObject({ missedTurn: true, position: 1 });
  await is(0, "next", { missedTurn: false, estimatedWaitMs: null });

  const lastLeft = (agoMs) =>
    world.sql(
      "update sg_queues set tally = json_set(tally, '$.pace', json_object('at', ?, 'since', 0, 'weight', 600)) where name = ?",
      [Date.now() - agoMs, sku],
    );
  await lastLeft(0);
  await is(0, "next", { estimatedWaitMs: expect.any(Number) });
  await update({ maxActive: 0 });
  await is(0, "stopped", { estimatedWaitMs: null });
  await update({ maxActive: 1 });
  await lastLeft(20_000);
  await is(0, "next", { estimatedWaitMs: null });
});

test("the first entry is told whether the limit or the stock holds it up, and never that others are ahead", async () => {
  const { queues } = world.gateway;
  const night = await world.item(2);
  const skus = [await world.item(5, { pools: [night] }), await world.item(5, { pools: [night] })];
  await queues.create({ name: night, skus, grants: "turn", maxActive: 1, absentAfterMs: 0 });
  expect((await queues.join(night, { userId: 0 })).entry).toMatchObject({ ahead: 0, reason: "next" });
  for (const userId of [1, 2, 3]) await queues.join(night, { userId });
  const reasons = async () => [await queues.get(night), ...(await queues.entries(night, { state: "waiting" })).entries];
  const [first, behind] = [(reason) => [{ reason }, { ahead: 0, reason }], { reason: "others_ahead" }];
  await expect.poll(reasons).toMatchObject([...first("at_limit"), behind, behind]);
  await queues.update(night, { maxActive: 9 });
  await expect.poll(reasons).toMatchObject([...first("too_few_units"), behind]);
});
