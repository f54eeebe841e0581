import { hash } from "node:crypto";

/** The database as the checker reads it: by SQL of its own, and with times as milliseconds. */
export async function readLedger(sql) {
  const ms = (column) => `cast(timestampdiff(microsecond, '1970-01-01', ${column}) div 1000 as double)`;
  const [, , [{ readAt }], items, rows, [{ salt }], digested, owned, queues, entries, batches] = await sql(`
    set transaction isolation level repeatable read; start transaction with consistent snapshot;
    select ${ms("utc_timestamp(3)")} as readAt;
    select sku, unit_count as unitCount, cast(stock as double) as stock, cast(short as double) as short,
        cast(per_user_limit as double) as perUserLimit,
        cast(sum(available) as double) as available, cast(sum(held) as double) as held, cast(sum(sold) as double) as sold
      from shop.sg_items as item join shop.sg_shards on item_id = item.id group by item.id;
    select bin_to_uuid(id) as id, user_id as userId, idempotency_key as \`key\`, status, \`lines\`,
        ${ms("created_at")} as createdAt, ${ms("expires_at")} as expiresAt from shop.sg_reservations;
    select hex(left(secret, 12)) as salt from shop.sg_secrets where name = 'keys';
    select sku, lower(hex(digest)) as digest, units from shop.sg_keys join shop.sg_items on id = item_id;
    select sku, unit.id as unit from shop.sg_unit_owners join shop.sg_units as unit using (item_id)
      join shop.sg_items as item on item.id = item_id where first_ordinal = ordinal - ordinal % 32 and owned >> ordinal % 32 & 1;
    select name, grants, tally from shop.sg_queues;
    select queue, user_id as userId, state, bucket, cart, bin_to_uuid(reservation_id) as reservationId from shop.sg_entries;
    select id, ${ms("at")} as at, convert(uncompress(events) using utf8mb4) as events
      from shop.sg_event_batches order by at, id`);
  const events = batches.flatMap(({ id, at, events }) =>
    JSON.parse(events)
      .filter(({ type }) => type.startsWith("reservation."))
      .map(({ type, reservationId }) => ({ batch: id, at, id: reservationId, status: type.split(".")[1] })),
  );
  const feed = batches
    .toSorted((a, b) => a.id - b.id)
    .flatMap(({ id, at, events }) => JSON.parse(events).map((event) => ({ ...event, batch: id, at })));
  const reservations = rows.map((row) => ({ ...row, lines: JSON.parse(row.lines) }));
  // A total whose user has no reservation goes by its digest.
  const users = new Map(rows.map(({ userId }) => [hash("sha256", salt + userId).slice(0, 24), userId]));
  const totals = digested.map(({ sku, digest, units }) => ({ sku, userId: users.get(digest) ?? digest, units }));
  const tallied = queues.map((queue) => ({ ...queue, tally: JSON.parse(queue.tally) }));
  return { readAt, items, reservations, totals, events, feed, owned, queues: tallied, entries };
}
