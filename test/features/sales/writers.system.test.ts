import { join } from "node:path";
import { expect, test } from "vitest";
import { envOf, ROOT, start } from "../../support/processes.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();

const SHOP = `import { createGateway } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
  const gateway = await createGateway({ mysql: process.env.MYSQL_URL, redis: process.env.REDIS_URL, writers: {
    saveOrders: (tx, changes) => tx.execute("insert into orders values " + changes.map((each) => "('" + each.reservation.id + "')")),
  } });
  await Promise.all(Array.from({ length: 64 }, async () => {
    for (let count = 0; count < 2000; count++) {
      const order = { userId: crypto.randomUUID(), idempotencyKey: "k", lines: [{ sku: "hot", quantity: 1 }] };
      await gateway.reserve(order, { write: "saveOrders" }).catch(() => {});
      if (count === 10) console.log("selling");
    }
  }));`;

test("gateways that are killed in mid-sale leave one order row for each reservation", async () => {
  await world.sql("create table orders (id char(36) primary key)");
  await world.item(10_000_000, { sku: "hot" });
  const startShop = () => start(process.execPath, ["--input-type=module", "--eval", SHOP], envOf(world.urls));
  const shops = [startShop(), startShop()];
  for (let kills = 0; kills < 5; kills++) {
    const shop = shops.shift();
    await shop.waitFor(/selling/);
    shop.child.kill("SIGKILL");
    if (kills < 3) shops.push(startShop());
  }
  const [counts] = await world.sql(`select (select count(*) from orders) as orders, count(*) as reservations,
    count(orders.id) as matched from sg_reservations left join orders on orders.id = convert(bin_to_uuid(sg_reservations.id) using utf8mb4)`);
  expect(counts.orders).toBeGreaterThan(50);
  expect(counts).toEqual({ orders: counts.orders, reservations: counts.orders, matched: counts.orders });
  expect(await world.gateway.items.audit("hot")).toMatchObject({ ok: true });
});
