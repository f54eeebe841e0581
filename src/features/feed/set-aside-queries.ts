import { sql } from "drizzle-orm";
import type { TypedEvent } from "../../ledger/events.js";
import { list, type Query, select, toIsoTime, write } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import { eventsOf, findBatches, findBatchStart, findHeads } from "./batches.js";
import type { SetAsideEvent } from "./consumers.js";
import { setAsideEvents } from "./tables.js";

// `webhook` is the name of a target's row.

type Row = { event: string; at: string; reason: string; resending: number };

/** An event that several targets have set aside comes once. */
export function findSetAside(webhooks: readonly string[], after: number, limit: number): Query<SetAsideEvent[]> {
  return select(
    webhooks.length === 0
      ? null
      : sql`select event, at, reason, resending from (
        select position, min(webhook) as webhook from ${setAsideEvents}
        where webhook in (${list(webhooks)}) and position > ${after} group by position order by position limit ${limit}
      ) as page join ${setAsideEvents} using (webhook, position) order by position`,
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

/** It is copied from the feed, under a lock, since its user may have been erased since it was read for sending. */
export async function putAside(session: Session, webhook: string, position: number, reason: string): Promise<void> {
  const start = await session.one(findBatchStart(position));
  const batches = await session.one(findBatches(await session.one(findHeads(start, start)), "lock"));
  const event = batches.flatMap(eventsOf)[position - start];
  await session.one(
    write(sql`insert into ${setAsideEvents} (webhook, position, event, at, reason, resending)
      values (${webhook}, ${position}, ${JSON.stringify(event)}, utc_timestamp(3), ${reason}, 0)
      on duplicate key update at = utc_timestamp(3), reason = ${reason}, resending = 0`),
  );
}

export function keepAside(webhook: string, position: number, reason: string): Query<void> {
  return write(sql`update ${setAsideEvents} set at = utc_timestamp(3), reason = ${reason}, resending = 0
    where webhook = ${webhook} and position = ${position}`);
}

/** Only events of the `types` that `to` wants. A copy that it has already is dropped. */
export function handOverSetAside(
  from: string,
  to: string,
  which: "all" | "resending",
  types: readonly string[] | null,
): Query<void>[] {
  const chosen = sql`webhook = ${from} ${which === "resending" ? sql`and resending = 1` : undefined}
    ${types ? sql`and event->>'$.type' member of (${JSON.stringify(types)})` : undefined}`;
  return [
    write(sql`update ignore ${setAsideEvents} set webhook = ${to} where ${chosen}`),
    write(sql`delete dropped from ${setAsideEvents} as dropped
      join (select position from ${setAsideEvents} where webhook = ${to}) as kept using (position) where ${chosen}`),
  ];
}

export function markResending(webhook: string, position: number): Query<void> {
  return write(sql`update ${setAsideEvents} set resending = 1 where webhook = ${webhook} and position = ${position}`);
}

export function deleteSetAside(webhook: string, position: number): Query<void> {
  return write(sql`delete from ${setAsideEvents} where webhook = ${webhook} and position = ${position}`);
}
