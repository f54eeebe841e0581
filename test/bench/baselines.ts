// What a team would build instead: plain mysql2, and one durable row for each sale, with a unique key.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createPool } from "mysql2/promise";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { ITEMS, zipfCart } from "./carts.js";
import { measure, userOf } from "./measure.mjs";

const STOCK = 1_000_000_000;
const SHARDS = 16;
const UNIT_ROWS = 60_000;
const BULK_ROWS = 128;

export const numbers = (count) =>
  `json_table(concat('[', repeat('0,', ${count - 1}), '0]'), '$[*]' columns (n for ordinality)) as numbers`;

const recordSale = (connection, user, cart = null) =>
  connection.query("insert into sales (user_id, request_key, cart) values (?, ?, ?)", [user, randomUUID(), cart]);

async function withSales({ urls, sql }, connectionLimit, work) {
  await sql(`create table sales (id bigint auto_increment primary key, user_id bigint not null,
    request_key char(36) not null, cart varchar(64), unique (user_id, request_key))`);
  const pool = createPool({ ...toDriverOptions(urls.mysql), connectionLimit });
  // It suits every one of these designs, and spares SKIP LOCKED the gap locks.
  pool.on("connection", (connection) => connection.query("set transaction_isolation = 'READ-COMMITTED'"));
  const figures = await work(pool).finally(() => pool.end());
  assert.deepEqual(await sql("select count(*) as sold from sales"), [{ sold: figures.calls }]);
  return figures;
}

/** `sell` takes its units in the transaction that it is given, and returns how many. */
const perBuyer = (rows, unitsEach, sell) => async (database, load, poolSize) => {
  await database.sql("create table stock (id int primary key, available bigint not null)");
  await database.sql(`insert into stock select n - 1, ${unitsEach} from ${numbers(rows)}`);
  let units = 0;
  const figures = await withSales(database, poolSize, (pool) =>
    measure(async (index) => {
      const connection = await pool.getConnection();
      try {
        await connection.query("begin");
        const taken = await sell(connection, userOf(index), index);
        await connection.query("commit");
        units += taken;
      } finally {
        connection.release();
      }
    }, load),
  );
  const [{ remaining }] = await database.sql("select sum(available) as remaining from stock");
  assert.equal(remaining, rows * unitsEach - units);
  return figures;
};

// The sale's row goes in first wherever that can be done, which keeps it out of the time that the hot row is locked.

const lockAndTake = (rowOf) => async (connection, user) => {
  await recordSale(connection, user);
  const [[{ available }]] = await connection.query("select available from stock where id = ? for update", [
    rowOf(user),
  ]);
  assert(available > 0);
  await connection.query("update stock set available = available - 1 where id = ?", [rowOf(user)]);
  return 1;
};

async function takeIfLeft(connection, ids) {
  const take = "update stock set available = available - 1 where id in (?) and available > 0";
  const [{ affectedRows }] = await connection.query(take, [ids]);
  assert.equal(affectedRows, ids.length);
  return affectedRows;
}

export const oneRowForUpdate = perBuyer(
  1,
  STOCK,
  lockAndTake(() => 0),
);
export const shardsForUpdate = perBuyer(
  SHARDS,
  STOCK,
  lockAndTake((user) => user % SHARDS),
);

export const conditionalUpdate = perBuyer(1, STOCK, async (connection, user) => {
  await recordSale(connection, user);
  return takeIfLeft(connection, [0]);
});

export const skipLocked = perBuyer(UNIT_ROWS, 1, async (connection, user) => {
  const [[unit]] = await connection.query("select id from stock limit 1 for update skip locked");
  await connection.query("delete from stock where id = ?", [unit.id]);
  await recordSale(connection, user);
  return 1;
});

export const cartPerBuyer = perBuyer(ITEMS, STOCK, async (connection, user, index) => {
  const cart = zipfCart(index);
  await recordSale(connection, user, cart.join());
  return takeIfLeft(connection, cart);
});

/** The ceiling: the sales' rows alone, with no stock to check. */
export const bulkInserts = (database, load) =>
  withSales(database, 2, async (pool) => {
    const insert = (batch) => {
      const rows = Array.from({ length: BULK_ROWS }, (_, row) => [userOf(batch * BULK_ROWS + row), randomUUID()]);
      return pool.query("insert into sales (user_id, request_key) values ?", [rows]);
    };
    const figures = await measure(insert, { ...load, callers: load.callers / BULK_ROWS });
    return { ...figures, calls: figures.calls * BULK_ROWS, perSecond: figures.perSecond * BULK_ROWS };
  });
