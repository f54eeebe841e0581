// Past sales, written straight into the tables, which is many times quicker than selling them.

import { NOTES } from "../../dist/features/sales/storage/notes.js";
import { keyDigest, totalDigest } from "../support/digests.js";
import { numbers } from "./baselines.js";
import { withGateway, won } from "./library.js";
import { USERS } from "./measure.mjs";

const MOST_AT_ONCE = 100_000;

/** Their ids lie between those of new buyers. */
export const pastUser = (index, count) => (index + 1) * Math.floor(USERS / count);

/** `columns` are a reservation's own in that layout. `rest` fills the other tables, each in the order of its key. */
const LAYOUTS = {
  today: {
    columns: { lines: `'[{"sku":"past","quantity":1,"refunded":0,"itemId":1}]'` },
    rest: (totals) => [
      `insert into sg_keys (digest, item_id, reservation_id)
        select ${keyDigest("user_id", "idempotency_key")} as digest, 0, id from sg_reservations order by digest`,
      `insert into sg_keys (digest, item_id, units)
        select ${totalDigest("user_id")} as digest, 1, units from (${totals}) as totals order by digest`,
      ...[`${NOTES.item}, 1`, `${NOTES.confirmed}, 0`].map(
        (note) => `insert into sg_notes select distinct ${note}, left(id, 10) from sg_reservations`,
      ),
      `insert into sg_notes select ${NOTES.key}, crc32(idempotency_key) as value, id from sg_reservations order by value`,
    ],
  },
  released: {
    columns: { lines: `'[{"sku":"past","quantity":1,"refunded":0}]'`, item_id: "1" },
    rest: (totals) => [`insert into sg_user_totals select 1, user_id, units from (${totals}) as totals`],
  },
};

/**
 * An earlier sale of the item `past`, of which `unsold` are left: one unit to each of `count` users, or all to `buyer`.
 * The key of reservation n is made from the MD5 of the nth past user. It was made n / `perMs` ms after 1970 began.
 */
export async function storeHistory(database, count, { buyer = null, unsold = 0, perMs = 64 } = {}) {
  const { sql } = database;
  const stock = count + unsold;
  await withGateway(database, { jobs: false, redis: null }, async ({ items }) =>
    won(await items.create({ sku: "past", stock, perUserLimit: stock, shards: 1 })),
  );
  await sql(`update sg_shards set available = ${unsold}, sold = ${count}`);
  const layout = (await sql("show tables like 'sg_keys'")).length > 0 ? LAYOUTS.today : LAYOUTS.released;
  for (let done = 0; done < count; done += MOST_AT_ONCE) {
    const number = `(${done} + n)`;
    const [user, ms] = [`${number} * ${pastUser(0, count)}`, `(${number} div ${perMs})`];
    const row = {
      id: `unhex(concat(lpad(hex(${ms}), 12, '0'), '70008000', lpad(hex(${number} % ${perMs} * 4), 2, '0'), '0000000000'))`,
      user_id: buyer ? `'${buyer}'` : user,
      idempotency_key: `bin_to_uuid(unhex(md5(${user})))`,
      confirmed_at_once: "1",
      status: "'confirmed'",
      created_at: `timestampadd(microsecond, ${ms} * 1000, '1970-01-01')`,
      updated_at: "now()",
      confirmed_at: "now()",
      ...layout.columns,
    };
    await sql(`insert into sg_reservations (\`${Object.keys(row).join("`, `")}\`)
      select ${Object.values(row).join()} from ${numbers(Math.min(MOST_AT_ONCE, count - done))}`);
  }
  const totals = buyer
    ? `select '${buyer}' as user_id, ${count} as units`
    : "select user_id, 1 as units from sg_reservations";
  for (const statement of layout.rest(totals)) await sql(statement);
}

/** Each stored sale was paid by `pay-` and its user's id. */
export async function storePayments({ sql }) {
  await sql("update sg_reservations set payment_id = concat('pay-', user_id)");
  await sql(
    `insert into sg_notes select ${NOTES.payment}, crc32(payment_id) as value, id from sg_reservations order by value`,
  );
}
