import assert from "node:assert/strict";
import { bigint, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { order, STOCK, withGateway, won } from "./library.js";
import { userOf } from "./measure.mjs";

const mails = mysqlTable("mails", { id: bigint("id", { mode: "number" }), user: varchar("user", { length: 128 }) });

/** The backlog is the holds of one run. Nothing has read it, so the time includes numbering it. */
export const drainBacklog = (database, { callers, warmUpMs, measureMs }) =>
  withGateway(database, {}, async (gateway) => {
    await database.sql("create table mails (id bigint primary key, user varchar(128))");
    await gateway.items.create({ sku: "hot", stock: STOCK, perUserLimit: 1 });
    const untilMs = performance.now() + warmUpMs + measureMs;
    const sales = await drive({ callers, untilMs, visits: Number.POSITIVE_INFINITY }, async (index) =>
      won(await gateway.reserve(order(userOf(index)))),
    );
    const [backlog, startedAt] = [sales + 1, performance.now()];
    let reader = null;
    await new Promise((resolve, reject) => {
      reader = gateway.events.consume("mailer", async (tx, events) => {
        await tx
          .insert(mails)
          .values(events.map(({ id, data }) => ({ id: Number(id), user: data.userId })))
          .catch(reject);
        if (Number(events.at(-1).id) === backlog) resolve();
      });
    });
    await reader.stop();
    const perSecond = (backlog * 1000) / (performance.now() - startedAt);
    assert.deepEqual(await database.sql("select count(*) as count from mails"), [{ count: backlog }]);
    return { perSecond };
  });
