// Stockgate as a library in this process, with its defaults and its jobs running.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { char, int, mysqlTable } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { createPool } from "mysql2/promise";
import { toDriverOptions } from "../../dist/platform/mysql/target.js";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { ITEMS, zipfCart } from "./carts.js";
import { measure, userOf, won } from "./measure.mjs";

export { won };

export const STOCK = 1_000_000_000;

/** `build` is the folder of the commit that is measured. Only its public names are used. */
export const libraryOf = ({ build }) => import(join(build, "dist/index.js"));

export async function withGateway(database, options, work) {
  const [{ urls }, { createGateway, migrate }] = [database, await libraryOf(database)];
  await migrate(urls);
  const gateway = await createGateway({ ...urls, ...options });
  return work(gateway).finally(() => gateway.close());
}

export async function checkBooks(gateway, sku, figures) {
  const item = await gateway.items.get(sku);
  assert.deepEqual(item, { ...item, ...figures });
  assert.deepEqual(await gateway.items.audit(sku), { ok: true, problems: [] });
}

export const order = (userId, skus = ["hot"]) => {
  return { userId, idempotencyKey: randomUUID(), lines: skus.map((sku) => ({ sku, quantity: 1 })) };
};

const reserveOnly = async (gateway, user) => won(await gateway.reserve(order(user)));

const hotItem =
  ({ stock = STOCK, shards, options = {}, users = userOf, buy = reserveOnly } = {}) =>
  (database, load) =>
    withGateway(database, options, async (gateway) => {
      await gateway.items.create({ sku: "hot", stock, perUserLimit: 1, shards });
      const figures = await measure((index) => buy(gateway, users(index)), load);
      await checkBooks(gateway, "hot", { held: figures.calls });
      return figures;
    });

export const holds = hotItem();
export const hundredShards = hotItem({ shards: 100 });
/** The worst case: every id is a multiple of the shard count, and that shard's 20,000 units soon run out. */
export const skewedUsers = hotItem({ stock: 320_000, users: (index) => userOf(index) * 16 });

export const withRetries = hotItem({
  async buy(gateway, user) {
    const request = order(user);
    won(await gateway.reserve(request));
    if (user % 50 === 0) won(await gateway.reserve(request));
  },
});

const orders = mysqlTable("orders", { id: char("id", { length: 36 }).primaryKey(), cents: int("cents") });

/** The shop has a table of its own, which must end with a row for each sale. */
const withOrders = (run) => async (database, load) => {
  await database.sql("create table orders (id char(36) primary key, cents int)");
  const figures = await run(database, load);
  assert.deepEqual(await database.sql("select count(*) as count from orders"), [{ count: figures.calls }]);
  return figures;
};

const saveOrders = (tx, changes) =>
  tx.insert(orders).values(changes.map(({ reservation, data }) => ({ id: reservation.id, cents: data.cents })));

export const withWriter = withOrders(
  hotItem({
    options: { writers: { saveOrders } },
    buy: async (gateway, user) =>
      won(await gateway.reserve(order(user), { write: "saveOrders", data: { cents: 999 } })),
  }),
);

export const inCallersTransaction = withOrders(async (database, load) => {
  const pool = createPool({ ...toDriverOptions(database.urls.mysql), connectionLimit: load.callers });
  const db = drizzle(pool);
  const buy = (gateway, user) =>
    db.transaction(async (tx) => {
      await tx.insert(orders).values({ id: won(await gateway.reserve(order(user), { tx })).id, cents: 999 });
    });
  return hotItem({ buy })(database, load).finally(() => pool.end());
});

/** It counts on the whole server, so nothing else may use that meanwhile. */
export const soldOut = (database, load) =>
  withGateway(database, {}, async (gateway) => {
    await gateway.items.create({ sku: "hot", stock: 1000, perUserLimit: 1 });
    await Promise.all(Array.from({ length: 1000 }, (_, user) => reserveOnly(gateway, user)));
    const counts = async () => {
      const rows = await database.sql("show global status where variable_name in ('Com_begin', 'Questions')");
      return rows.map((row) => Number(row.Value));
    };
    const [begunBefore, askedBefore] = await counts();
    const figures = await measure(async (index) => {
      const { code } = await gateway.reserve(order(userOf(index)));
      if (code !== "sold_out") throw new Error(`A buyer of a sold-out item got ${code}.`);
    }, load);
    const [begun, asked] = await counts();
    await checkBooks(gateway, "hot", { held: 1000 });
    return { ...figures, transactions: begun - begunBefore, perStatement: figures.calls / (asked - askedBefore) };
  });

async function importItems({ build, urls }) {
  const folder = await mkdtemp(join(tmpdir(), "stockgate-"));
  const rows = Array.from({ length: ITEMS }, (_, item) => `item-${item},${STOCK}`);
  await writeFile(join(folder, "items.csv"), ["sku,stock", ...rows].join("\n"));
  const args = [join(build, "dist/cli/main.js"), "items", "import", "items.csv"];
  await promisify(execFile)(process.execPath, args, { cwd: folder, env: { MYSQL_URL: urls.mysql } }).finally(() =>
    rm(folder, { recursive: true }),
  );
}

export const zipfCarts = (database, load) =>
  withGateway(database, {}, async (gateway) => {
    await importItems(database);
    // Until its statistics catch up with the import, MySQL plans as for empty tables.
    await database.sql("analyze table sg_items, sg_shards");
    // An item's first sale reads its settings and sets its counter. What is measured is the sale from then on.
    await drive({ callers: load.callers, visits: ITEMS, untilMs: Number.POSITIVE_INFINITY }, async (item) =>
      won(await gateway.reserve({ ...order(`first-${item}`, [`item-${item}`]), waitMs: 30_000 })),
    );
    const taken = Array(ITEMS).fill(1);
    const figures = await measure(async (index) => {
      const cart = zipfCart(index);
      won(
        await gateway.reserve(
          order(
            userOf(index),
            cart.map((item) => `item-${item}`),
          ),
        ),
      );
      for (const item of cart) taken[item] += 1;
    }, load);
    const books = await database.sql(`select sum(held) as held, sum(available) as available from sg_shards
      group by item_id order by item_id`);
    assert.deepEqual(
      books,
      taken.map((held) => ({ held, available: STOCK - held })),
    );
    for (const item of [0, 10, 100, 1000]) await checkBooks(gateway, `item-${item}`, { held: taken[item] });
    return figures;
  });
