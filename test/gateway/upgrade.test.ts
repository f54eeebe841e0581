import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MIGRATIONS } from "../../src/gateway/migrations.js";
import { createGateway, migrate } from "../../src/index.js";
import { ROOT } from "../support/processes.js";
import { emptyDatabase, order, silentLogger } from "../support/world.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");

test("a sale that 0.1.0 stored opens whole, and goes on", async () => {
  const { urls, sql } = await emptyDatabase();
  for (const statement of read("drizzle/0000_initial.sql").split("--> statement-breakpoint")) await sql(statement);
  for (const statement of read("test/gateway/stored-by-0.1.0.sql").trim().split(";\n")) await sql(statement);
  await migrate(urls);
  const gateway = await createGateway({ mysql: urls.mysql, jobs: false, logger: silentLogger });
  onTestFinished(() => gateway.close());
  const find = async (query) => (await gateway.reservations.list(query)).reservations;

  expect((await gateway.items.list()).items).toMatchObject([
    { sku: "café", available: 3, held: 0, sold: 2, category: "food" },
    { sku: "stalls", available: 3, held: 1, sold: 2, pools: ["venue"] },
    { sku: "venue", available: 7, held: 1, sold: 2, perUserLimit: 3 },
  ]);
  const [paid] = await find({ idempotencyKey: "key-paid" });
  expect(paid).toMatchObject({ status: "confirmed", paymentId: "pay-1", metadata: { seat: "B7" } });
  expect(paid.secondPayments).toEqual(["pay-2"]);
  expect(await find({ paymentId: "pay-2" })).toEqual([paid]);
  expect((await find({ sku: "venue" })).map(({ userId }) => userId).sort()).toEqual(["expired", "held", "paid"]);
  const { events } = await gateway.events.list();
  expect(events.map(({ type }) => type.split(".")[1]).join(" ")).toBe(
    "created created created held confirmed paid_twice held held released held confirmed expired",
  );
  expect(await gateway.reservations.history(paid.id)).toEqual(events.slice(3, 6));
  expect((await gateway.reservations.toPayBack()).payments).toMatchObject([{ paymentId: "pay-2", reservation: paid }]);
  expect(await find({ from: paid.createdAt, to: "2026-12-26T07:50:45.891Z" })).toEqual([paid]);

  const retry = order("stalls", "held", { idempotencyKey: "key-held" });
  expect(await gateway.reserve(retry)).toMatchObject({ ok: true, replayed: true });
  expect(await gateway.reserve(order("stalls", "paid", { quantity: 2 }))).toMatchObject({ code: "limit_reached" });
  const [lapsed] = await find({ status: "expired" });
  expect(await gateway.confirm(lapsed.id)).toMatchObject({ reservation: { status: "confirmed" } });
  const refunded = await gateway.refund(paid.id, { idempotencyKey: "back", all: true });
  expect(refunded).toMatchObject({ reservation: { status: "refunded" } });
  expect(await gateway.items.get("venue")).toMatchObject({ available: 8, held: 1, sold: 1 });
  for (const sku of ["café", "stalls", "venue"]) {
    expect(await gateway.items.audit(sku)).toEqual({ ok: true, problems: [] });
  }
});

test("units that were stored with a row for each owner keep their owners", async () => {
  const { urls, sql } = await emptyDatabase();
  await migrate(urls);
  const gateway = await createGateway({ mysql: urls.mysql, jobs: false, logger: silentLogger });
  onTestFinished(() => gateway.close());
  await gateway.items.create({ sku: "hall", units: Array.from({ length: 70 }, (_, at) => ({ id: `${at}` })) });
  const ordinals = [0, 31, 33, 34, 69];
  const lines = [{ sku: "hall", units: ordinals.map(String) }];
  const { reservation } = await gateway.reserve({ userId: "fan", idempotencyKey: "key", lines });

  // Back to the tables of migration 0010.
  await sql("drop table sg_unit_owners");
  await sql(MIGRATIONS[7].statements.find((statement) => statement.includes("sg_unit_owners")));
  for (const ordinal of ordinals) {
    await sql("insert into sg_unit_owners select id, ?, uuid_to_bin(?) from sg_items", [ordinal, reservation.id]);
  }
  await sql("delete from sg_migrations where id = ?", [MIGRATIONS[11].id]);

  expect(await migrate(urls)).toEqual({ applied: 1 });
  expect(await gateway.items.audit("hall")).toEqual({ ok: true, problems: [] });
  expect(await gateway.release(reservation.id)).toMatchObject({ ok: true });
  expect(await sql("select sum(owners) = 0 as isEmpty from sg_unit_owners")).toEqual([{ isEmpty: 1 }]);
});

test("a database that a later release has begun to migrate is refused, with the reason", async () => {
  const { urls, sql } = await emptyDatabase();
  await migrate(urls);
  await sql("insert into sg_migrations values (?, 'later', 1, 0)", [MIGRATIONS.at(-1).id + 1]);
  await expect(createGateway({ mysql: urls.mysql })).rejects.toMatchObject({
    code: "not_migrated",
    message: expect.stringMatching(/later release.*Upgrade Stockgate/),
  });
});
