import { expect, test } from "vitest";
import { createClient } from "../../../src/client/index.js";
import { subjectOf } from "../../../src/features/feed/batches.js";
import { periodStarts } from "../../../src/features/support/periods.js";
import { boxOfficeOf, hall, newKey } from "../../support/box-office.js";
import { serveGateway } from "../../support/service.js";
import { together, useWorld } from "../../support/world.js";

const world = useWorld();
const { create, sell, soldOf } = boxOfficeOf(world);
const EVER = { from: "2000-01-01T00:00:00Z", to: "2999-01-01T00:00:00Z" };
const line = (sku, quantity = 1) => ({ sku, quantity });

/** Held, sold, refunded and expired, for each sku. Sold less refunded must be what the item has sold. */
async function figuresOf(...skus) {
  const { rows } = await world.gateway.sales.summary({ ...EVER, skus });
  const own = skus.map((sku) => rows.find((row) => row.sku === sku));
  expect(rows).toHaveLength(skus.length);
  expect(own.map(({ sold, refunded }) => sold - refunded)).toEqual(await soldOf(...skus));
  return own.map(({ held, sold, refunded, expired }) => [held, sold, refunded, expired]);
}

test("an amendment and an exchange count their difference, in pools too, and a transfer is no sale", async () => {
  const { gateway } = world;
  const seats = await create({ stock: 20 });
  const [adult, child] = await together(2, () => create({ unlimited: true, pools: [seats] }));
  const id = await world.hold(adult, "ann", { quantity: 2 });
  await gateway.amend(id, { ...newKey(), lines: [line(adult, 4)] });
  await gateway.amend(id, { ...newKey(), lines: [line(adult, 3)] });
  await gateway.confirm(id);
  await gateway.exchange(id, { ...newKey(), lines: [line(adult, 2), line(child)] });
  const { received } = await gateway.transfer(id, { ...newKey(), toUserId: "bob", lines: [line(adult)] });
  await gateway.refund(received.id, { ...newKey(), all: true });
  expect(await figuresOf(adult, child, seats)).toEqual([
    [4, 3, 2, 0],
    [0, 1, 0, 0],
    [4, 3, 1, 0],
  ]);
});

test("a late payment is a sale only if it gets its units, and a revived hold is held again", async () => {
  const { gateway } = world;
  const sku = await create({ stock: 3 });
  const ids = await together(3, (user) => world.hold(sku, user));
  for (const id of ids) await world.lapse(id);
  await world.expire(ids[0]);
  await expect.poll(async () => (await gateway.items.get(sku)).held).toBe(0);
  await sell("rival", [line(sku)]);
  expect(await gateway.extend(ids[0], { holdMs: 60_000, revive: true })).toMatchObject({ ok: true });
  expect(await gateway.confirm(ids[1])).toMatchObject({ ok: true });
  expect(await gateway.confirm(ids[2])).toMatchObject({ code: "refund_due" });
  expect(await gateway.reservations.settle(ids[2])).toMatchObject({ ok: true });
  expect(await figuresOf(sku)).toEqual([[4, 2, 0, 3]]);
});

test("a cancelled night refunds its share of a season, which is owed on the first payment", async () => {
  const { gateway } = world;
  const [fri, sat] = await together(2, () => create({ units: hall(1, 4) }));
  const season = await create({ unlimited: true, pools: [fri, sat] });
  const { id, paymentId } = await sell("ann", [line(season, 3)]);
  const { lines } = await gateway.reservations.get(id);
  const given = [{ sku: season, units: lines[0].units.slice(0, 1) }];
  const first = (await gateway.transfer(id, { ...newKey(), toUserId: "bob", lines: given })).received;
  const second = (await gateway.transfer(first.id, { ...newKey(), toUserId: "cy" })).received;
  await gateway.items.cancel(sat);
  expect(await figuresOf(season, fri, sat)).toEqual([
    [0, 3, 0, 0],
    [0, 3, 0, 0],
    [0, 3, 3, 0],
  ]);

  const { request } = await serveGateway(gateway);
  const { payments } = (await request("GET", "/v1/payments/to-pay-back")).body;
  expect(payments).toMatchObject([{ paymentId, cause: "cancelled", reservation: { id } }]);
  const owed = [{ sku: season, quantity: 3, cancelled: sat, share: true }];
  expect(payments[0].lines).toEqual(owed);
  const refusal = { code: "invalid_state", message: expect.stringContaining(id) };
  expect(await gateway.reservations.settle(second.id)).toMatchObject(refusal);
  expect(await gateway.reservations.settle(id)).toMatchObject({ ok: true, replayed: false });
  const { data } = (await gateway.reservations.history(id)).at(-1);
  expect([data.lines, data.pools]).toEqual([owed, undefined]);
  expect((await gateway.reservations.toPayBack()).payments).toEqual([]);
});

test("the feed gives one item's events, as a line or a pool, in pages", async () => {
  const { events } = world.gateway;
  const [pool, other] = await together(2, () => create({ stock: 5 }));
  const tier = await create({ unlimited: true, pools: [pool] });
  const [{ id }] = await Promise.all([sell("a", [line(tier)]), sell("b", [line(other)])]);
  await world.gateway.exchange(id, { ...newKey(), lines: [line(other)] });
  const page = await events.list({ sku: pool, limit: 2 });
  const rest = await events.list({ sku: pool, after: page.next });
  expect([page, rest].map((each) => each.events.map(({ type }) => type))).toEqual([
    ["item.created", "reservation.confirmed"],
    ["reservation.exchanged"],
  ]);
  expect((await events.list({ sku: other, types: ["reservation.confirmed"] })).events).toHaveLength(1);
});

test("an item's events are found though an earlier release indexed them, with no items", async () => {
  const sku = await create({ stock: 5 });
  await sell("a", [line(sku)]);
  await world.gateway.events.list({ sku });
  await world.sql("delete from sg_event_subjects where subject = ?", [subjectOf.item(sku)]);
  await world.sql("delete from sg_feed_marks where name = 'withoutItems'");
  expect(await figuresOf(sku)).toEqual([[0, 1, 0, 0]]);
  await sell("b", [line(sku, 2)]);
  expect(await figuresOf(sku)).toEqual([[0, 3, 0, 0]]);
  expect((await world.gateway.events.list({ sku })).events).toHaveLength(3);
});

test.each([
  ["day", "Europe/London", "2030-03-31T22:59Z", "2030-03-31T00:00Z"],
  ["day", "Europe/London", "2030-03-31T23:00Z", "2030-03-31T23:00Z"],
  ["day", "Europe/London", "2030-10-27T23:59Z", "2030-10-26T23:00Z"],
  ["day", "America/Sao_Paulo", "2018-11-04T12:00Z", "2018-11-04T03:00Z"],
  ["day", "Asia/Kolkata", "2030-01-01T18:29Z", "2029-12-31T18:30Z"],
  ["hour", "Asia/Kathmandu", "2030-01-01T10:14Z", "2030-01-01T09:15Z"],
  ["hour", "Europe/London", "2030-10-27T00:59Z", "2030-10-27T00:00Z"],
  ["hour", "Europe/London", "2030-10-27T01:59Z", "2030-10-27T01:00Z"],
  ["hour", "Australia/Lord_Howe", "2024-04-06T15:29Z", "2024-04-06T15:00Z"],
])("the %s in %s that has %s began at %s", (per, zone, at, start) => {
  const startOf = periodStarts(per, zone);
  for (const minutesBefore of [1500, 61, 1]) startOf(Date.parse(at) - minutesBefore * 60_000);
  expect(new Date(startOf(Date.parse(at)))).toEqual(new Date(start));
});

test("days are those of the zone, by route and client alike, until they have been pruned", async () => {
  const sku = await create({ stock: 20 });
  const { request, address } = await serveGateway(world.gateway);
  for (const [quantity, at] of ["26 22:59", "26 23:00", "27 23:59", "28 00:00", "29 00:00"].entries()) {
    await sell("ann", [line(sku, quantity + 1)]);
    await world.sql("update sg_event_batches set at = ? order by id desc limit 1", [`2024-10-${at}`]);
  }
  const query = { from: "2024-10-26T22:59:00Z", to: "2024-10-29T00:00:00Z", per: "day", timeZone: "Europe/London" };
  const summary = await createClient({ url: address }).sales.summary(query);
  expect(summary.rows.map(({ start, sold }) => [start, sold])).toEqual([
    ["2024-10-25T23:00:00.000Z", 1],
    ["2024-10-26T23:00:00.000Z", 5],
    ["2024-10-28T00:00:00.000Z", 4],
  ]);
  expect((await request("GET", `/v1/sales/summary?${new URLSearchParams({ ...query, skus: sku })}`)).body).toEqual(
    summary,
  );

  const { sales, prune } = world.gateway;
  for (const [field, value] of Object.entries({ timeZone: "Mars/Olympus", to: query.from, per: "week" }))
    await expect(sales.summary({ ...query, [field]: value })).rejects.toMatchObject({ code: "invalid_request", field });
  await prune({ before: new Date(Date.now() + 30_000).toISOString(), allowRecent: true });
  await expect(sales.summary(query)).rejects.toThrow("must be after 2024-10-29T00:00:00.000Z");
  await sell("bob", [line(sku)]);
  expect((await sales.summary({ ...EVER, from: "2024-10-30T00:00:00Z" })).rows).toMatchObject([{ sku, sold: 1 }]);
});
