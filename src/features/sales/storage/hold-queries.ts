import { type SQL, sql } from "drizzle-orm";
import { layoutOf } from "../../../platform/mysql/layout.js";
import { type Query, select, toSqlTime, uuidBytes } from "../../../platform/mysql/query.js";
import type { OverdueHold, OverduePage } from "../expire-holds.js";
import type { StoredReservation } from "../reservation.js";
import { RESERVATIONS, reservations } from "./tables.js";

export type Deadline = Pick<StoredReservation, "id" | "expiresAt">;

export function pastDeadline({ id, expiresAt }: Deadline): SQL {
  const deadline = toSqlTime(expiresAt);
  return sql`and (expires_at > ${deadline} or expires_at = ${deadline} and id > ${uuidBytes(id)})`;
}

/** By the database's clock. It reads only what routes a hold, since the round reads the whole row under its locks. */
export function findOverdueHolds(page: OverduePage): Query<OverdueHold[]> {
  const rest =
    "after" in page
      ? sql`${page.after && pastDeadline(page.after)} order by expires_at, id`
      : sql`${page.since === null ? undefined : sql`and expires_at > ${toSqlTime(page.since)}`} order by expires_at desc, id desc`;
  return select(
    sql`select id, user_id, \`lines\`, expires_at from ${reservations} force index (sg_reservations_deadline)
      where status = 'held' and expires_at <= utc_timestamp(3) ${rest} limit ${page.limit}`,
    layoutOf(RESERVATIONS).read,
  );
}
