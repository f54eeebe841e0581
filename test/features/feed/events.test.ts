import { drizzle } from "drizzle-orm/mysql2";
import { expect, test } from "vitest";
import { booksFrom, readFeed } from "../../support/books-from-events.js";
import { startServe } from "../../support/processes.js";
import { order, times, together, useWorld } from "../../support/world.js";

const world = useWorld();

test("an empty feed has a cursor, and pages of any size cut through a round's events alike", async () => {
  expect(await world.gateway.events.list()).toEqual({ events: [], next: "0" });
  const sku = await world.item(50);
  await together(20, (user) => world.hold(sku, user));
  const { events, next } = await readFeed(world.gateway, null, 3);
  expect(events.map((event) => event.id)).toEqual(times(21, (index) => String(index + 1)));
  expect(events[1]).toMatchObject({ type: "reservation.held", at: expect.stringMatching(/Z$/), data: { userId: "0" } });
  for (const limit of [1, 7, 1000]) expect(await readFeed(world.gateway, "0", limit)).toEqual({ events, next });
});

test.each(["999999", "-1", "abc", 5])("%j is no cursor of this feed", async (after) => {
  await expect(world.gateway.events.list({ after })).rejects.toMatchObject({ code: "invalid_request", field: "after" });
});

test("a transaction that commits late is served after the cursor, and one that rolls back never", async () => {
  const [slow, quick] = [await world.item(5), await world.item(5)];
  const db = drizzle(world.pool);
  let { next } = await readFeed(world.gateway);
  const news = async () => {
    const page = await readFeed(world.gateway, next);
    next = page.next;
    return page.events.map((event) => event.data.userId);
  };
  await db.transaction(async (tx) => {
    await world.gateway.reserve(order(slow, "early"), { tx });
    await world.hold(quick, "later");
    expect(await news()).toEqual(["later"]);
  });
  expect(await news()).toEqual(["early"]);
  await db
    .transaction(async (tx) => {
      await world.gateway.reserve(order(slow, "undone"), { tx });
      tx.rollback();
    })
    .catch(() => {});
  expect(await news()).toEqual([]);
});

test("readers that follow while two processes write see everything once, and can keep the books", async () => {
  const venue = await world.item(5000);
  const skus = [
    await world.item(3000, { pools: [venue] }),
    await world.item(3000, { pools: [venue] }),
    await world.item(500),
  ];
  const services = await together(2, () => startServe(world.urls));
  let writing = true;
  const follow = async (gateway, limit) => {
    const events = [];
    for (let after = null, last = false; !last; ) {
      last = !writing;
      const page = await readFeed(gateway, after, limit);
      events.push(...page.events);
      after = page.next;
    }
    return events;
  };
  const readers = [follow(await world.open(), 17), follow(await world.open(), 1000)];

  await together(12, async (worker) => {
    const { request, reserve } = services[worker % 2];
    for (let turn = 0; turn < 12; turn++) {
      const sku = skus[(worker + turn) % 3];
      const { body } = await reserve(order(sku, worker * 100 + turn, { quantity: 2 }));
      const path = `/v1/reservations/${body.id}`;
      const key = { "idempotency-key": `${worker}-${turn}` };
      await request("POST", `${path}/${turn % 4 === 0 ? "release" : "extend"}`, turn % 4 ? { holdMs: 900_000 } : {});
      await request("POST", `${path}/confirm`, { paymentId: body.id });
      await request("POST", `${path}/refunds`, { lines: [{ sku, quantity: 1 }], restock: turn % 2 === 0 }, key);
      if (turn === worker) await request("POST", `/v1/items/${sku}/adjustments`, { delta: -7 }, key);
    }
  });
  writing = false;

  const [events, others] = await Promise.all(readers);
  expect(others).toEqual(events);
  expect(events.map((event) => event.id)).toEqual(times((await world.events()).length, (index) => String(index + 1)));
  expect(events.filter((event) => event.type === "reservation.refunded")).toHaveLength(144);
  for (const [sku, item] of Object.entries(booksFrom(events))) await world.expectBooks(sku, item);
});
