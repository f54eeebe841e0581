// Each design sells one hot item, one durable row per sale, and proves afterwards that its books add up.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createPool } from "mysql2/promise";
import { createGateway, migrate } from "../../dist/index.js";
import { toDriverOptions } from "../../src/mysql/target.js";

const STOCK = 1_000_000_000;

export async function stockgate({ urls }) {
  await migrate(urls);
  const gateway = await createGateway(urls);
  const sku = "hot";
  await gateway.items.create({ sku, stock: STOCK, perUserLimit: 1 });
  return {
    async sell(userId) {
      const result = await gateway.reserve({ userId, idempotencyKey: randomUUID(), lines: [{ sku, quantity: 1 }] });
      if (!result.ok) throw new Error(result.message);
    },
    async check(sales) {
      assert.equal((await gateway.items.get(sku)).held, sales);
      assert.deepEqual(await gateway.items.audit(sku), { ok: true, problems: [] });
    },
    close: () => gateway.close(),
  };
}

/** What a team would write first: plain mysql2, and a transaction for each buyer on the item's one row. */
export const oneRowForUpdate =
  (connectionLimit) =>
  async ({ urls, sql }) => {
    await sql("create table stock (id int primary key, available bigint not null)");
    await sql(`create table sales (id bigint auto_increment primary key, user_id bigint not null,
    request_key char(36) not null, unique (user_id, request_key))`);
    await sql("insert into stock values (1, ?)", [STOCK]);
    const pool = createPool({ ...toDriverOptions(urls.mysql), connectionLimit });
    return {
      async sell(userId) {
        const connection = await pool.getConnection();
        try {
          await connection.query("begin");
          const [[{ available }]] = await connection.query("select available from stock where id = 1 for update");
          assert(available > 0);
          await connection.query("update stock set available = available - 1 where id = 1");
          await connection.query("insert into sales (user_id, request_key) values (?, ?)", [userId, randomUUID()]);
          await connection.query("commit");
        } finally {
          connection.release();
        }
      },
      async check(sales) {
        const books = await sql("select available, (select count(*) from sales) as sold from stock");
        assert.deepEqual(books, [{ available: STOCK - sales, sold: sales }]);
      },
      close: () => pool.end(),
    };
  };
