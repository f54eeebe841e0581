import { type SQL, sql } from "drizzle-orm";
import type { StoredReservation } from "../domain/records.js";
import type { ReservationStatus } from "../domain/types.js";
import { type Query, select, toSqlTime, uuidBytes } from "./query.js";
import { toStored } from "./reservation-queries.js";
import { otherDraws, payments, reservations } from "./schema.js";

export type Filters = {
  userId?: string | undefined;
  idempotencyKey?: string | undefined;
  paymentId?: string | undefined;
  itemId?: number | undefined;
  status?: ReservationStatus | undefined;
};

/** The filter whose index finds the rows. The others only sift them. */
export type Lead = keyof Filters | null;

export function hasDeadline(status: ReservationStatus | undefined): boolean {
  return status === "held" || status === "expired";
}

function matches({ userId, idempotencyKey, paymentId, itemId, status }: Filters): SQL {
  const terms = [sql`true`];
  if (userId !== undefined) terms.push(sql`found.user_id = ${userId}`);
  if (idempotencyKey !== undefined) terms.push(sql`found.idempotency_key = ${idempotencyKey}`);
  if (status !== undefined) terms.push(sql`found.status = ${status}`);
  if (paymentId !== undefined) {
    terms.push(sql`(select 1 from ${payments} where payment_id = ${paymentId} and reservation_id = found.id)`);
  }
  if (itemId !== undefined) {
    terms.push(sql`(found.item_id = ${itemId}
      or (select 1 from ${otherDraws} where item_id = ${itemId} and reservation_id = found.id))`);
  }
  return sql.join(terms, sql` and `);
}

/** Where matching rows are to be found: a join that has them as `found`, and the column that has their ids in order. */
type Source = { from: SQL; where: SQL; id: SQL };

function byIndex(name: string, where: SQL): Source {
  return { from: sql`${reservations} as found force index (${sql.raw(name)})`, where, id: sql`found.id` };
}

function byLink(table: typeof payments | typeof otherDraws, where: SQL): Source {
  const from = sql`${table} as link straight_join ${reservations} as found on found.id = link.reservation_id`;
  return { from, where, id: sql`link.reservation_id` };
}

function sourcesOf(lead: Lead, filters: Filters): Source[] {
  switch (lead) {
    case "userId":
      return [byIndex("sg_reservations_user_key", sql`true`)];
    case "idempotencyKey":
      return [byIndex("sg_reservations_key", sql`crc32(found.idempotency_key) = crc32(${filters.idempotencyKey})`)];
    case "paymentId":
      return [byLink(payments, sql`link.payment_id = ${filters.paymentId}`)];
    case "itemId":
      return [
        byIndex("sg_reservations_item", sql`found.item_id = ${filters.itemId}`),
        byLink(otherDraws, sql`link.item_id = ${filters.itemId}`),
      ];
    case "status":
      return [
        byIndex("sg_reservations_deadline", hasDeadline(filters.status) ? sql`true` : sql`found.expires_at <=> null`),
      ];
    case null:
      return [byIndex("primary", sql`true`)];
  }
}

/** In order of id. The ids are found first, so that only the page's own rows are read whole. */
export function listById(lead: Lead, filters: Filters, afterId: string, limit: number): Query<StoredReservation[]> {
  const pages = sourcesOf(lead, filters).map(
    ({ from, where, id }) => sql`(select ${id} as id from ${from}
      where ${where} and ${id} > ${uuidBytes(afterId)} and ${matches(filters)} order by ${id} limit ${limit})`,
  );
  return select(
    sql`select whole.* from (${sql.join(pages, sql` union all `)}) as page
      straight_join ${reservations} as whole on whole.id = page.id order by page.id limit ${limit}`,
    toStored,
  );
}

export type Deadline = Pick<StoredReservation, "id" | "expiresAt">;

/** Holds in order of deadline, from just past `after`. `only` narrows them further. */
export function listByDeadline(
  status: ReservationStatus,
  after: Deadline | undefined,
  limit: number,
  only?: SQL,
): Query<StoredReservation[]> {
  const deadline = after && toSqlTime(after.expiresAt);
  const later =
    after && sql`and (expires_at > ${deadline} or expires_at = ${deadline} and id > ${uuidBytes(after.id)})`;
  return select(
    sql`select * from ${reservations} force index (sg_reservations_deadline)
      where status = ${status} ${only} ${later} order by expires_at, id limit ${limit}`,
    toStored,
  );
}

/** Overdue by the database's clock. */
export function findOverdueHolds(after: Deadline | undefined, limit: number): Query<StoredReservation[]> {
  return listByDeadline("held", after, limit, sql`and expires_at <= utc_timestamp(3)`);
}

export function findLatestOverdueHolds(limit: number): Query<StoredReservation[]> {
  return select(
    sql`select * from ${reservations} force index (sg_reservations_deadline)
      where status = 'held' and expires_at <= utc_timestamp(3) order by expires_at desc, id desc limit ${limit}`,
    toStored,
  );
}

/** Stops counting at `most`. */
export function countWithStatus(status: ReservationStatus, most: number): Query<number> {
  return {
    sql: sql`select count(*) as count from (
      select 1 from ${reservations} force index (sg_reservations_deadline) where status = ${status} limit ${most}) as some_rows`,
    read: (rows) => (rows as [{ count: number }])[0].count,
  };
}
