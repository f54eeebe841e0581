import { hash } from "node:crypto";
import { sql } from "drizzle-orm";
import type { NewEvent, TypedEvent } from "../../ledger/events.js";
import type { AnyRow } from "../../ledger/tables.js";
import { blockOf } from "../../platform/ids.js";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, query, select, uuidBytes, write } from "../../platform/mysql/query.js";
import { writeRows } from "../../platform/mysql/row-queries.js";
import { EVENT_BATCHES, eventBatches, eventSubjects } from "./tables.js";

// The feed as it is stored: in batches, which the index finds by their subjects.

const EVENTS_AT_ONCE = 2000;
const BATCHES_AT_ONCE = 500;

/** `position` is that of its first event. */
export type BatchHead = { id: number; position: number; count: number };
export type Batch = BatchHead & { at: string; events: readonly NewEvent[] };

const digestOf = (text: string): Buffer => hash("sha256", text, "buffer").subarray(0, 16);

export const subjectOf = {
  /** Its first event is found by its block, which takes one row for up to 64, and the later ones by its id. */
  reservation: (id: string): [first: Buffer, later: Buffer] => [uuidBytes(blockOf(id).padEnd(32, "0")), uuidBytes(id)],
  entriesOf: (userId: string): Buffer => digestOf(`user ${userId}`),
  type: (type: string): Buffer => digestOf(`type ${type}`),
  item: (sku: string): Buffer => digestOf(`item ${sku}`),
};

const LINE_FIELDS = ["lines", "pools", "previousLines", "previousPools", "shares"];

/** The items that the event is about, or whose units it names. */
export function skusIn({ sku, data }: NewEvent): string[] {
  const skus = sku === undefined ? [] : [sku];
  for (const field of LINE_FIELDS) {
    for (const line of (data[field] ?? []) as { sku?: string; anyOf?: string[] }[])
      skus.push(...(line.anyOf ?? (line.sku === undefined ? [] : [line.sku])));
  }
  return skus;
}

/** The batch's rows in the index. */
export function subjectRowsOf({ events, position }: Batch): [subject: Buffer, position: number][] {
  const distinct = (valueIn: (event: NewEvent) => unknown): string[] =>
    [...new Set(events.map(valueIn))].filter((value) => typeof value === "string");
  return [
    ...distinct(({ type }) => type).map(subjectOf.type),
    ...Array.from(new Set(events.flatMap(skusIn)), subjectOf.item),
    ...distinct(
      (event) =>
        event.reservationId &&
        (isFirstEvent(event) ? blockOf(event.reservationId).padEnd(32, "0") : event.reservationId),
    ).map(uuidBytes),
    ...distinct(({ reservationId, data }) => (reservationId ? null : data.userId)).map(subjectOf.entriesOf),
  ].map((subject) => [subject, position]);
}

export function eventsOf({ position, at, events }: Batch): TypedEvent[] {
  return events.map((event, index) => ({ id: String(position + index), at, ...event }) as TypedEvent);
}

export const lastPositionOf = ({ position, count }: BatchHead): number => position + count - 1;

/** The first of the batches that begin between these positions. Given subjects, only those with one of them. */
export function findHeads(first: number, last: number, subjects?: readonly Buffer[]): Query<BatchHead[]> {
  const page = sql`position between ${first} and ${last} order by position limit ${BATCHES_AT_ONCE}`;
  const pages = subjects?.map(
    (subject) => sql`(select position from ${eventSubjects} where subject = ${subject} and ${page})`,
  );
  const statement = pages
    ? sql`select id, batch.position, count from (
        select distinct position from (${sql.join(pages, sql` union all `)}) as pages order by position limit ${BATCHES_AT_ONCE}
      ) as found straight_join ${eventBatches} as batch on batch.position = found.position order by batch.position`
    : sql`select id, position, count from ${eventBatches} force index (sg_event_batches_position_unique) where ${page}`;
  return select(statement, (row: BatchHead) => row);
}

/** Where the batch begins that has this position, or else the last before it. */
export function findBatchStart(position: number): Query<number> {
  const statement = sql`select coalesce(max(position), 1) as start from ${eventBatches} where position <= ${position}`;
  return query(statement, (rows) => (rows as [{ start: number }])[0].start);
}

/** As many of the first as one step should unpack, and always one. */
export function firstFew(heads: readonly BatchHead[], mostEvents = EVENTS_AT_ONCE): BatchHead[] {
  let events = 0;
  return heads.filter(({ count }, index) => {
    events += count;
    return index === 0 || events <= mostEvents;
  });
}

/** In order of position. */
export function findBatches(heads: readonly BatchHead[], locking: "lock" | "none" = "none"): Query<Batch[]> {
  const statement = sql`select * from ${eventBatches} force index (primary)
    where id in (${list(heads.map(({ id }) => id))}) ${locking === "lock" ? sql`for update` : undefined}`;
  const found = select(
    heads.length > 0 ? statement : null,
    (row: AnyRow) => layoutOf(EVENT_BATCHES).read(row) as unknown as Batch,
  );
  return { sql: found.sql, read: (rows) => found.read(rows).sort((a, b) => a.position - b.position) };
}

export function replaceEvents(id: number, events: readonly NewEvent[]): Query<unknown> {
  return writeRows({
    table: EVENT_BATCHES,
    op: "update",
    rows: [{ id, events }],
    columns: ["events"],
  })[0] as Query<unknown>;
}

export function insertSubjects(rows: readonly [Buffer, number][]): Query<void> {
  return write(
    rows.length > 0 ? sql`insert ignore into ${eventSubjects} (subject, position) values ${list(rows)}` : null,
  );
}

export function deleteSubjects(rows: readonly [Buffer, number][]): Query<void> {
  return deleteByKey(eventSubjects, ["subject", "position"], rows);
}

/** Whether the event is that of a reservation's making. */
export const isFirstEvent = ({ type, data }: NewEvent): boolean =>
  data.previousStatus === null || type === "reservation.received";
