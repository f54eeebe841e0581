import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/mysql2";
import { createGateway, migrate } from "../../src/index.js";
import { newSecret } from "../support/receiver.js";
import { createScratchDatabase } from "../support/scratch-database.js";

export const GATEWAYS = 3;
export const CONSUMERS = ["mailer", "books"];
export const WEBHOOK = "picky";
export const WRITER_ERROR = "The writer refuses this row.";

export const insertOrders = (tx, rows) =>
  tx.execute(
    sql`insert into orders values ${sql.join(
      rows.map(({ shop, step }) => sql`(${shop}, ${step})`),
      sql`, `,
    )}`,
  );

async function saveOrders(tx, changes) {
  const rows = changes.map(({ data }) => data);
  await insertOrders(tx, rows);
  if (rows.some(({ fails }) => fails)) throw new Error(WRITER_ERROR);
}

/** It refuses the news of each pool, so that its webhook has events to set aside. */
async function openEndpoint() {
  const server = createServer((request, response) =>
    json(request).then(
      ({ sku }) => response.writeHead(sku.endsWith("venue") ? 400 : 204).end(),
      () => response.destroy(),
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return { server, webhook: { name: WEBHOOK, url, secret: newSecret(), types: ["item.created"], retryMs: 5 } };
}

/** Asks again while the answer is one that only load causes. */
export async function patiently(read) {
  for (let triesLeft = 5; ; triesLeft--) {
    try {
      return await read();
    } catch (error) {
      if (triesLeft === 0 || !["busy", "unavailable"].includes(error.code)) throw error;
    }
  }
}

/** A database and its gateways, which several shops share. It follows the feed, and hands each shop its events. */
export async function openStage(servers) {
  const database = await createScratchDatabase(servers);
  const gateways = [];
  const { server, webhook } = await openEndpoint();
  const close = () =>
    Promise.all(gateways.map((gateway) => gateway.close()))
      .finally(() => server.close())
      .finally(database.drop);
  try {
    await migrate({ mysql: database.urls.mysql });
    await database.sql("create table orders (shop varchar(16), step int, key (shop))");
    const options = { ...database.urls, writers: { saveOrders }, logger: { info() {}, warn() {}, error() {} } };
    gateways.push(await createGateway({ ...options, jobs: false, webhooks: [webhook] }));
    while (gateways.length < GATEWAYS) gateways.push(await createGateway(options));
    for (const name of CONSUMERS) gateways[1].events.consume(name, () => {});
  } catch (error) {
    await close();
    throw error;
  }

  let [cursor, reading, shopCount] = [undefined, Promise.resolve(), 0];
  const stage = {
    gateways,
    close,
    db: drizzle(database.pool),
    shops: new Set(),
    lastReadAt: new Date(0).toISOString(),
    newPrefix: () => `s${++shopCount}~`,
    ordersOf: async (shop) =>
      (await database.sql("select step from orders where shop = ?", [shop])).map(({ step }) => step),
    catchUp() {
      reading = reading.then(readOn);
      return reading;
    },
  };

  async function readOn() {
    for (;;) {
      const { events, next } = await patiently(() => gateways[0].events.list({ after: cursor, limit: 1000 }));
      for (const event of events) {
        if (cursor && Number(event.id) <= Number(cursor)) throw new Error(`The feed gave event ${event.id} again.`);
        [cursor, stage.lastReadAt] = [event.id, event.at];
        for (const shop of stage.shops) shop.hear(event);
      }
      cursor = next;
      if (events.length === 0) return;
    }
  }
  return stage;
}
