import { sql } from "drizzle-orm";
import type { SetAsideEvent } from "../domain/consumers.js";
import type { TypedEvent } from "../domain/events.js";
import { list, type Query, select, toIsoTime, write } from "../mysql/query.js";
import { setAsideEvents } from "../store/schema.js";

type Row = { event: string; at: string; reason: string; resending: number };

export function findSetAside(webhook: string, after: number, limit: number): Query<SetAsideEvent[]> {
  return select(
    sql`select event, at, reason, resending from ${setAsideEvents} where webhook = ${webhook} and position > ${after}
      order by position limit ${limit}`,
    (row: Row) => ({
      event: JSON.parse(row.event),
      at: toIsoTime(row.at),
      reason: row.reason,
      resending: !!row.resending,
    }),
  );
}

export function findResending(webhook: string, limit: number): Query<TypedEvent[]> {
  return select(
    sql`select event from ${setAsideEvents} where webhook = ${webhook} and resending = 1 order by position limit ${limit}`,
    (row: Pick<Row, "event">) => JSON.parse(row.event),
  );
}

export function findPositions(webhook: string, among: readonly string[] | null): Query<number[]> {
  return select(
    sql`select position from ${setAsideEvents} where webhook = ${webhook}
      ${among ? sql`and position in (${list(among.map(Number))})` : sql``}`,
    (row: { position: number }) => row.position,
  );
}

export function putAside(webhook: string, event: TypedEvent, reason: string): Query<void> {
  return write(sql`insert into ${setAsideEvents} (webhook, position, event, at, reason, resending)
    values (${webhook}, ${Number(event.id)}, ${JSON.stringify(event)}, utc_timestamp(3), ${reason}, 0)
    on duplicate key update at = utc_timestamp(3), reason = ${reason}, resending = 0`);
}

export function markResending(webhook: string, position: number): Query<void> {
  return write(sql`update ${setAsideEvents} set resending = 1 where webhook = ${webhook} and position = ${position}`);
}

export function deleteSetAside(webhook: string, position: number): Query<void> {
  return write(sql`delete from ${setAsideEvents} where webhook = ${webhook} and position = ${position}`);
}
