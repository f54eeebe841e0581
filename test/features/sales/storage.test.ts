import { drizzle } from "drizzle-orm/mysql2";
import { expect, onTestFinished, test } from "vitest";
import { readSalt } from "../../../src/features/feed/salt.js";
import { USER_TOTALS } from "../../../src/features/sales/storage/rows.js";
import { mysqlStore } from "../../../src/gateway/mysql-store.js";
import { blockOf } from "../../../src/platform/ids.js";
import { ConnectionPool } from "../../../src/platform/mysql/connection-pool.js";
import { readRows } from "../../../src/platform/mysql/row-queries.js";
import { toDriverOptions } from "../../../src/platform/mysql/target.js";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();

test("a hold that joins a deadline's note while the sweep finds that note spent still expires", async () => {
  const { extend, release, reserve } = world.gateway;
  const sku = await world.item(2, { maxHoldMs: 150, shards: 1 });
  const results = await together(2, (user) => reserve(order(sku, user, { holdMs: 100 })));
  const [gone, late] = results.map(({ reservation }) => reservation.id);
  expect(blockOf(gone)).toBe(blockOf(late));
  // Holds that were made together have the same last deadline, and so one note.
  await extend(gone, { holdMs: 60_000 });
  await release(gone);
  const hasPassed =
    "select 1 from sg_reservations where id = uuid_to_bin(?) and created_at < utc_timestamp(3) - interval 0.15 second";
  await expect.poll(() => world.sql(hasPassed, [late])).toHaveLength(1);

  const pool = new ConnectionPool(toDriverOptions(world.urls.mysql), 1);
  onTestFinished(() => pool.close());
  const findOverdue = () => mysqlStore({ rounds: pool }, {}).findOverdueHolds({ after: undefined, limit: 10 });
  const waitsForNote = `select 1 from performance_schema.data_locks
    where object_schema = database() and object_name = 'sg_notes' and lock_status = 'WAITING'`;
  let [sweep, hasSwept] = [null, false];
  await drizzle(world.pool).transaction(async (tx) => {
    expect(await extend(late, { holdMs: 60_000 }, { tx })).toMatchObject({ ok: true, replayed: false });
    sweep = findOverdue().then(() => {
      hasSwept = true;
    });
    await expect.poll(async () => hasSwept || (await world.sql(waitsForNote)).length > 0).toBe(true);
  });
  await sweep;
  expect(await findOverdue()).toMatchObject([{ id: late }]);
  expect(await world.sql("select 1 from sg_notes where kind = 2")).toHaveLength(1);
});

test.each([
  ["alone", (gateway, input) => gateway.reserve(input)],
  ["in a transaction", (gateway, input) => drizzle(world.pool).transaction((tx) => gateway.reserve(input, { tx }))],
])("a retry of a purchase is a replay after its item has been archived, %s", async (_, buy) => {
  const [show, venue] = [await world.item(1), await world.item(5)];
  const lines = [show, venue].map((sku) => ({ sku, quantity: 1 }));
  const purchase = order(show, "ana", { lines, confirm: true, paymentId: "first" });
  const stale = await world.open();
  const { id } = (await stale.reserve(purchase)).reservation;
  expect(await world.gateway.items.archive(show)).toMatchObject({ ok: true });
  const reservation = await world.gateway.reservations.get(id);
  for (const gateway of [stale, world.gateway]) {
    expect(await buy(gateway, purchase)).toEqual({ ok: true, replayed: true, reservation });
    expect(await buy(gateway, { ...purchase, confirm: false })).toMatchObject({ code: "key_reused" });
    expect(await buy(gateway, { ...purchase, idempotencyKey: "new" })).toMatchObject({ code: "unknown_item" });
  }
  expect(await buy(stale, { ...purchase, paymentId: "second" })).toMatchObject({ code: "already_paid" });
  await world.expectBooks(venue, { sold: 1 });
});

test("a gateway sells nothing in a database whose salt has changed under it", async () => {
  const sku = await world.item(5);
  await world.hold(sku, "ann");
  const reverse = () => world.sql("update sg_secrets set secret = reverse(secret) where name = 'keys'");
  await reverse();
  onTestFinished(reverse);
  await expect(world.gateway.reserve(order(sku, "bo"))).rejects.toThrow("Restart the gateway");
  expect(await world.gateway.items.get(sku)).toMatchObject({ held: 1 });
});

test("a read of totals gives only the pairs of user and item that were asked for", async () => {
  const skus = [await world.item(5), await world.item(5)];
  for (const sku of skus) for (const userId of ["ann", "bo"]) await world.hold(sku, userId);
  const [first, second] = await Promise.all(skus.map(world.idOf));
  const keys = [
    { itemId: first, userId: "ann" },
    { itemId: second, userId: "bo" },
  ];
  const { sql, read } = readRows({ index: USER_TOTALS, keys }, "none", readSalt.read(await world.sql(readSalt.sql)));
  expect(new Set(read(await world.sql(sql)).rows)).toEqual(new Set(keys.map((key) => ({ ...key, units: 1 }))));
});
