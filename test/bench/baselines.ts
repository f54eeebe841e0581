// What a team would build instead: plain mysql2, and one durable row for each sale, with a unique key.
// A payment is the least that it can be: one statement that marks the row.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createPool } from "mysql2/promise";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { ITEMS, zipfCart } from "./carts.js";
import { measure, userOf } from "./measure.mjs";
import { measurePurchases, swapIn, UNPAID } from "./purchases.js";

const STOCK = 1_000_000_000;
const SHARDS = 16;
/** More than a transaction for each buyer can sell. */
const UNIT_ROWS_PER_MS = 15;
const BULK_ROWS = 128;

export const numbers = (count) =>
  `json_table(concat('[', repeat('0,', ${count - 1}), '0]'), '$[*]' columns (n for ordinality)) as numbers`;

async function recordSale(connection, user, cart = null) {
  const insert = "insert into sales (user_id, request_key, cart) values (?, ?, ?)";
  return (await connection.query(insert, [user, randomUUID(), cart]))[0].insertId;
}

async function recordPayments(pool, ids) {
  const pay = "update sales set payment_id = uuid() where id in (?) and payment_id is null";
  assert.equal((await pool.query(pay, [ids]))[0].affectedRows, ids.length);
}

/** Gives `work` a pool, and the ids of the earlier holds. */
async function withSales({ urls, sql }, { holdsOnly }, connectionLimit, work) {
  await sql(`create table sales (id bigint auto_increment primary key, user_id bigint not null,
    request_key char(36) not null, cart varchar(64), payment_id char(36), unique (user_id, request_key))`);
  await sql(
    `insert into sales (id, user_id, request_key) select n, -cast(n as signed), uuid() from ${numbers(UNPAID)}`,
  );
  const unpaid = Array.from({ length: UNPAID }, (_, index) => index + 1);
  const pool = createPool({ ...toDriverOptions(urls.mysql), connectionLimit });
  // It suits every one of these designs, and spares SKIP LOCKED the gap locks.
  pool.on("connection", (connection) => connection.query("set transaction_isolation = 'READ-COMMITTED'"));
  const figures = await work(pool, unpaid).finally(() => pool.end());
  assert.deepEqual(await sql("select count(*) as made, count(payment_id) as paid from sales"), [
    { made: UNPAID + figures.calls, paid: holdsOnly ? 0 : figures.calls },
  ]);
  return figures;
}

/** `sell` takes its units in the transaction that it is given, and returns how many and the sale's id. */
const perBuyer = (rows, unitsEach, sell) => async (database, load, poolSize) => {
  await database.sql("create table stock (id int primary key, available bigint not null)");
  await database.sql(`insert into stock select n - 1, ${unitsEach} from ${numbers(rows)}`);
  let units = 0;
  const figures = await withSales(database, load, poolSize, (pool, unpaid) => {
    async function hold(index) {
      const connection = await pool.getConnection();
      try {
        await connection.query("begin");
        const { id, taken } = await sell(connection, userOf(index), index);
        await connection.query("commit");
        units += taken;
        return id;
      } finally {
        connection.release();
      }
    }
    if (load.holdsOnly) return measure(hold, load);
    return measurePurchases({ unpaid, hold, pay: (id) => recordPayments(pool, [id]) }, load);
  });
  const [{ remaining }] = await database.sql("select sum(available) as remaining from stock");
  assert.equal(remaining, rows * unitsEach - units);
  return figures;
};

// The sale's row goes in first wherever that can be done, which keeps it out of the time that the hot row is locked.

const lockAndTake = (rowOf) => async (connection, user) => {
  const id = await recordSale(connection, user);
  const [[{ available }]] = await connection.query("select available from stock where id = ? for update", [
    rowOf(user),
  ]);
  assert(available > 0);
  await connection.query("update stock set available = available - 1 where id = ?", [rowOf(user)]);
  return { id, taken: 1 };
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
  const id = await recordSale(connection, user);
  return { id, taken: await takeIfLeft(connection, [0]) };
});

async function takeFreeUnit(connection, user) {
  const [[unit]] = await connection.query("select id from stock limit 1 for update skip locked");
  await connection.query("delete from stock where id = ?", [unit.id]);
  return { id: await recordSale(connection, user), taken: 1 };
}

export function skipLocked(database, load, poolSize) {
  const rows = Math.ceil(UNIT_ROWS_PER_MS * (load.warmUpMs + load.measureMs)) + load.callers;
  return perBuyer(rows, 1, takeFreeUnit)(database, load, poolSize);
}

export const cartPerBuyer = perBuyer(ITEMS, STOCK, async (connection, user, index) => {
  const cart = zipfCart(index);
  const id = await recordSale(connection, user, cart.join());
  return { id, taken: await takeIfLeft(connection, cart) };
});

/** The ceiling: the sales' rows and their payments alone, with no stock to check. */
export const bulkInserts = (database, load) =>
  withSales(database, load, 2, async (pool, unpaid) => {
    const insert = async (batch) => {
      const rows = Array.from({ length: BULK_ROWS }, (_, row) => [userOf(batch * BULK_ROWS + row), randomUUID()]);
      const [{ insertId }] = await pool.query("insert into sales (user_id, request_key) values ?", [rows]);
      await recordPayments(
        pool,
        rows.map((_, row) => swapIn(unpaid, insertId + row)),
      );
    };
    const figures = await measure(insert, { ...load, callers: load.callers / BULK_ROWS });
    return { ...figures, calls: figures.calls * BULK_ROWS, perSecond: figures.perSecond * BULK_ROWS };
  });
