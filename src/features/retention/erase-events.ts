import { sql } from "drizzle-orm";
import type { NewEvent } from "../../ledger/events.js";
import { type Query, select, write } from "../../platform/mysql/query.js";
import {
  type BatchHead,
  deleteSubjects,
  findBatches,
  findHeads,
  firstFew,
  replaceEvents,
  subjectOf,
} from "../feed/batches.js";
import type { FeedIndex } from "../feed/feed-index.js";
import { catchUp } from "../feed/feed-index.js";
import type { Pace } from "../feed/pace.js";
import { setAsideEvents } from "../feed/tables.js";
import { pagesOf, ROWS_AT_ONCE, reservationsOf } from "./walk.js";

type Step = { heads: BatchHead[]; isTheirs(event: NewEvent): boolean; ofEntries: boolean };

function erased(event: NewEvent, alias: string): NewEvent {
  return { ...event, data: { ...event.data, userId: alias, ...("metadata" in event.data && { metadata: null }) } };
}

/** The batches with the user's events: those of the reservations that `owner` has now, and then those of their entries. */
async function* stepsFor(index: FeedIndex, userId: string, owner: string): AsyncGenerator<Step> {
  const { pace } = index;
  const { indexed } = await catchUp(index);
  async function* stepsOver(subjects: Buffer[], ids: Set<string> | null): AsyncGenerator<Step> {
    const isTheirs = ({ reservationId, data }: NewEvent): boolean =>
      data.userId === userId && (ids ? ids.has(reservationId ?? "") : reservationId === undefined);
    for await (const page of pagesOf<BatchHead>(pace, (last) =>
      findHeads((last?.position ?? 0) + 1, indexed, subjects),
    )) {
      for (let rest = page; rest.length > 0; rest = rest.slice(firstFew(rest).length)) {
        yield { heads: firstFew(rest), isTheirs, ofEntries: ids === null };
      }
    }
  }
  for await (const page of reservationsOf(pace, { userId: owner })) {
    const ids = page.map(({ id }) => id);
    yield* stepsOver(ids.flatMap(subjectOf.reservation), new Set(ids));
  }
  yield* stepsOver([subjectOf.entriesOf(userId)], null);
}

export async function countEvents(index: FeedIndex, userId: string): Promise<number> {
  let count = 0;
  for await (const { heads, isTheirs } of stepsFor(index, userId, userId)) {
    for (const { events } of await index.pace.read(findBatches(heads))) count += events.filter(isTheirs).length;
  }
  return count;
}

/** After the user's reservations have gone to the alias. */
export async function eraseEvents(index: FeedIndex, userId: string, alias: string): Promise<number> {
  let count = 0;
  for await (const { heads, isTheirs, ofEntries } of stepsFor(index, userId, alias)) {
    count += await index.pace.transact(async (session) => {
      const batches = await session.one(findBatches(heads, "lock"));
      for (const { id, events } of batches.filter(({ events }) => events.some(isTheirs))) {
        await session.one(
          replaceEvents(
            id,
            events.map((event) => (isTheirs(event) ? erased(event, alias) : event)),
          ),
        );
      }
      if (ofEntries)
        await session.one(deleteSubjects(heads.map(({ position }) => [subjectOf.entriesOf(userId), position])));
      return batches.flatMap(({ events }) => events.filter(isTheirs)).length;
    });
  }
  return count;
}

type Copy = { webhook: string; position: number; event: string };

export async function eraseSetAside(pace: Pace, userId: string, alias: string): Promise<void> {
  const pageAfter = ({ webhook, position }: Omit<Copy, "event"> = { webhook: "", position: 0 }): Query<Copy[]> =>
    select(
      sql`select webhook, position, event from ${setAsideEvents}
        where webhook > ${webhook} or webhook = ${webhook} and position > ${position} order by webhook, position limit ${ROWS_AT_ONCE}`,
      (row: Copy) => row,
    );
  for await (const page of pagesOf<Copy>(pace, pageAfter)) {
    const writes = page.flatMap(({ webhook, position, event: json }) => {
      const event: NewEvent = JSON.parse(json);
      if (event.data.userId !== userId) return [];
      return write(sql`update ${setAsideEvents} set event = ${JSON.stringify(erased(event, alias))}
        where webhook = ${webhook} and position = ${position}`);
    });
    if (writes.length > 0) await pace.transact((session) => session.all(writes));
  }
}
