import { sql } from "drizzle-orm";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { createPool } from "mysql2/promise";
import { expect, onTestFinished, test } from "vitest";
import { reviewSql } from "../../src/diagnostics/review-sql.js";
import { splitStatements, textOf } from "../../src/diagnostics/sql-tokens.js";
import * as library from "../../src/index.js";
import { toDriverOptions } from "../../src/mysql/target.js";
import { cart, order, together, useWorld } from "../support/world.js";
import { poolOn } from "./shop.js";

const world = useWorld();
const wallets = mysqlTable("wallets", { id: int("id").primaryKey(), state: varchar("state", { length: 9 }) });

const LOCKING = /^(update|delete|insert|replace)\b|\bfor (update|share)\b|\block in share mode\b/i;
const LOCK_FREE = /^(close|isReady|lockWaits|metrics|stats|items\.(get|list|audit)|reservations\.(get|list))$/;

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
  refund: async (gateway, sku) => won(gateway.refund(await sold(gateway, sku), { idempotencyKey: "r", all: true })),
  "items.update": (gateway, sku) => won(gateway.items.update(sku, { shards: 2, perUserLimit: 5 })),
  "items.adjust": (gateway, sku) => won(gateway.items.adjust(sku, { idempotencyKey: "a", delta: -5 })),
  async "items.rebalance"(gateway, sku) {
    await world.hold(sku, 0, { quantity: 25 });
    await won(gateway.items.rebalance(sku));
  },
  "rehearsals.begin": (gateway) => won(gateway.rehearsals.begin({ stock: 5 })),
  async "rehearsals.end"(gateway) {
    const { sku } = (await gateway.rehearsals.begin({ stock: 5 })).item;
    await won(gateway.reserve(order(sku, 1, { paymentId: "p" })));
    await won(gateway.rehearsals.end(sku));
  },
  "events.list": (gateway) => gateway.events.list(),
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
  const { statements } = await reviewSql(poolOn(world.urls.mysql), [...sent].join(";\n"), "read committed");
  expect(statements).toHaveLength(sent.size);
  const isByKey = ({ tables }) =>
    tables.length > 0 && tables.every(({ match }) => ["unique", "insert"].includes(match));
  expect(statements.filter((statement) => !isByKey(statement))).toEqual([]);

  const indexes = statements.flatMap(({ tables }) => tables.map(({ table, index }) => `${table} ${index}`));
  expect(indexes).toEqual(
    expect.arrayContaining([
      "sg_shards PRIMARY",
      "sg_reservations PRIMARY",
      "sg_reservations sg_reservations_user_key",
    ]),
  );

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
