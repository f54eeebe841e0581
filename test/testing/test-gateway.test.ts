import { expect, test } from "vitest";
import { createTestGateway } from "../../src/testing/index.js";
import { emptyDatabase, order } from "../support/world.js";

test("a test gateway sells on a database of its own, lets a hold lapse now, and leaves nothing", async () => {
  const { urls, sql } = await emptyDatabase();
  const gateway = await createTestGateway(urls);
  const exists = () =>
    sql("select 1 from information_schema.schemata where schema_name = ?", [
      new URL(gateway.mysqlUrl).pathname.slice(1),
    ]);
  await gateway.items.create({ sku: "hat", stock: 1 });
  const { id } = (await gateway.reserve(order("hat", 1))).reservation;
  expect(await gateway.lapse(id)).toMatchObject({ id, status: "expired" });
  const sold = await gateway.reserve(order("hat", 2, { confirm: true }));
  await expect(gateway.lapse(sold.reservation.id)).rejects.toMatchObject({ field: "id" });
  expect([await sql("show tables"), (await exists()).length]).toEqual([[], 1]);
  await Promise.all([gateway.close(), gateway.close()]);
  expect(await exists()).toEqual([]);
});
