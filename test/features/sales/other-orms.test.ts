import createKnex from "knex";
import { createPool } from "mysql2/promise";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { examplesIn } from "../../support/docs.js";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();
beforeAll(() => world.sql("create table orders (id varchar(36) primary key, userId int check (userId < 100))"));

const AsyncFunction = (async () => {}).constructor;
const settings = () => ({ uri: world.urls.mysql, allowPublicKeyRetrieval: true });

function openPool() {
  const pool = createPool(settings());
  onTestFinished(() => pool.end());
  return pool;
}

test("the manual's Knex transaction commits an order with its stock, or neither", async () => {
  const knex = createKnex({ client: "mysql2", connection: settings() });
  onTestFinished(() => knex.destroy());
  const recipe = examplesIn("docs/orders.md", "js").find((code) => code.includes("knex.transaction"));
  const run = AsyncFunction("{ knex, gateway, userId, idempotencyKey, lines }", recipe);
  const sku = await world.item(5);
  const checkOut = (userId) => run({ knex, gateway: world.gateway, ...order(sku, userId), userId });

  await expect(checkOut(100)).rejects.toMatchObject({ code: "ER_CHECK_CONSTRAINT_VIOLATED" });
  await world.expectBooks(sku, { available: 5 });
  await together(12, checkOut);
  await world.expectBooks(sku, { held: 5 });
  expect(await world.sql("select id from orders")).toHaveLength(5);
});

test("a pool, and a connection before or after its transaction, are refused and change nothing", async () => {
  const [pool, sku] = [openPool(), await world.item(5)];
  const connection = await pool.getConnection();
  const id = await world.hold(sku, 1);
  async function expectRefused(tx) {
    const refusal = { code: "invalid_request", field: "tx" };
    await expect(world.gateway.reserve(order(sku, 2), { tx })).rejects.toMatchObject(refusal);
    await expect(world.gateway.confirm(id, null, { tx })).rejects.toMatchObject(refusal);
  }
  for (const tx of [pool, pool.pool, connection, connection.connection]) await expectRefused(tx);
  await connection.beginTransaction();
  expect(await world.gateway.reserve(order(sku, 3), { tx: connection })).toMatchObject({ ok: true });
  await connection.commit();
  await expectRefused(connection);
  await world.expectBooks(sku, { held: 2 });
});

test("a rollback with no callback waits for the call under way, and undoes all of it", async () => {
  const sku = await world.item(5);
  const connection = await openPool().getConnection();
  await connection.beginTransaction();
  const tx = connection.connection;
  const { query } = tx;
  let rollbacks = 0;
  tx.query = (...args) => {
    if (/for update/i.test(args[0]) && rollbacks++ === 0) queueMicrotask(() => tx.rollback());
    return query.apply(tx, args);
  };
  expect(await world.gateway.reserve(order(sku, 1), { tx })).toMatchObject({ ok: true });
  await connection.query("do 0");
  expect(rollbacks).toBeGreaterThan(0);
  await world.expectBooks(sku, { available: 5 });
});
