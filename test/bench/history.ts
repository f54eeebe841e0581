import { migrate } from "../../dist/index.js";
import { numbers } from "./baselines.js";
import { USERS } from "./measure.mjs";

const MOST_AT_ONCE = 100_000;

/** Their ids lie between those of new buyers. */
export const pastUser = (index, count) => (index + 1) * Math.floor(USERS / count);

/** An earlier sale of the item `past`, one unit to each of `count` users. A key is made from its user's MD5.
 * In the SQL of `createdAt`, # stands for the reservation's number. */
export async function storeHistory({ urls, sql }, count, createdAt = "now()") {
  await migrate(urls);
  await sql(
    `insert into sg_items (id, sku, version, stock, shards, paused, pools) values (1, 'past', 1, ${count}, 1, 0, '[]')`,
  );
  await sql(`insert into sg_shards values (1, 0, 1, 0, 0, ${count}, 0)`);
  const atOnce = Math.min(count, MOST_AT_ONCE);
  for (let done = 0; done < count; done += atOnce) {
    const user = `(${done} + n) * ${pastUser(0, count)}`;
    await sql(`insert into sg_reservations
      (id, user_id, idempotency_key, confirmed_at_once, item_id, status, \`lines\`, created_at, updated_at, confirmed_at)
      select unhex(concat(lpad(hex(${done} + n), 12, '0'), '70008000000000000000')), ${user}, bin_to_uuid(unhex(md5(${user}))),
        1, 1, 'confirmed', '[{"sku":"past","quantity":1,"refunded":0}]', ${createdAt.replace("#", `(${done} + n)`)}, now(), now() from ${numbers(atOnce)}`);
    await sql(`insert into sg_user_totals select 1, ${user}, 1 from ${numbers(atOnce)}`);
  }
}
