import { type SQL, sql } from "drizzle-orm";
import { layoutOf } from "../../../platform/mysql/layout.js";
import { list, type Query, query, select, toSqlTime, uuidBytes } from "../../../platform/mysql/query.js";
import type { StoredReservation } from "../reservation.js";
import type { ReservationStatus } from "../types.js";
import { type Deadline, pastDeadline } from "./hold-queries.js";
import { otherClaims, payments, RESERVATIONS, reservations } from "./tables.js";

export type Filters = Wanted & {
  hiddenItemIds: readonly number[];
  from?: string | undefined;
  to?: string | undefined;
  /** Ids that `from` and `to` cannot be outside of. Every index ends in the id, and none has the time. */
  ids?: { least: Buffer; below: Buffer } | undefined;
  newestFirst?: boolean;
};

type Wanted = {
  userId?: string | undefined;
  idempotencyKey?: string | undefined;
  paymentId?: string | undefined;
  itemId?: number | undefined;
  status?: ReservationStatus | undefined;
};

/** The filter whose index finds the rows. The others only sift them. */
export type Lead = keyof Wanted | null;

function hasDeadline(status: ReservationStatus | undefined): boolean {
  return status === "held" || status === "expired";
}

export const isByDeadline = ({ status, newestFirst }: Filters): boolean => hasDeadline(status) && !newestFirst;

function matches({ userId, idempotencyKey, paymentId, itemId, status, hiddenItemIds, from, to }: Filters): SQL {
  const terms = [sql`true`];
  if (from !== undefined) terms.push(sql`found.created_at >= ${toSqlTime(from)}`);
  if (to !== undefined) terms.push(sql`found.created_at < ${toSqlTime(to)}`);
  if (hiddenItemIds.length > 0) terms.push(sql`found.item_id not in (${list(hiddenItemIds)})`);
  if (userId !== undefined) terms.push(sql`found.user_id = ${userId}`);
  if (idempotencyKey !== undefined) terms.push(sql`found.idempotency_key = ${idempotencyKey}`);
  if (status !== undefined) terms.push(sql`found.status = ${status}`);
  if (paymentId !== undefined) {
    terms.push(sql`(select 1 from ${payments} where payment_id = ${paymentId} and reservation_id = found.id)`);
  }
  if (itemId !== undefined) {
    terms.push(sql`(found.item_id = ${itemId}
      or (select 1 from ${otherClaims} where item_id = ${itemId} and reservation_id = found.id))`);
  }
  return sql.join(terms, sql` and `);
}

/** Where matching rows are to be found: a join that has them as `found`, and the column that has their ids in order. */
type Source = { from: SQL; where: SQL; id: SQL };

function byIndex(name: string, where: SQL): Source {
  return { from: sql`${reservations} as found force index (${sql.raw(name)})`, where, id: sql`found.id` };
}

function byLink(table: typeof payments | typeof otherClaims, where: SQL): Source {
  const from = sql`${table} as link straight_join ${reservations} as found on found.id = link.reservation_id`;
  return { from, where, id: sql`link.reservation_id` };
}

function sourcesOf(lead: Lead, filters: Filters): Source[] {
  switch (lead) {
    case "userId":
      return [byIndex("sg_reservations_user_key", sql`found.user_id = ${filters.userId}`)];
    case "idempotencyKey":
      return [byIndex("sg_reservations_key", sql`found.key_checksum = crc32(${filters.idempotencyKey})`)];
    case "paymentId":
      return [byLink(payments, sql`link.payment_id = ${filters.paymentId}`)];
    case "itemId":
      return [
        byIndex("sg_reservations_item", sql`found.item_id = ${filters.itemId}`),
        byLink(otherClaims, sql`link.item_id = ${filters.itemId}`),
      ];
    case "status": {
      // Every other status has no deadline, and saying so puts its index entries in order of id.
      const inIdOrder = hasDeadline(filters.status) ? undefined : sql`and found.expires_at <=> null`;
      return [byIndex("sg_reservations_deadline", sql`found.status = ${filters.status} ${inIdOrder}`)];
    }
    case null:
      return [byIndex("primary", sql`true`)];
  }
}

/**
 * In order of id, or of deadline and id where the status has one. The ids are found first, so that only the page's own
 * rows are read whole.
 */
export function listMatching(
  lead: Lead,
  filters: Filters,
  after: Deadline | undefined,
  limit: number,
): Query<StoredReservation[]> {
  const { ids, newestFirst } = filters;
  const byDeadline = isByDeadline(filters);
  const [past, direction] = newestFirst ? [sql`<`, sql`desc`] : [sql`>`, sql`asc`];
  const pages = sourcesOf(lead, filters).map(({ from, where, id }) => {
    const later = after && (byDeadline ? pastDeadline(after) : sql`and ${id} ${past} ${uuidBytes(after.id)}`);
    const inPeriod = ids && sql`and ${id} >= ${ids.least} and ${id} < ${ids.below}`;
    return sql`(select ${id} as id from ${from} where ${where} ${later} ${inPeriod} and ${matches(filters)}
      order by ${byDeadline ? sql`expires_at, id` : id} ${direction} limit ${limit})`;
  });
  return select(
    sql`select whole.* from (${sql.join(pages, sql` union all `)}) as page
      straight_join ${reservations} as whole on whole.id = page.id
      order by ${byDeadline ? sql`whole.expires_at,` : undefined} page.id ${direction} limit ${limit}`,
    layoutOf(RESERVATIONS).read,
  );
}

/** How many rows a filter's index has for it. It stops counting at about `most`. */
export function countLedBy(lead: keyof Wanted, filters: Filters, most: number): Query<number> {
  const some = sourcesOf(lead, filters).map(
    ({ from, where }) => sql`(select 1 from ${from} where ${where} limit ${most})`,
  );
  return query(sql`select count(*) as count from (${sql.join(some, sql` union all `)}) as some_rows`, (rows) =>
    Math.min(most, (rows as [{ count: number }])[0].count),
  );
}
