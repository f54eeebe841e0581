// An app with a Drizzle of its own. package.test.ts compiles and runs it, as ESM and as CommonJS.
import { DrizzleQueryError, eq, sql } from "drizzle-orm";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { createGateway, defineStateMachine, migrate, updateVersioned } from "stockgate";

const orders = mysqlTable("orders", {
  id: int().primaryKey(),
  status: varchar({ length: 10, enum: ["created", "paid", "sent"] }).notNull(),
  version: int().notNull(),
});
const flow = defineStateMachine({
  table: orders,
  column: "status",
  transitions: [{ from: "paid", event: "send", to: "sent" }],
});

async function main() {
  const mysql = String(process.env.MYSQL_URL);
  await migrate({ mysql });
  const gateway = await createGateway({ mysql, redis: process.env.REDIS_URL, locks: { schema: { orders } } });
  const db = drizzle(mysql);
  await db.execute(sql`create table orders (id int primary key, status varchar(10) not null, version int not null)`);
  await gateway.items.create({ sku: "hat", stock: 5 });

  await db.transaction(async (tx) => {
    await gateway.reserve({ userId: 1, idempotencyKey: "k", lines: [{ sku: "hat", quantity: 1 }] }, { tx });
    await tx.insert(orders).values({ id: 7, status: "created", version: 1 });
  });
  const paid = await gateway.lockRows(orders, 7, async (tx, [row]) => {
    await updateVersioned(tx, orders, row, { status: "paid" });
    return tx.select().from(orders).where(eq(orders.id, 7));
  });
  await gateway.transition(flow, 7, "send");
  const sent = await gateway.withLock("key", (tx) => tx.query.orders.findFirst());
  const throwsOwnErrors = await gateway
    .withLock("key", (tx) => tx.insert(orders).values(paid))
    .catch((error) => error instanceof DrizzleQueryError);
  // @ts-expect-error
  const textId = await gateway.lockRows(orders, "7up", () => "locked").catch((error) => error.code);

  const { held } = (await gateway.items.get("hat")) ?? {};
  console.log(JSON.stringify({ held, paid, sent, throwsOwnErrors, textId }));
  await Promise.all([gateway.close(), db.$client.promise().end()]);
}

void main();
