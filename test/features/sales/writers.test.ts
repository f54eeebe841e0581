import { sql } from "drizzle-orm";
import { decimal, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { beforeAll, expect, test } from "vitest";
import { startRush, untilOwned } from "../../support/fleet.js";
import { signal } from "../../support/proxy.js";
import { order, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const orders = mysqlTable("orders", {
  id: varchar("id", { length: 36 }).primaryKey(),
  sku: varchar("sku", { length: 20 }),
  price: decimal("price", { precision: 30, scale: 2 }),
});

beforeAll(() => world.sql("create table orders (id varchar(36) primary key, sku varchar(20), price decimal(30, 2))"));

const saveOrders = (tx, changes) =>
  tx.insert(orders).values(changes.map(({ reservation: { id, lines }, data }) => ({ id, sku: lines[0].sku, ...data })));

const open = (writer = saveOrders, more = {}) => world.open({ writers: { saveOrders: writer }, ...more });
const buy = (gateway, request, data = { price: "1.50" }) => gateway.reserve(request, { write: "saveOrders", data });

async function expectOneRowEach(sku, results) {
  const rows = await world.sql("select id from orders where sku = ?", [sku]);
  expect(rows.map(({ id }) => id).sort()).toEqual(results.map(({ reservation }) => reservation.id).sort());
  await world.expectBooks(sku, { held: results.length });
}

test("a writer runs once for a round's winners, and not for a refusal or a replay", async () => {
  const sku = await world.item(30);
  const runs = [];
  const gateway = await open((tx, changes) => runs.push(changes.length) && saveOrders(tx, changes));
  const requests = Array.from({ length: 40 }, (_, user) => order(sku, user));
  const results = await Promise.all([...requests, requests[0]].map((request) => buy(gateway, request)));
  expect(tally(results)).toEqual({ won: 31, sold_out: 10 });
  expect(await buy(gateway, requests[1])).toMatchObject({ replayed: true });
  expect(runs).toEqual([30]);
  await expectOneRowEach(sku, results.slice(0, 30));
});

test("every write to a reservation takes a writer, which sees the reservation as that call left it", async () => {
  const sku = await world.item(9);
  const seen = [];
  const gateway = await world.open({
    writers: { note: (_tx, [{ reservation, data }]) => seen.push([data, reservation.status]) },
  });
  const as = (data) => ({ write: "note", data });
  const id = await world.hold(sku, 1);
  await gateway.extend(id, { holdMs: 900_000 }, as("extend"));
  await gateway.amend(id, { idempotencyKey: "a", lines: [{ sku, quantity: 2 }] }, as("amend"));
  await gateway.confirm(id, null, as("confirm"));
  await gateway.refund(id, { idempotencyKey: "r", all: true }, as("refund"));
  await gateway.release(await world.hold(sku, 2), { write: "note" });
  expect(seen).toEqual([
    ["extend", "held"],
    ["amend", "held"],
    ["confirm", "confirmed"],
    ["refund", "refunded"],
    [null, "released"],
  ]);
});

const own = new Error("the shop's own");
test.each([
  ["throws", () => Promise.reject(own), own],
  ["breaks a rule of its table", (tx) => tx.insert(orders).values({ id: null }), { cause: { errno: 1048 } }],
  ["never returns", () => new Promise(() => {}), { code: "timeout" }],
  ["hangs in MySQL", (tx) => tx.execute(sql`do sleep(20)`), { code: "timeout" }],
  ["commits", (tx) => tx.execute(sql`commit`), { cause: { field: "tx" } }],
  ["commits in a second statement", (tx) => tx.execute(sql`do ';'; commit`), { cause: { field: "tx" } }],
])("a writer that %s for one call fails only that call, which moves no stock", async (_, misbehave, error) => {
  const sku = await world.item(100);
  const gateway = await open(async (tx, changes) => {
    await saveOrders(tx, changes);
    if (changes.some(({ data }) => data.price === "13")) await misbehave(tx);
  });
  const calls = Array.from({ length: 12 }, (_, user) => buy(gateway, order(sku, user), { price: `${user + 8}` }));
  const [faulty] = calls.splice(5, 1);
  await expect(faulty).rejects.toMatchObject(error);
  await expectOneRowEach(sku, await Promise.all(calls));
});

test("a writer that MySQL rolls back to end a deadlock runs again", async () => {
  const sku = await world.item(5);
  await world.sql("insert into orders (id) values ('a'), ('b')");
  const [hasA, other] = [signal(), await world.pool.getConnection()];
  await other.query("begin");
  // The larger transaction survives.
  await other.query("insert into orders (id) values ?", [Array.from({ length: 50 }, (_, index) => [`heavy-${index}`])]);
  await other.query("update orders set price = 1 where id = 'b'");
  let runs = 0;
  const gateway = await open(async (tx, changes) => {
    runs += 1;
    await tx.execute(sql`update orders set price = 2 where id = 'a'`);
    hasA.fire();
    await tx.execute(sql`update orders set price = 2 where id = 'b'`);
    await saveOrders(tx, changes);
  });
  const buying = buy(gateway, order(sku, 1));
  await hasA.fired;
  await other.query("update orders set price = 1 where id = 'a'");
  await other.query("rollback").finally(() => other.release());
  await expectOneRowEach(sku, [await buying]);
  expect(runs).toBe(2);
});

test("its tx reads as the one of withLock does, and Stockgate's own statements keep their settings", async () => {
  const read = async (tx) =>
    (
      await tx.execute(
        sql`select @@time_zone as zone, @@sql_mode like '%ONLY_FULL_GROUP_BY%' as mode, 12345678901234567890.10 as price`,
      )
    )[0];
  let inWriter = null;
  const { proxy, gateway } = await world.openBehindProxy("mysql", {
    writers: { saveOrders: async (tx) => (inWriter = await read(tx)) },
  });
  await buy(gateway, order(await world.item(5), 1));
  expect(inWriter).toEqual(await gateway.withLock("key", read));
  expect(proxy.count(/set time_zone = '\+00:00', sql_mode = '[A-Z_,]+';\ncommit/)).toBe(1);
});

test.each([
  ["has", true],
  ["lacks", false],
])("rows and reservations match when the owner %s the writer", async (_, ownerHasIt) => {
  const sku = await world.item(1_000_000);
  const gateways = await together(2, () => (ownerHasIt ? open() : world.open()));
  const shop = await open();
  const rush = startRush(gateways, sku);
  await untilOwned(gateways, sku);
  const hasHeardOfOwner = async () => (await shop.reserve(order(sku, "plain"))) && shop.stats().forwardedCalls > 0;
  await expect.poll(hasHeardOfOwner).toBe(true);
  const results = await together(40, (user) => buy(shop, order(sku, user)));
  await rush.stop();
  const rows = await world.sql("select id from orders where sku = ?", [sku]);
  expect(rows.map(({ id }) => id).sort()).toEqual(results.map(({ reservation }) => reservation.id).sort());
});

test.each([
  [{ write: "other" }, "write"],
  [{ write: "toString" }, "write"],
  [{ data: 1 }, "data"],
  [{ write: "saveOrders", data: { at: new Date() } }, "data"],
  [{ write: "saveOrders", data: "x".repeat(70_000) }, "data"],
])("bad options are refused, case %#", async (options, field) => {
  const call = (await open()).reserve(order("any", 1), options);
  await expect(call).rejects.toMatchObject({ code: "invalid_request", field });
});

test("one reservation's changes reach different writers in the order of the calls", async () => {
  const sku = await world.item(9);
  const seen = [];
  const note = (name) => (_tx, changes) => seen.push(...changes.map(({ data }) => `${name} ${data}`));
  const gateway = await world.open({ writers: { paid: note("paid"), held: note("held") } });
  const [b, c] = [await world.hold(sku, 1), await world.hold(sku, 2)];
  await Promise.all([
    gateway.confirm(b, null, { write: "paid", data: "b" }),
    gateway.extend(c, { holdMs: 900_000 }, { write: "held", data: "c" }),
    gateway.confirm(c, null, { write: "paid", data: "c" }),
  ]);
  expect(seen).toEqual(["paid b", "held c", "paid c"]);
});

test("while writers hang on one item, another item's buyers are served", async () => {
  const [stuck, other] = await together(2, () => world.item(100));
  const end = signal();
  const gateway = await open(() => end.fired);
  const hanging = Promise.allSettled(Array.from({ length: 8 }, (_, user) => buy(gateway, order(stuck, user))));
  expect(tally(await together(56, (user) => gateway.reserve(order(other, user, { waitMs: 3000 }))))).toEqual({
    won: 56,
  });
  end.fire();
  await hanging;
});
