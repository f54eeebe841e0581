import { sql } from "drizzle-orm";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { createPool } from "mysql2/promise";
import { expect, onTestFinished, test } from "vitest";
import * as library from "../../src/index.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { splitStatements, textOf } from "../../src/tools/common/sql-tokens.js";
import { reviewSql } from "../../src/tools/sql-review/review-sql.js";
import { startReceiver } from "../support/receiver.js";
import { cart, order, together, useWorld } from "../support/world.js";
import { poolOn } from "../tools/shop.js";

const world = useWorld();
const wallets = mysqlTable("wallets", { id: int("id").primaryKey(), state: varchar("state", { length: 9 }) });

const LOCKING = /^(update|delete|insert|replace)\b|\bfor (update|share)\b|\block in share mode\b/i;
const LOCK_FREE =
  /^(close|fleet|lockWaits|stats|consumers\.list|webhooks\.listSetAside|queues\.(get|list|audit|entry|entries|entryByToken)|items\.(get|getMany|list|audit|units|availability)|reservations\.(get|list))$/;

const won = async (call) => expect(await call).toMatchObject({ ok: true });
const sold = async (gateway, sku) => (await gateway.reserve(order(sku, "buyer", { confirm: true }))).reservation.id;

/** By the gateway's method. Each takes the paths on which that method sends different statements. */
const OPERATIONS = {
  "items.create": (gateway) => won(gateway.items.create({ sku: "new", stock: 5 })),
  async reserve(gateway, sku) {
    const [other, stuck] = [await world.item(4, { shards: 4, perUserLimit: 3 }), await world.item(9)];
    await together(6, (user) => won(gateway.reserve(order(sku, user))));
    const borrowing = order(other, 1, { quantity: 2 });
    for (const input of [borrowing, borrowing, order(sku, 2, cart(sku, other))]) await won(gateway.reserve(input));
    const unlock = await world.lockRows(stuck);
    const carts = await together(4, (user) => gateway.reserve(order(user % 2 ? stuck : sku, user, { waitMs: 300 })));
    expect(carts[1].code).toBe("busy");
    await unlock();
    const caller = drizzle(createPool(toDriverOptions(world.proxiedUrl)));
    onTestFinished(() => caller.$client.end());
    await caller.transaction((tx) => won(gateway.reserve(order(sku, 3), { tx })));
  },
  async confirm(gateway, sku) {
    await won(gateway.confirm(await world.hold(sku, 1), { paymentId: "paid" }));
    const late = await world.hold(sku, 2);
    await world.lapse(late);
    await expect.poll(() => world.statusOf(late)).toBe("expired");
    await won(gateway.confirm(late));
  },
  release: async (gateway, sku) => won(gateway.release(await world.hold(sku, 1))),
  extend: async (gateway, sku) => won(gateway.extend(await world.hold(sku, 1), { holdMs: 900_000 })),
  async amend(gateway, sku) {
    const id = await world.hold(sku, 1, cart(sku, await world.item(5)));
    await won(gateway.amend(id, { idempotencyKey: "a", ...cart(await world.item(5), sku) }));
  },
  refund: async (gateway, sku) => won(gateway.refund(await sold(gateway, sku), { idempotencyKey: "r", all: true })),
  async exchange(gateway, sku) {
    const limited = await world.item(5, { limits: [{ by: "card", max: 2, windowMs: 60_000 }] });
    const id = await sold(gateway, sku);
    await won(gateway.exchange(id, { idempotencyKey: "e", identities: { card: "c" }, ...cart(limited) }));
    await won(gateway.exchange(id, { idempotencyKey: "back", ...cart(sku) }));
  },
  transfer: async (gateway, sku) =>
    won(gateway.transfer(await sold(gateway, sku), { idempotencyKey: "t", toUserId: "friend" })),
  "items.allocate": (gateway, sku) => won(gateway.items.allocate(sku, { sku: "set-aside", quantity: 5 })),
  async "items.move"(gateway) {
    const [from, to] = await together(2, (at) => world.item(undefined, { units: [{ id: `seat-${at}` }] }));
    await won(gateway.items.move({ idempotencyKey: "m", from, to, quantity: 1 }));
  },
  "items.update": (gateway, sku) => won(gateway.items.update(sku, { shards: 2, perUserLimit: 5 })),
  "items.adjust": (gateway, sku) => won(gateway.items.adjust(sku, { idempotencyKey: "a", delta: -5 })),
  "items.setStock": (gateway, sku) => won(gateway.items.setStock(sku, { idempotencyKey: "s", unsold: 7 })),
  async "items.rebalance"(gateway, sku) {
    await world.hold(sku, 0, { quantity: 25 });
    await won(gateway.items.rebalance(sku));
  },
  "reservations.history": async (gateway, sku) => gateway.reservations.history(await sold(gateway, sku)),
  "reservations.find": (gateway) => gateway.reservations.find("buyer"),
  "sales.summary": ({ sales }) => sales.summary({ from: "2998-01-01T00:00:00Z", to: "2999-01-01T00:00:00Z" }),
  "reservations.toPayBack": (gateway) => gateway.reservations.toPayBack(),
  async "reservations.settle"(gateway, sku) {
    const id = await world.hold(sku, 1, { confirm: true, paymentId: "first" });
    await gateway.confirm(id, { paymentId: "second" });
    await world.sql("update sg_reservations set second_payments = null");
    await won(gateway.reservations.settle(id, { paymentId: "second" }));
  },
  async "items.cancel"(gateway, sku) {
    await Promise.all([sold(gateway, sku), world.hold(sku, 1)]);
    await won(gateway.items.cancel(sku));
  },
  async "items.reopen"(gateway, sku) {
    await gateway.items.cancel(sku);
    await won(gateway.items.reopen(sku));
  },
  async "items.archive"(gateway, sku) {
    await gateway.refund(await sold(gateway, sku), { idempotencyKey: "r", all: true });
    await won(gateway.items.update(sku, { paused: true }));
    await won(gateway.items.archive(sku));
  },
  async "users.erase"(gateway, sku) {
    await world.hold(sku, "gone", { confirm: true });
    await won(gateway.users.erase("gone"));
  },
  async prune(gateway) {
    await gateway.once("old", async () => 1);
    await won(gateway.prune({ before: new Date(Date.now() + 30_000).toISOString(), force: true, allowRecent: true }));
  },
  "rehearsals.begin": (gateway) => won(gateway.rehearsals.begin({ stock: 5 })),
  async "rehearsals.end"(gateway) {
    const { sku } = (await gateway.rehearsals.begin({ stock: 5 })).item;
    await won(gateway.reserve(order(sku, 1, { paymentId: "p" })));
    await won(gateway.rehearsals.end(sku));
  },
  "queues.create": (gateway, sku) => won(gateway.queues.create({ name: "list", skus: [sku], grants: "hold" })),
  "queues.update": (gateway) => won(gateway.queues.update("list", { maxActive: 5 })),
  async "queues.join"(gateway) {
    const sku = await world.item(undefined, { units: [{ id: "a" }, { id: "b" }] });
    await gateway.queues.create({ name: "codes", skus: [sku], grants: "hold" });
    await together(2, (userId) => won(gateway.queues.join("codes", { userId, ...cart(sku) })));
    await expect.poll(() => gateway.queues.entry("codes", 1)).toMatchObject({ state: "granted" });
  },
  "queues.leave": (gateway) => together(2, (userId) => won(gateway.queues.leave("codes", userId))),
  isReady: async (gateway) => expect(await gateway.isReady()).toBe(true),
  metrics: (gateway) => gateway.metrics(),
  "events.list": (gateway) => gateway.events.list(),
  async "events.consume"(gateway) {
    let calls = 0;
    const reader = gateway.events.consume("reader", () => expect(++calls).toBeGreaterThan(1));
    await expect.poll(() => calls).toBeGreaterThan(1);
    await reader.stop();
  },
  async "webhooks.resend"(gateway, sku) {
    const receiver = await startReceiver(({ data }) => (data.userId === "good" ? 200 : 400));
    const webhooks = [{ name: "hook", url: receiver.url, secret: receiver.secret, retryMs: 1 }];
    const sender = await world.open({ mysql: world.proxiedUrl, webhooks });
    const setAside = async () => (await gateway.webhooks.listSetAside("hook")).setAside;
    await Promise.all(["bad", "good"].map((user) => world.hold(sku, user)));
    await expect.poll(setAside).toHaveLength(1);
    await sender.close();
    await gateway.webhooks.resend("hook");
  },
  "consumers.remove": (gateway) => gateway.consumers.remove("hook", "webhook"),
  async withLock(gateway) {
    await gateway.withLock(["a", "b"], (tx) => tx.execute(sql`select 1`));
    await world.sql("update sg_locks set kept_until = '2000-01-01'");
    const sweeper = await world.open({ mysql: world.proxiedUrl, jobs: true });
    await expect.poll(() => world.sql("select 1 from sg_locks")).toEqual([]);
    await sweeper.close();
  },
  once: (gateway) => together(2, () => gateway.once("welcome", async () => 1)),
  lockRows: (gateway) => gateway.lockRows(wallets, [2, 1], async () => {}),
  transition(gateway) {
    const transitions = [{ from: "open", event: "close", to: "closed" }];
    return gateway.transition(
      library.defineStateMachine({ table: wallets, column: wallets.state, transitions }),
      1,
      "close",
    );
  },
};

function methodsOf(object, prefix = "") {
  return Object.entries(object).flatMap(([name, value]) =>
    typeof value === "function" ? prefix + name : methodsOf(value, `${name}.`),
  );
}

/** The text of each COM_QUERY and COM_STMT_PREPARE, after the packet's header and the count of query attributes. */
function statementsIn(packets) {
  return packets
    .map((packet) => Buffer.from(packet, "latin1"))
    .filter((bytes) => bytes[3] === 0 && [0x03, 0x16].includes(bytes[4]))
    .flatMap((bytes) => splitStatements(bytes.subarray(bytes[5] === 0 ? 7 : 5).toString()))
    .map(({ tokens }) => textOf(tokens));
}

test("each locking statement that a gateway sends finds its rows by primary or unique key", async () => {
  await world.sql("create table wallets (id int primary key, state varchar(9))");
  await world.sql("insert into wallets values (1, 'open'), (2, 'open')");
  const { proxy, gateway } = await world.openBehindProxy("mysql", { jobs: true });
  world.proxiedUrl = proxy.url;
  const methods = methodsOf(gateway).filter((method) => !LOCK_FREE.test(method));
  expect(Object.keys(OPERATIONS), "A new method needs an entry in OPERATIONS.").toEqual(
    expect.arrayContaining(methods),
  );
  for (const method of methods) await OPERATIONS[method](gateway, await world.item(100, { shards: 4 }));
  await gateway.close();

  const sent = new Set(statementsIn(proxy.forget()).filter((statement) => LOCKING.test(statement)));
  const files = [...sent].map((text) => ({ name: "sent", text }));
  const { statements } = await reviewSql(poolOn(world.urls.mysql), files, "read committed");
  expect(statements).toHaveLength(sent.size);
  const isByKey = ({ tables }) =>
    tables.length > 0 && tables.every(({ match }) => ["unique", "insert"].includes(match));
  expect(statements.filter((statement) => !isByKey(statement))).toEqual([]);

  const indexes = statements.flatMap(({ tables }) => tables.map(({ table, index }) => `${table} ${index}`));
  expect(indexes).toEqual(expect.arrayContaining(["sg_shards PRIMARY", "sg_reservations PRIMARY", "sg_keys PRIMARY"]));

  // MySQL's plan for the text as it was sent, on these small tables, where a scan is most tempting.
  for (const { sql: text, tables } of statements.filter(({ tables }) => tables[0].match === "unique")) {
    const plan = await world.sql(`explain format = traditional ${text}`);
    // A derived table is read without locks, and "no matching row" names no table.
    const steps = plan.filter(({ table, select_type }) => /^\w/.test(table ?? "") && select_type !== "DERIVED");
    for (const { type, key } of steps) {
      expect(`${type} ${key}`, text).toMatch(
        new RegExp(`^(const|eq_ref|range) (${tables.map(({ index }) => index).join("|")})$`),
      );
    }
  }
});
