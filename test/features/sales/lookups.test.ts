import { beforeAll, expect, test } from "vitest";
import { NOTES } from "../../../src/features/sales/storage/notes.js";
import { findDigestPast } from "../../../src/features/sales/storage/rows.js";
import { cart, useWorld } from "../../support/world.js";

const world = useWorld();
const CROWD = 20_000;
const made = {};

async function everyId(query, limit) {
  const ids = [];
  for (let page = {}; page.next !== null; ) {
    page = await world.gateway.reservations.list({ ...query, limit, after: page.next });
    ids.push(...page.reservations.map((each) => each.id));
  }
  return ids;
}

beforeAll(async () => {
  for (const [sku, pools] of [["venue"], ["hot"], ["seat", ["venue"]], ["shirt"]]) {
    await world.gateway.items.create({ sku, stock: 100, pools });
  }
  const itemId = await world.idOf("hot");
  // Older than the rest, so that a scan would have to go through them all. Their books do not matter here.
  // The first half came one at a time, and the rest in blocks.
  await world.sql(
    `insert into sg_reservations (id, user_id, idempotency_key, confirmed_at_once, status, \`lines\`, created_at, updated_at, expires_at)
      select unhex(concat('000000000000', '7000', hex(0x8000 + if(n < 10000, n, 10000 + n div 64)), lpad(hex(n), 12, '0'))), concat('u', n), 'coupon', 0,
        if(n % 2, 'confirmed', 'expired'), ?, now(), now(), if(n % 2, null, now())
      from json_table(concat('[', repeat('0,', ?), '0]'), '$[*]' columns (n for ordinality)) as numbers`,
    [JSON.stringify([{ sku: "hot", quantity: 1, refunded: 0, itemId }]), CROWD - 1],
  );
  for (const note of [
    `${NOTES.item}, ${itemId}, left(id, 10)`,
    `${NOTES.key}, crc32(idempotency_key), id`,
    `if(status = 'expired', ${NOTES.expired}, ${NOTES.confirmed}), coalesce(timestampdiff(second, '1970-01-01', expires_at) * 1000, 0), left(id, 10)`,
  ])
    await world.sql(`insert into sg_notes select distinct ${note} from sg_reservations`);
  made.cart = await world.hold("shirt", "ana", { ...cart("shirt", "seat"), idempotencyKey: "b", holdMs: 900_000 });
  made.paid = await world.hold("hot", "ana", { idempotencyKey: "a", confirm: true, paymentId: "pay-1" });
  made.seat = await world.hold("seat", 42, { idempotencyKey: "a" });
  made.dropped = await world.hold("hot", "Ana", { idempotencyKey: "A" });
  await world.gateway.release(made.dropped);
  await world.gateway.confirm(made.paid, { paymentId: "pay-2" });
});

const LOOKUPS = [
  [{ userId: "ana" }, ["cart", "paid"]],
  [{ userId: 42 }, ["seat"]],
  [{ idempotencyKey: "a" }, ["paid", "seat"]],
  [{ userId: "ana", idempotencyKey: "a" }, ["paid"]],
  [{ paymentId: "pay-1" }, ["paid"]],
  [{ paymentId: "pay-2" }, ["paid"]],
  [{ paymentId: "pay-1", userId: "Ana" }, []],
  [{ sku: "seat" }, ["cart", "seat"]],
  [{ sku: "venue", status: "held" }, ["seat", "cart"]],
  [{ sku: "venue", userId: "ana" }, ["cart"]],
  [{ sku: "nothing" }, []],
  [{ sku: "seat", idempotencyKey: "coupon" }, []],
  [{ sku: "seat", status: "expired" }, []],
  [{ sku: "hot", status: "held" }, []],
  [{ sku: "hot", status: "released" }, ["dropped"]],
  [{ status: "released" }, ["dropped"]],
  [{ status: "held" }, ["seat", "cart"]],
];

test.each(LOOKUPS)("%j finds %j, on pages of any size", async (query, names) => {
  for (const limit of [1, 100]) expect(await everyId(query, limit)).toEqual(names.map((name) => made[name]));
});

test.each([
  [{}, CROWD + 4],
  [{ status: "expired" }, CROWD / 2],
  [{ sku: "hot", status: "confirmed" }, CROWD / 2 + 1],
])("%j pages through a crowd, missing and repeating nobody", async (query, count) => {
  const ids = await everyId(query, 1000);
  expect([ids.length, new Set(ids).size]).toEqual([count, count]);
});

test("a page reads about as many index entries as it has rows, at the start of a crowd or deep in it", async () => {
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const connection = await world.pool.getConnection();
  const reads = async () => {
    const [rows] = await connection.query("show session status like 'Handler_read%'");
    return rows.reduce((sum, row) => sum + Number(row.Value), 0);
  };
  const crowds = [{}, { sku: "hot" }, { idempotencyKey: "coupon" }, { status: "confirmed" }, { status: "expired" }];
  const queries = [...LOOKUPS.map(([query]) => query), ...crowds, { sku: "hot", status: "expired" }];
  for (const query of crowds)
    queries.push({ ...query, after: (await gateway.reservations.list({ ...query, limit: 1000 })).next });

  for (const query of queries.filter(({ sku }) => sku !== "nothing")) {
    proxy.forget();
    await gateway.reservations.list({ ...query, limit: 10 });
    const walk = proxy
      .forget()
      .filter((sent) => /sg_notes|sg_keys|sg_reservations/.test(sent) && !sent.includes("count(*)"));
    expect(walk).not.toEqual([]);
    const before = await reads();
    for (const statement of walk) await connection.query(statement.slice(statement.indexOf("select ")).split(";")[0]);
    expect((await reads()) - before, JSON.stringify(query)).toBeLessThan(150);
  }
  connection.release();
});

test("a walk through the keys goes on from its place, even if MySQL takes the table for empty", async () => {
  await world.sql("alter table sg_keys stats_auto_recalc = 0");
  await world.sql("insert into sg_keys (digest, item_id) select left(unhex(md5(id)), 12), 0 from sg_reservations");
  await world.sql("flush tables sg_keys");
  const { sql } = findDigestPast(Buffer.from("f0", "hex"), 10);
  expect(await world.sql(`explain format=traditional ${sql}`)).toMatchObject([{ type: "range" }]);
});

test.each([
  [{ after: "nonsense" }, "after"],
  [{ status: "held", after: "01a2ae45-19bf-7424-9fd4-a59b1dacb6b4" }, "after"],
  [{ status: "paid" }, "status"],
])("%j is refused", async (query, field) => {
  await expect(world.gateway.reservations.list(query)).rejects.toMatchObject({ code: "invalid_request", field });
});
