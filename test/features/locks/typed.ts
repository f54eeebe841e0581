// Compiled by docs.system.test.ts against the built package, and never run.
import { int, mysqlEnum, mysqlTable } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { createGateway, defineStateMachine, type Gateway, updateVersioned } from "../../../dist/index.js";

const orders = mysqlTable("orders", {
  id: int().primaryKey(),
  status: mysqlEnum(["created", "paid"]).notNull(),
  version: int().notNull(),
});
const gateway = await createGateway({ mysql: "", locks: { schema: { orders } } });
export const plain: Gateway = await createGateway({ mysql: "" });

export const statuses: ("created" | "paid")[] = await gateway.lockRows(orders, [1], (_tx, rows) =>
  rows.map((row) => row.status),
);
// @ts-expect-error
await gateway.lockRows(orders, ["1"], () => {});

export const id: number | undefined = await gateway.withLock("key", async (tx) => {
  await gateway.release("id", { tx });
  const order = await tx.query.orders.findFirst();
  // @ts-expect-error
  await updateVersioned(tx, orders, { id: 1, version: 1 }, { status: "lost" });
  return order && (await updateVersioned(tx, orders, order, { status: "paid" })).id;
});
await drizzle("").transaction((tx) => updateVersioned(tx, orders, { id: 1, version: 1 }, {}));
export const receipt: { value: { cents: number } } = await gateway.once("key", async () => ({ cents: 1 }));

const flow = defineStateMachine({
  table: orders,
  column: orders.status,
  transitions: [
    { from: "created", event: "pay", to: "paid", guard: (row, paid: { cents: number }) => paid.cents > row.id },
    { from: ["paid"], event: "undo", to: "created", effect: (tx, row) => updateVersioned(tx, orders, row, {}) },
  ],
});
const result = await gateway.transition(flow, 1, "pay", { cents: 1 });
export const next: "created" | "paid" | ("pay" | "undo")[] = result.ok ? result.to : result.allowed;
// @ts-expect-error
await gateway.transition(flow, 1, "ship", { cents: 1 });
// @ts-expect-error
await gateway.transition(flow, 1, "pay");

const pay = { from: "created", event: "pay" } as const;
await gateway.transition(
  defineStateMachine({ table: orders, column: "status", transitions: [{ ...pay, to: "paid" }] }),
  1,
  "pay",
);
// @ts-expect-error
defineStateMachine({ table: orders, column: "status", transitions: [{ ...pay, to: "payed" }] });
// @ts-expect-error
defineStateMachine({ table: orders, column: orders.status, transitions: [{ ...pay, to: "payed" }] });
