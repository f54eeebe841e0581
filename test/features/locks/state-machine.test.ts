import { int, mysqlEnum, mysqlTable } from "drizzle-orm/mysql-core";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { defineStateMachine } from "../../../src/index.js";
import { tally, together } from "../../support/world.js";
import { bump, failureOf, useLockWorld } from "./support.js";

const world = useLockWorld();
const orders = mysqlTable("orders", {
  id: int("id").primaryKey(),
  status: mysqlEnum("order_status", ["created", "part_paid", "paid", "cancelled"]).notNull(),
  total: int("total").notNull(),
});
const define = (transitions, column = orders.status) => defineStateMachine({ table: orders, column, transitions });
const machine = define([
  { from: "created", event: "pay", to: "paid", guard: (row, sum) => sum >= row.total, effect: (tx) => bump(tx) },
  { from: "created", event: "pay", to: "part_paid", guard: async (_row, sum) => sum > 0 },
  { from: ["created", "part_paid"], event: "cancel", to: "cancelled", effect: (tx) => bump(tx) },
]);
const statusNow = async () => (await world.sql("select order_status from orders"))[0].order_status;

beforeAll(() => world.sql("create table orders (id int primary key, order_status varchar(20), total int)"));
beforeEach(async () => void (await world.sql("replace into orders values (1, 'created', 50)")));

test("of 30 racing events one applies, with one effect", async () => {
  const gateways = await together(3, () => world.open());
  const unlock = await world.holdOpen("select 1 from orders where id = 1 for update");
  const results = together(30, (index) =>
    gateways[index % 3].transition(machine, 1, index % 2 ? "pay" : "cancel", 50, { gate: false, waitMs: 30_000 }),
  );
  await world.rowWaiters(3);
  await unlock();
  expect(tally(await results)).toEqual({ won: 1, invalid_state: 29 });
  expect(await world.valueOf()).toBe(1);
});

test("the first rule whose guard passes applies, and a refusal gives the state and what it allows", async () => {
  const pay = (sum) => world.gateway.transition(machine, 1, "pay", sum);
  expect(await pay(0)).toMatchObject({
    ok: false,
    code: "guard_refused",
    state: "created",
    allowed: ["pay", "cancel"],
  });
  const row = { id: 1, status: "part_paid", total: 50 };
  expect(await pay(10)).toEqual({ ok: true, from: "created", to: "part_paid", row });
  expect(await pay(50)).toEqual({
    ok: false,
    code: "invalid_state",
    message: 'The row is "part_paid", and "pay" is not allowed. That state allows "cancel".',
    state: "part_paid",
    allowed: ["cancel"],
    row,
  });
});

test("the guard and the effect run under the row lock, and an effect that throws undoes the change", async () => {
  const seen = [];
  const tryLock = async () => seen.push((await failureOf(world.sql("select 1 from orders for update nowait")))?.code);
  const effect = () => tryLock().then(() => Promise.reject("mine"));
  const failing = define([{ from: "created", event: "pay", to: "paid", guard: tryLock, effect }], "status");
  await expect(world.gateway.transition(failing, 1, "pay")).rejects.toBe("mine");
  expect([seen, await statusNow()]).toEqual([["ER_LOCK_NOWAIT", "ER_LOCK_NOWAIT"], "created"]);
});

test("a guard that refuses leaves none of its writes", async () => {
  const guard = (_row, _context, { tx }) => bump(tx).then(() => false);
  const result = await world.gateway.transition(
    define([{ from: "created", event: "pay", to: "paid", guard }]),
    1,
    "pay",
  );
  expect([result.code, await world.valueOf()]).toEqual(["guard_refused", 0]);
});

test("a missing row, an unknown event and a made-up machine throw", async () => {
  const failure = (...args) => failureOf(world.gateway.transition(...args));
  expect(await failure(machine, 2, "cancel")).toMatchObject({ code: "missing_rows", missing: [2] });
  expect(await failure(machine, 1, "ship")).toMatchObject({ message: 'event must be one of "pay", "cancel"' });
  expect(await failure({ ...machine }, 1, "pay")).toMatchObject({ field: "machine" });
});

const pay = { from: "created", event: "pay", to: "paid" };
test.each([
  [/"payed", which the column does not allow/, [{ ...pay, to: "payed" }]],
  [/transitions\[1\] can never apply/, [pay, { ...pay, to: "cancelled" }]],
  [/gaurd is not a known field/, [{ ...pay, gaurd: () => false }]],
  [/at least one rule/, []],
  [/column must be/, [pay], "state"],
  [/column must be/, [pay], orders.id],
])("a wrong definition is refused: %s", (message, transitions, column?) => {
  expect(() => define(transitions, column)).toThrow(message);
});
