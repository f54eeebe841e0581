// A shop's whole order path: checkout, payment notices, mail and refunds. `main.js` puts it through a day.
import { eq, inArray, sql } from "drizzle-orm";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { createGateway, migrate } from "stockgate";

export const orders = mysqlTable("shop_orders", {
  id: varchar("id", { length: 36 }).primaryKey(),
  email: varchar("email", { length: 255 }).notNull(),
  cents: int("cents").notNull(),
  status: varchar("status", { length: 16 }).notNull(),
});

/** Mail waits here until a mail program sends it. A row is written exactly once, which sending could not be. */
export const outbox = mysqlTable("shop_outbox", {
  eventId: varchar("event_id", { length: 16 }).primaryKey(),
  email: varchar("email", { length: 255 }).notNull(),
  subject: varchar("subject", { length: 255 }).notNull(),
});

const SUBJECTS = {
  "reservation.confirmed": "Thank you for your order",
  "reservation.refund_due": "Your payment came too late",
  "reservation.paid_twice": "You paid twice",
  "reservation.refunded": "Your refund",
};

const idsOf = (changes) => changes.map(({ reservation }) => reservation.id);

// Each runs in the commit that moves the stock, once for all the buyers of a round.
const writers = {
  saveOrders: (tx, changes) =>
    tx.insert(orders).values(changes.map(({ reservation, data }) => ({ id: reservation.id, status: "open", ...data }))),
  markPaid: (tx, changes) =>
    tx
      .update(orders)
      .set({ status: "paid" })
      .where(inArray(orders.id, idsOf(changes))),
  markRefunded: (tx, changes) =>
    tx
      .update(orders)
      .set({ status: "refunded" })
      .where(inArray(orders.id, idsOf(changes))),
};

async function queueMail(tx, events) {
  for (const { id, type, reservationId } of events.filter(({ type }) => type in SUBJECTS)) {
    const [order] = await tx.select().from(orders).where(eq(orders.id, reservationId));
    if (order) await tx.insert(outbox).values({ eventId: id, email: order.email, subject: SUBJECTS[type] });
  }
}

export async function openShop(servers, db, provider) {
  await migrate(servers);
  await db.execute(sql`create table if not exists ${orders}
    (id varchar(36) primary key, email varchar(255) not null, cents int not null, status varchar(16) not null)`);
  await db.execute(sql`create table if not exists ${outbox}
    (event_id varchar(16) primary key, email varchar(255) not null, subject varchar(255) not null)`);
  const gateway = await createGateway({ ...servers, writers });
  gateway.events.consume("mailer", queueMail);

  async function refund(orderId, paymentId) {
    const result = await gateway.refund(orderId, { idempotencyKey: paymentId, all: true }, { write: "markRefunded" });
    if (!result.ok) throw new Error(result.message);
    await provider.payBack(paymentId);
  }

  return {
    gateway,

    /** Returns the order's id, or why there is none. */
    async checkOut({ userId, email, checkoutId, sku, cents }) {
      const input = { userId, idempotencyKey: checkoutId, lines: [{ sku, quantity: 1 }], holdMs: 30 * 60_000 };
      const held = await gateway.reserve(input, { write: "saveOrders", data: { email, cents } });
      if (held.ok) return held.reservation.id;
      return held.code === "sold_out" && held.held > 0 ? "in other carts" : held.code;
    },

    /** Notices come late, twice and in any order. When this throws, answer with an error so that it comes again. */
    async onNotice({ type, orderId, paymentId }) {
      const result = await (type === "paid"
        ? gateway.confirm(orderId, { paymentId }, { write: "markPaid" })
        : gateway.release(orderId));
      if (result.code === "refund_due" || (type === "paid" && result.code === "invalid_state")) {
        // A repeated notice of a payment that was refunded finds the key used, so nothing happens twice.
        await refund(orderId, paymentId);
      } else if (result.code === "already_paid") await provider.payBack(paymentId);
      else if (!result.ok && result.code !== "invalid_state") throw new Error(result.message);
    },

    refund: async (orderId) => refund(orderId, (await gateway.reservations.get(orderId)).paymentId),
  };
}
