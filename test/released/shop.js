// A shop written against the release. It leaves every kind of stored data behind, and prints each answer that it got.
import { setTimeout as sleep } from "node:timers/promises";
import { eq } from "drizzle-orm";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { open, stockgate } from "./open.js";

await stockgate.migrate({ mysql: process.env.MYSQL_URL });
const gateway = await open();
const db = drizzle(process.env.MYSQL_URL);
const { items, reservations } = gateway;
const seen = {};

async function see(label, call) {
  const thrown = (error) => ({ own: error instanceof stockgate.StockgateError, code: error.code, field: error.field });
  seen[label] = await call.catch(thrown);
  return seen[label];
}

const line = (sku, quantity = 1) => ({ sku, quantity });
const order = (userId, lines, more) => ({ userId, idempotencyKey: `key-${userId}`, lines, ...more });
const reserve = async (...args) => (await see(`reserve ${args[0]}`, gateway.reserve(order(...args)))).reservation?.id;

for (const item of [
  { sku: "venue", stock: 200, shards: 4, perUserLimit: 4 },
  { sku: "floor", stock: 30, pools: ["venue"], category: "tickets" },
  { sku: "balcony", stock: 20, pools: ["venue"], perUserLimit: 2 },
  { sku: "茶壶", stock: 5 },
  { sku: "early", stock: 1, opensAt: "2999-01-01T02:00:00+02:00" },
  { sku: "late", stock: 1, closesAt: "2001-01-01T00:00:00Z" },
  { sku: "resting", stock: 1, paused: true },
]) {
  await see(`create ${item.sku}`, items.create(item));
}
await see("create twice", items.create({ sku: "floor", stock: 1 }));
await see("update", items.update("venue", { shards: 2, category: "caps" }));
await see("adjust", items.adjust("floor", { idempotencyKey: "delivery", delta: 5, reason: "More seats" }));
await see("adjust too far", items.adjust("茶壶", { idempotencyKey: "loss", delta: -6 }));

const day = 86_400_000;
const held = await reserve("held", [line("floor", 2), line("balcony")], { holdMs: day, metadata: { seats: ["B7"] } });
await see("extend", gateway.extend(held, { holdMs: 2 * day }));
await reserve(42, [line("茶壶")], { confirm: true, paymentId: "pay-at-once" });

const paid = await reserve("paid", [line("floor", 3)]);
await see("confirm", gateway.confirm(paid, { paymentId: "pay-first" }));
await see("confirm again", gateway.confirm(paid, { paymentId: "pay-first" }));
await see("pay twice", gateway.confirm(paid, { paymentId: "pay-second" }));
await see("refund part", gateway.refund(paid, { idempotencyKey: "part", lines: [line("floor")] }));
await see("refund too much", gateway.refund(paid, { idempotencyKey: "much", lines: [line("floor", 3)] }));
await see("release a sale", gateway.release(paid));

const refunded = await reserve("refunded", [line("茶壶", 2)], { confirm: true });
await see("refund all", gateway.refund(refunded, { idempotencyKey: "all", all: true, restock: false }));
await see("release", gateway.release(await reserve("released", [line("balcony")])));
const due = await reserve("due", [line("floor")]);
await gateway.release(due);
await see("pay after release", gateway.confirm(due, { paymentId: "pay-late" }));

const expired = await reserve("expired", [line("balcony", 2)], { holdMs: 100 });
const sweeper = await open({ jobs: true, redis: null });
while ((await reservations.get(expired)).status === "held") await sleep(20);
await sweeper.close();

for (const sku of ["early", "late", "resting", "missing"]) await reserve(`wants ${sku}`, [line(sku)]);
await reserve("greedy", [line("balcony", 3)]);
await reserve("wholesaler", [line("茶壶", 9)]);
await reserve("careless", [line("floor", 0)]);
await see("reuse a key", gateway.reserve(order("held", [line("floor")])));

const orders = mysqlTable("orders", { id: int().primaryKey(), status: varchar({ length: 16 }), version: int() });
await db.execute("create table orders (id int primary key, status varchar(16), version int)");
await db.transaction(async (tx) => {
  await see("reserve in a transaction", gateway.reserve(order("own", [line("floor")], { holdMs: day }), { tx }));
  await tx.insert(orders).values({ id: 1, status: "created", version: 0 });
});

const flow = stockgate.defineStateMachine({
  table: orders,
  column: orders.status,
  transitions: [{ from: "created", event: "pay", to: "paid", guard: (_row, { cents }) => cents === 25 }],
});
const readOrder = (tx) => tx.select().from(orders).where(eq(orders.id, 1));
const raiseVersion = (tx, [row]) => stockgate.updateVersioned(tx, orders, row, { status: "created" });
const takeReceipt = () => gateway.withLock("receipts", () => ({ receipt: "№ 7", lines: [1, null] }));
const nothing = () => {};
await see("lockRows", gateway.lockRows(orders, 1, raiseVersion));
await see("lock a missing row", gateway.lockRows(orders, 2, raiseVersion));
for (const cents of [1, 25, 26]) await see(`pay ${cents}`, gateway.transition(flow, 1, "pay", { cents }));
await see("withLock", gateway.withLock(["a", "b"], readOrder));
await see("once", gateway.once("notice", takeReceipt));
await see("once with no result", gateway.once("silent notice", nothing));

await see("items", items.list());
await see("reservations", reservations.list({}));
await see("events", gateway.events.list());
await see("audit", items.audit("venue"));
await Promise.all([gateway.close(), db.$client.end()]);
console.log(JSON.stringify(seen));
