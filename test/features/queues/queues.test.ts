import { createHmac, hash } from "node:crypto";
import { drizzle } from "drizzle-orm/mysql2";
import { beforeAll, describe, expect, test } from "vitest";
import { findActiveQueues } from "../../../src/features/queues/find-active-queues.js";
import { serveQueues } from "../../../src/features/queues/serve-queues.js";
import { startGateway } from "../../../src/gateway/create-gateway.js";
import { createGateway } from "../../../src/index.js";
import { serveGateway } from "../../support/service.js";
import { order, silentLogger, tally, times, together, useWorld } from "../../support/world.js";

const world = useWorld();
let queueCount = 0;

beforeAll(async () => {
  const worker = await createGateway({ mysql: world.urls.mysql, logger: silentLogger });
  return () => worker.close();
});

/** A new queue, and short ways to use it. */
async function queueOver(skus, grants, settings = {}) {
  const { queues } = world.gateway;
  const name = `queue-${++queueCount}`;
  expect(await queues.create({ name, skus, grants, ...settings })).toMatchObject({ ok: true });
  const entry = (user) => queues.entry(name, user);
  return {
    name,
    entry,
    join: (userId, quantity = 1, sku = skus[0]) =>
      queues.join(name, { userId, lines: grants === "hold" ? [{ sku, quantity }] : null }),
    states: async (...users) => (await Promise.all(users.map(entry))).map(({ state }) => state),
    async granted(user) {
      await expect.poll(() => entry(user)).toMatchObject({ state: "granted" });
      return entry(user);
    },
    audit: async () => expect(await queues.audit(name)).toEqual({ ok: true, problems: [] }),
  };
}

const buy = (sku, user, more?) => world.gateway.reserve(order(sku, user, more));
const inMs = (ms) => new Date(Date.now() + ms).toISOString();

describe("a waiting room", () => {
  test("lets in as many as can buy, in order, and only them", async () => {
    const venue = await world.item(3, { shards: 2 });
    const tier = await world.item(9, { pools: [venue] });
    const room = await queueOver([venue], "turn", { maxActive: 2 });
    await together(5, room.join);
    await room.granted(1);
    expect(await room.states(0, 1, 2)).toEqual(["granted", "granted", "waiting"]);
    expect(await room.entry(4)).toMatchObject({ position: 3, ahead: 2, reason: "others_ahead" });
    for (const user of [2, "public"])
      expect(await buy(tier, user)).toMatchObject({ code: "not_your_turn", queue: room.name });

    const request = order(tier, 0, { quantity: 2 });
    const { reservation } = await world.gateway.reserve(request);
    expect(await room.entry(0)).toMatchObject({ state: "done", reservationId: reservation.id });
    expect(await world.gateway.reserve(request)).toMatchObject({ replayed: true });
    expect(await buy(tier, 0)).toMatchObject({ code: "not_your_turn" });
    const more = { idempotencyKey: "more", lines: [{ sku: tier, quantity: 3 }] };
    expect(await world.gateway.amend(reservation.id, more)).toMatchObject({ code: "not_your_turn" });
    await drizzle(world.pool).transaction((tx) => world.gateway.reserve(order(tier, 1, { confirm: true }), { tx }));
    expect(await room.entry(2)).toMatchObject({ position: 1, reason: "too_few_units" });
    await world.gateway.confirm(reservation.id);
    expect(await room.entry(2)).toMatchObject({ state: "waiting", reason: "sold_out", estimatedWaitMs: null });
    await room.audit();
  });

  test("has one live entry for a user, who goes to the back after leaving or lapsing", async () => {
    const room = await queueOver([await world.item(5)], "turn", { maxActive: 0, grantMs: 300 });
    const [{ entry }] = await together(3, room.join);
    expect(await room.join(0)).toMatchObject({ replayed: true, entry: { position: 1, token: entry.token } });
    for (const replayed of [false, true]) {
      expect(await world.gateway.queues.leave(room.name, 0)).toMatchObject({
        replayed,
        entry: { state: "left", position: null },
      });
    }
    expect(await room.join(0)).toMatchObject({ replayed: false, entry: { position: 3 } });
    await world.gateway.queues.update(room.name, { maxActive: 1 });
    await room.granted(2);
    expect(await room.states(1, 0)).toEqual(["lapsed", "waiting"]);
    await room.audit();
  });

  test("passes over those who have gone, who keep their places, and sells out without waiting for their turns", async () => {
    const sku = await world.item(10);
    const room = await queueOver([sku], "turn", { absentAfterMs: 600, maxActive: 4 });
    await together(30, room.join);
    const stayers = times(10, (index) => index * 2 + 1);
    await Promise.all(stayers.map(async (user) => (await room.granted(user)) && buy(sku, user)));
    await world.expectBooks(sku, { held: 10 });
    expect(await room.entry(2)).toMatchObject({ state: "waiting", position: 1 });
    await world.gateway.items.adjust(sku, { idempotencyKey: "one more", delta: 1 });
    await room.granted(2);
    await room.audit();
  });

  test("after a silence of everybody, as in an outage, the quickest to poll does not get ahead", async () => {
    const sku = await world.item(0);
    const room = await queueOver([sku], "turn", { absentAfterMs: 60_000 });
    for (const user of ["first", "quick"]) await room.join(user);
    await world.sql("update sg_entries set due_at = '2020-01-01' where queue = ?", [room.name]);
    await world.sql("update sg_queues set tally = json_set(tally, '$.presence.heardAt', 0) where name = ?", [
      room.name,
    ]);
    await room.entry("quick");
    await world.gateway.items.adjust(sku, { idempotencyKey: "a", delta: 1 });
    const { engine, gateway } = await startGateway({ mysql: world.urls.mysql, jobs: false });
    await serveQueues(engine, new AbortController().signal, [room.name]).finally(gateway.close);
    await room.granted("first");
    expect(await room.states("quick")).toEqual(["waiting"]);
  });

  test("is passed over by the job until somebody waits in it", async () => {
    const rooms = [await queueOver([await world.item(0)], "turn"), await queueOver([await world.item(0)], "hold")];
    const active = async () => findActiveQueues.read(await world.sql(findActiveQueues.sql));
    for (const { name } of rooms) expect(await active()).not.toContain(name);
    await rooms[0].join("ann");
    expect(await active()).toContain(rooms[0].name);
  });

  test("as a presale, guards nothing once it has ended, and lets go of its items", async () => {
    const sku = await world.item(5);
    const room = await queueOver([sku], "turn", { maxActive: 0 });
    await room.join(1);
    const again = { name: "second", skus: [sku], grants: "turn" };
    expect(await world.gateway.queues.create(again)).toMatchObject({ code: "item_in_queue", queue: room.name });
    expect(await world.gateway.queues.create({ ...again, name: room.name })).toMatchObject({ code: "queue_exists" });
    await world.gateway.queues.update(room.name, { endsAt: inMs(-1000) });
    expect([await buy(sku, "public"), await room.join(2), await room.entry(1)]).toMatchObject([
      { ok: true },
      { code: "queue_ended" },
      { state: "lapsed" },
    ]);
    await expect.poll(() => world.sql("select queues from sg_items where sku = ?", [sku])).toEqual([{ queues: "[]" }]);
    await room.audit();
  });

  test("counts positions exactly, far back too, and polls share their statements", async () => {
    const room = await queueOver([await world.item(0)], "turn");
    await together(700, room.join);
    await together(50, (index) => world.gateway.queues.leave(room.name, index * 10));
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    const entries = await together(700, (user) => gateway.queues.entry(room.name, user));
    expect(entries.map(({ position }) => position).filter(Boolean)).toEqual(times(650, (index) => index + 1));
    expect(proxy.count(/from [^;]*`sg_/)).toBeLessThan(700 / 50);
  });
});

describe("a waiting list", () => {
  /** Two units, one held and one sold, of a tier whose pool has a third that another tier has taken. */
  async function soldOut() {
    const venue = await world.item(3);
    const [sku, other] = [await world.item(2, { pools: [venue] }), await world.item(5, { pools: [venue] })];
    const [held, sold] = [await world.hold(sku, "a"), await world.hold(sku, "b", { confirm: true })];
    return { venue, sku, other, held, sold, otherHold: await world.hold(other, "c") };
  }

  const adjust = (sku, delta) => world.gateway.items.adjust(sku, { idempotencyKey: "a", delta });
  test.each(
    Object.entries({
      release: ({ held }) => world.gateway.release(held),
      expiry: ({ held }) => world.expire(held),
      refund: ({ sold }) => world.gateway.refund(sold, { idempotencyKey: "r", all: true }),
      async amend({ held }) {
        await world.gateway.amend(held, { idempotencyKey: "a", lines: [{ sku: await world.item(1), quantity: 1 }] });
      },
      "added stock": async ({ sku, venue }) => (await adjust(sku, 1)) && adjust(venue, 1),
      "room in a pool": async ({ sku, otherHold }) => (await adjust(sku, 1)) && world.gateway.release(otherHold),
    }),
  )("keeps a unit that comes back by %s from the public, and from a late payment", async (way, free) => {
    const sale = await soldOut();
    const list = await queueOver([sale.sku], "hold", { maxActive: 0 });
    expect(await list.join("fan")).toMatchObject({ entry: { reason: "too_few_units" } });
    await free(sale);
    expect(tally([await buy(sale.sku, "public"), await buy(sale.other, "public")])).toEqual({ not_your_turn: 2 });
    if (way === "expiry") expect(await world.gateway.confirm(sale.held)).toMatchObject({ code: "refund_due" });
    await world.gateway.queues.update(list.name, { maxActive: null });
    const { reservationId, grantedUntil } = await list.granted("fan");
    expect(await world.gateway.reservations.get(reservationId)).toMatchObject({
      userId: "fan",
      status: "held",
      expiresAt: grantedUntil,
    });
    await list.audit();
  });

  test.each([
    [false, ["waiting", "granted"], "won"],
    [true, ["waiting", "waiting"], "not_your_turn"],
  ])("with strict: %s, a large entry and a small one behind it are %j", async (strict, states, forPublic) => {
    const sku = await world.item(0);
    const list = await queueOver([sku], "hold", { strict });
    await list.join("large", 3);
    await list.join("small", 1);
    await adjust(sku, 2);
    if (!strict) await list.granted("small");
    expect([await list.states("large", "small"), tally([await buy(sku, "public")])]).toEqual([
      states,
      { [forPublic]: 1 },
    ]);
    await world.gateway.items.adjust(sku, { idempotencyKey: "b", delta: 3 });
    await list.granted("large");
  });

  test("follows each grant's hold, never revives a used one, and lapses a user who is at their limit", async () => {
    const sku = await world.item(2, { perUserLimit: 2 });
    await world.hold(sku, "full");
    const lastUnit = await world.hold(sku, "first");
    const list = await queueOver([sku], "hold");
    expect(await list.join("greedy", 3)).toMatchObject({ code: "limit_reached" });
    for (const user of ["full", "leaves", "lapses", "pays", "last"]) await list.join(user);
    await world.gateway.items.update(sku, { perUserLimit: 1 });
    await world.gateway.release(lastUnit);
    await list.granted("leaves");
    await world.gateway.queues.leave(list.name, "leaves");
    await world.lapse((await list.granted("lapses")).reservationId);
    const { reservationId } = await list.granted("pays");
    await world.gateway.confirm(reservationId);
    await world.gateway.refund(reservationId, { idempotencyKey: "r", all: true });
    await list.granted("last");
    expect(await list.states("full", "leaves", "lapses", "pays")).toEqual(["lapsed", "left", "lapsed", "done"]);
    await list.audit();
  });

  test("waits for seats together, and leaves scattered ones to the public", async () => {
    const units = times(4, (place) => ({ id: `${place}`, row: "A", place }));
    const sku = await world.item(undefined, { units });
    const middle = await world.hold(sku, 1, { lines: [{ sku, units: ["1", "2"] }] });
    const list = await queueOver([sku], "hold");
    await list.join("pair", 2);
    expect(await buy(sku, "public")).toMatchObject({ reservation: { lines: [{ units: ["0"] }] } });
    await world.gateway.release(middle);
    const { lines } = await world.gateway.reservations.get((await list.granted("pair")).reservationId);
    expect(lines[0].units).toEqual(["1", "2"]);
    await world.expectBooks(sku, { held: 3 });
  });
});

describe("items that share a pool with a queue's", () => {
  test.each(["turn", "hold"])("sell until only what its entries need is left, with grants of a %s", async (grants) => {
    const venue = await world.item(5);
    const [vip, other] = [await world.item(2, { pools: [venue] }), await world.item(9, { pools: [venue] })];
    const queue = await queueOver([vip], grants, { drawAt: inMs(600_000) });
    await together(4, (user) => queue.join(user));
    expect(tally(await together(5, (user) => buy(other, `public-${user}`)))).toEqual({ won: 3, not_your_turn: 2 });
  });

  test("do not have their own list served before a list on the pool itself", async () => {
    const venue = await world.item(1);
    const [first, second] = [
      await queueOver([venue], "hold", { drawAt: inMs(600_000) }),
      await queueOver([await world.item(1, { pools: [venue] })], "hold"),
    ];
    await second.join("behind");
    await first.join("ahead");
    await world.gateway.queues.update(first.name, { drawAt: inMs(-1000) });
    await first.granted("ahead");
    expect(await second.states("behind")).toEqual(["waiting"]);
  });
});

test("a grant follows its hold's deadline, and ends when the hold is amended to other items", async () => {
  const [sku, other] = await together(2, () => world.item(1));
  const list = await queueOver([sku], "hold", { maxActive: 1 });
  for (const user of [1, 2]) await list.join(user);
  const { reservationId } = await list.granted(1);
  const { reservation } = await world.gateway.extend(reservationId, { holdMs: 7_200_000 });
  expect(await list.entry(1)).toMatchObject({ grantedUntil: reservation.expiresAt });
  await world.gateway.amend(reservationId, { idempotencyKey: "a", lines: [{ sku: other, quantity: 1 }] });
  await list.granted(2);
  await list.audit();
});

test("an entry for seats that cannot be had keeps no other item from the public, and must name real ones", async () => {
  const [seats, parking] = [
    await world.item(undefined, { units: [1, 3].map((place) => ({ id: `${place}`, place })) }),
    await world.item(50),
  ];
  const { name } = await queueOver([seats, parking], "hold");
  const join = (...lines) => world.gateway.queues.join(name, { userId: 1, lines });
  expect(await join({ sku: seats, units: ["2"] })).toMatchObject({ code: "unknown_unit", units: ["2"] });
  await join({ sku: seats, quantity: 2 }, { sku: parking, quantity: 1 });
  expect(await buy(parking, "public")).toMatchObject({ ok: true });
});

test("a raffle's order follows from a seed that was promised, and latecomers go behind", async () => {
  const sku = await world.item(5);
  const raffle = await queueOver([sku], "hold", { drawAt: inMs(600_000) });
  expect(await buy(sku, "public")).toMatchObject({ code: "not_your_turn" });
  await together(300, (user) => raffle.join(user));
  const { draw: promised } = await world.gateway.queues.get(raffle.name);
  expect([promised.seed, await raffle.entry(0)]).toMatchObject([null, { position: null, reason: "draw" }]);
  await world.gateway.queues.update(raffle.name, { drawAt: inMs(-1000) });
  await raffle.join("late");
  await expect
    .poll(() => world.gateway.queues.get(raffle.name))
    .toMatchObject({ counts: { granted: 5, waiting: 296 } });
  const { seed } = (await world.gateway.queues.get(raffle.name)).draw;
  expect(hash("sha256", seed)).toBe(promised.hash);
  const lotOf = (user) => createHmac("sha256", seed).update(`${user}`).digest("hex");
  const inOrder = times(300, Number).sort((a, b) => (lotOf(a) < lotOf(b) ? -1 : 1));
  const entries = await Promise.all([...inOrder, "late"].map(raffle.entry));
  expect(entries.map(({ position }) => position)).toEqual([
    ...times(5, () => null),
    ...times(296, (index) => index + 1),
  ]);
  await expect(world.gateway.queues.update(raffle.name, { drawAt: inMs(9000) })).rejects.toMatchObject({
    field: "drawAt",
  });
  await raffle.audit();
});

test("the audit finds a count that is wrong", async () => {
  const room = await queueOver([await world.item(0)], "turn");
  await room.join(1);
  await world.sql("delete from sg_entries where queue = ?", [room.name]);
  expect(await world.gateway.queues.audit(room.name)).toMatchObject({
    ok: false,
    problems: [{ check: "counts" }, { check: "counts" }],
  });
});

test("over HTTP a user joins, is read by id or token, and leaves", async () => {
  const { request } = await serveGateway(world.gateway);
  const [name, userId] = ["a/b ☃", "<b>?</b>"];
  const path = `/v1/queues/${encodeURIComponent(name)}`;
  expect(await request("POST", "/v1/queues", { name, skus: [await world.item(0)], grants: "turn" })).toMatchObject({
    status: 201,
    body: { name },
  });
  const { body: entry } = await request("POST", `${path}/entries`, { userId });
  const entryPath = `${path}/entries/${encodeURIComponent(userId)}`;
  expect((await request("GET", entryPath)).body).toEqual(entry);
  const shown = await world.gateway.queues.entryByToken(entry.token);
  expect([
    shown.position,
    JSON.stringify(shown).includes(userId),
    await world.gateway.queues.entryByToken("none"),
  ]).toEqual([1, false, null]);
  expect(await request("DELETE", entryPath)).toMatchObject({ body: { state: "left" } });
  expect(await request("POST", `${path}/entries`, { userId, lines: [{ sku: "a", quantity: 1 }] })).toMatchObject({
    status: 400,
  });
  expect(await request("POST", "/v1/queues/none/entries", { userId })).toMatchObject({
    status: 404,
    code: "unknown_queue",
  });
  expect((await request("GET", "/v1/queues?limit=1")).body).toMatchObject({ queues: [{ name, counts: { left: 1 } }] });
});
