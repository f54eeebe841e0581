import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { together, useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);
const LATER = "2999-01-01T00:00:00Z";
const one = (sku, quantity = 1) => [{ sku, quantity }];

async function queueOver(skus, settings = {}) {
  const { queues } = world.gateway;
  const name = randomUUID();
  expect(await queues.create({ name, skus, grants: "hold", ...settings })).toMatchObject({ ok: true });
  return {
    name,
    join: (userId, lines?, identities?) => queues.join(name, { userId, lines, identities }),
    update: (changes) => queues.update(name, changes),
    async holdOf(userId) {
      await expect.poll(() => queues.entry(name, userId)).toMatchObject({ state: "granted" });
      expect(await queues.audit(name)).toEqual({ ok: true, problems: [] });
      return world.gateway.reservations.get((await queues.entry(name, userId)).reservationId);
    },
  };
}

test("a raffle gives each entry the first of its sizes that is left, and keeps a returned one for the next", async () => {
  const sizes = await together(3, () => create({ stock: 1 }));
  const [small, medium, large] = sizes;
  const raffle = await queueOver(sizes, { drawAt: LATER });
  const lines = [{ anyOf: [small, medium], quantity: 1 }];
  for (const userId of ["ana", "bo"]) await raffle.join(userId, lines);
  expect(await reserve("cy", lines)).toMatchObject({ code: "not_your_turn" });
  await raffle.update({ drawAt: "2020-01-01T00:00:00Z" });
  const holds = [await raffle.holdOf("ana"), await raffle.holdOf("bo")];
  expect(holds.map((hold) => hold.lines[0].sku).sort()).toEqual([small, medium].sort());

  await raffle.update({ maxActive: 0 });
  expect(await raffle.join("di", lines)).toMatchObject({ entry: { reason: "too_few_units" } });
  await world.gateway.release(holds.find((hold) => hold.lines[0].sku === medium).id);
  expect(await reserve("cy", one(medium))).toMatchObject({ code: "not_your_turn" });
  expect(await reserve("cy", one(large))).toMatchObject({ ok: true });
  await world.gateway.items.cancel(small);
  await raffle.update({ maxActive: null });
  expect(await raffle.holdOf("di")).toMatchObject({ lines: one(medium) });
  await soldOf(...sizes);
});

test("a list keeps what its entries need of a pool of a pool, by quantity", async () => {
  const parts = await create({ stock: 7 });
  const pad = await create({ unlimited: true, pools: [{ sku: parts, quantity: 3 }] });
  const bundle = await create({ unlimited: true, pools: [{ sku: pad, quantity: 2 }] });
  const list = await queueOver([bundle], { maxActive: 0 });
  await list.join("ana", one(bundle));
  expect(await reserve("bo", one(parts, 2))).toMatchObject({ code: "not_your_turn" });
  expect(await reserve("bo", one(parts))).toMatchObject({ ok: true });
  await list.update({ maxActive: 1 });
  await list.holdOf("ana");
  expect(await world.gateway.items.get(parts)).toMatchObject({ held: 7 });
});

test("a room opens no more turns than a pool has whole tickets for", async () => {
  const pool = await create({ stock: 9 });
  const room = await queueOver([await create({ unlimited: true, pools: [{ sku: pool, quantity: 4 }] })], {
    grants: "turn",
    maxActive: 0,
  });
  await together(3, (userId) => room.join(userId));
  await room.update({ maxActive: null });
  const counts = async () => (await world.gateway.queues.get(room.name)).counts;
  await expect.poll(counts).toMatchObject({ granted: 2, waiting: 1 });
  expect(await reserve("bo", one(pool))).toMatchObject({ code: "not_your_turn" });
});

test("a family ticket waits for seats together in its pool, and names them there", async () => {
  const night = await create({ units: hall(1, 5), poolOnly: true });
  const adult = await create({ unlimited: true, pools: [night] });
  const family = await create({ unlimited: true, pools: [{ sku: night, quantity: 3 }] });
  await expect(queueOver([night])).rejects.toThrow(/poolOnly/);
  const middle = await sell("mo", [{ sku: adult, units: ["A-3"] }]);
  const list = await queueOver([family, night], { maxActive: 0 });
  expect(await list.join("ana", one(night))).toMatchObject({ code: "pool_only" });
  const named = (...units) => list.join("ana", [{ sku: family, units }]);
  expect(await named("A-1", "A-2", "Z-9")).toMatchObject({ code: "unknown_unit", units: ["Z-9"] });
  await expect(named("A-1", "A-2")).rejects.toThrow(/3 of units/);
  await list.join("ana", one(family));

  expect(await reserve("bo", [{ sku: adult, units: ["A-5"] }])).toMatchObject({ ok: true });
  await world.gateway.refund(middle.id, { ...newKey(), all: true });
  expect(await reserve("cy", one(adult))).toMatchObject({ code: "not_your_turn" });
  expect(await named("A-2", "A-3", "A-4")).toMatchObject({ ok: true });
  await list.update({ maxActive: 1 });
  expect(await list.holdOf("ana")).toMatchObject({ lines: [{ quantity: 1, units: ["A-2", "A-3", "A-4"] }] });
  await soldOf(night);
});

test.each(["hold", "turn"])("ten accounts with one card get one place, where it grants a %s", async (grants) => {
  const shoe = await create({ unlimited: true, poolOnly: true, limits: [{ by: "card", max: 1 }] });
  const sizes = await together(2, () => create({ stock: 5, pools: [shoe] }));
  const { name } = await queueOver(sizes, { grants, drawAt: LATER });
  const gateways = [world.gateway, await world.open()];
  const lines = grants === "hold" ? [{ anyOf: sizes, quantity: 1 }] : null;
  const join = (userId, card) => gateways[userId % 2].queues.join(name, { userId, lines, identities: { card } });

  const results = await together(10, (userId) => join(userId, "fp_1"));
  expect(results.filter(({ code, by }) => code === "limit_reached" && by === "card")).toHaveLength(9);
  const winner = results.findIndex(({ ok }) => ok);
  expect(await join(winner, "fp_1")).toMatchObject({ replayed: true });
  expect(await join(10, "fp_2")).toMatchObject({ ok: true });
  expect(await join(10, "fp_1")).toMatchObject({ code: "limit_reached" });
  await world.gateway.queues.leave(name, winner);
  expect(await join(10, "fp_1")).toMatchObject({ ok: true, replayed: false });
  expect(await join(11, "fp_2")).toMatchObject({ ok: true });
});

test("an entry's identities count for its hold, and are erased with its user", async () => {
  const sku = await create({ stock: 5, limits: [{ by: "card", max: 1 }] });
  const [list, userId, identities] = [await queueOver([sku]), randomUUID(), { card: "fp_1" }];
  await list.join(userId, one(sku), identities);
  const { id } = await list.holdOf(userId);
  expect(await list.join(userId, one(sku), identities)).toMatchObject({ replayed: true });
  expect(await world.gateway.confirm(id, { paymentId: randomUUID() })).toMatchObject({ ok: true });
  expect(await list.join("bo", one(sku), identities)).toMatchObject({ code: "limit_reached", by: "card" });
  await soldOf(sku);

  const kept = () =>
    world.sql(
      `select identity from sg_entry_identities where queue = ?
        union all select identities from sg_entries where queue = ? and identities is not null`,
      [list.name, list.name],
    );
  expect(await kept()).toHaveLength(2);
  expect(await world.gateway.users.erase(userId)).toMatchObject({ ok: true, entries: 1 });
  expect(await kept()).toEqual([]);
});

test("what an exchange gives up goes to a waiting list, and only an override takes it", async () => {
  const { gateway } = world;
  const [wanted, other] = [await create({ stock: 5 }), await create({ stock: 9 })];
  const [sale, second] = [await sell("mo", one(wanted, 5)), await sell("ny", one(other))];
  const list = await queueOver([wanted], { maxActive: 0 });
  await list.join("ana", one(wanted));
  expect(await gateway.exchange(sale.id, { ...newKey(), lines: one(other, 5) })).toMatchObject({ ok: true });

  for (const call of [
    (more) => reserve("bo", one(wanted), more),
    (more) => gateway.exchange(second.id, { ...newKey(), lines: one(wanted), ...more }),
    (more) => gateway.items.allocate(wanted, { sku: randomUUID(), quantity: 1, ...more }),
    (more) => gateway.items.move({ ...newKey(), from: wanted, to: other, quantity: 1, ...more }),
  ]) {
    expect(await call({})).toMatchObject({ code: "not_your_turn", queue: list.name });
    expect(await call({ override: ["queue"], actor: "door", reason: "guest" })).toMatchObject({ ok: true });
  }
  await list.update({ maxActive: 1 });
  expect(await list.holdOf("ana")).toMatchObject({ lines: one(wanted) });
  await soldOf(wanted, other);
});

test("entries are listed by place, and by user while a draw is secret", async () => {
  const { queues } = world.gateway;
  const room = await queueOver([await create({ stock: 1 })], { grants: "turn", maxActive: 0, drawAt: LATER });
  const users = [..."abcdefgh"].map((letter) => `${letter}_ü'`);
  for (const userId of users) await room.join(userId);
  async function listed(state?) {
    const all = [];
    for (let page = { next: undefined }; page.next !== null; all.push(...page.entries))
      page = await queues.entries(room.name, { state, after: page.next, limit: 3 });
    return all;
  }
  expect(await listed()).toMatchObject(users.map((userId) => ({ userId, position: null })));

  await room.update({ drawAt: "2020-01-01T00:00:00Z" });
  await expect.poll(async () => (await queues.get(room.name)).draw.seed).not.toBeNull();
  await queues.leave(room.name, users[0]);
  expect((await listed("waiting")).map(({ position }) => position)).toEqual([1, 2, 3, 4, 5, 6, 7]);
  expect(await listed("left")).toMatchObject([{ userId: users[0] }]);
  expect((await listed()).map(({ userId }) => userId).sort()).toEqual(users);
  expect(await queues.entries("nowhere")).toBeNull();
});

test("the card with which a user has joined a room counts for what they buy in their turn", async () => {
  const sku = await create({ stock: 5, limits: [{ by: "card", max: 1 }] });
  const room = await queueOver([sku], { grants: "turn" });
  async function letIn(userId) {
    await room.join(userId, undefined, { card: "fp_room" });
    await expect.poll(async () => (await world.gateway.queues.entry(room.name, userId)).state).toBe("granted");
  }
  await letIn("ann");
  await sell("ann", one(sku));
  await letIn("ann-2");
  expect(await reserve("ann-2", one(sku))).toMatchObject({ code: "limit_reached", by: "card" });

  const { id } = (await reserve("ann-2", one(await create({ stock: 1 })))).reservation;
  const amended = await world.gateway.amend(id, { ...newKey(), lines: one(sku) });
  expect(amended).toMatchObject({ code: "limit_reached", by: "card" });
  expect(await soldOf(sku)).toEqual([1]);
});

test("a sale under a queue is exchanged by a gateway that remembers it under its erased user's id", async () => {
  const sku = await create({ stock: 5 });
  const { reservation } = await reserve("erased", one(sku));
  await queueOver([sku], { grants: "turn" });
  const other = await world.open();
  await other.confirm(reservation.id);
  expect(await other.users.erase("erased")).toMatchObject({ ok: true });
  const result = await world.gateway.exchange(reservation.id, { ...newKey(), lines: one(sku, 2) });
  expect(result).toMatchObject({ ok: true, reservation: { lines: one(sku, 2) } });
});
