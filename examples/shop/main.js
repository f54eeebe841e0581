// Run it on an empty database: MYSQL_URL=mysql://… node examples/shop/main.js
import { setTimeout as sleep } from "node:timers/promises";
import { drizzle } from "drizzle-orm/mysql2";
import { Provider } from "./provider.js";
import { openShop, orders, outbox } from "./shop.js";

const servers = { mysql: process.env.MYSQL_URL, redis: process.env.REDIS_URL };
const [db, provider] = [drizzle(servers.mysql), new Provider()];
const shop = await openShop(servers, db, provider);
await shop.gateway.items.create({ sku: "lamp", stock: 2, perUserLimit: 1 });
const checkOut = (userId) =>
  shop.checkOut({ userId, email: `${userId}@example.com`, checkoutId: "lamp-1", sku: "lamp", cents: 4900 });

const [ana, bo] = [await checkOut("ana"), await checkOut("bo")];
console.log(await checkOut("cy")); // in other carts

// Ana pays in two tabs. Bo's checkout is given up, and the notice of that overtakes the one of his payment.
provider.pay(ana, "ana-1");
provider.pay(ana, "ana-2");
provider.pay(bo, "bo-1");
provider.abandon(bo);
await provider.notify(shop.onNotice);
console.log([...provider.paidBack].join()); // bo-1,ana-1

// Cy gets Bo's lamp, and Ana returns hers.
provider.pay(await checkOut("cy"), "cy-1");
await provider.notify(shop.onNotice);
await shop.refund(ana);

const rows = await db.select().from(orders).orderBy(orders.email);
console.log(rows.map(({ status }) => status).join(), (await shop.gateway.items.get("lamp")).sold); // refunded,refunded,paid 1
while ((await shop.gateway.consumers.list())[0]?.behind !== 0) await sleep(50);
console.log(`${await db.$count(outbox)} mails`); // 6 mails

await shop.gateway.close();
db.$client.end();
