import { sql } from "drizzle-orm";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { type Query, select } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import {
  deleteSubjects,
  findBatches,
  findHeads,
  firstFew,
  lastPositionOf,
  replaceEvents,
  subjectRowsOf,
} from "../feed/batches.js";
import { GIVEN_NAME, skipTo } from "../feed/consumer-queries.js";
import type { ConsumerId } from "../feed/consumers.js";
import { lockMark, raiseMark, readMarks } from "../feed/marks.js";
import type { Pace } from "../feed/pace.js";
import { consumers, eventBatches, eventTimes } from "../feed/tables.js";
import { pagesOf, ROWS_AT_ONCE } from "./walk.js";

export type Reader = ConsumerId & { givenName: string; position: number };

export function findReadersBefore(position: number): Query<Reader[]> {
  const statement = sql`select kind, name, ${GIVEN_NAME} as givenName, position from ${consumers}
    where position < ${position} order by position`;
  return select(statement, (row: Reader) => row);
}

/** Deletes whole batches, up to the event at `upTo`. Returns how many events that was. */
export async function pruneEvents(pace: Pace, upTo: number, force: boolean): Promise<number> {
  let total = 0;
  for (let count = -1; count !== 0; total += count)
    count = await pace.transact((session) => pruneSome(session, upTo, force));

  const { pruned } = await pace.pool.one(readMarks);
  type Time = { atMs: number; last: number };
  const oldest = select(
    sql`select at_ms as atMs, last_position as last from ${eventTimes} order by at_ms limit ${ROWS_AT_ONCE}`,
    (row: Time) => row,
  );
  for await (const page of pagesOf(pace, () => oldest)) {
    const keys = page.filter(({ last }) => last <= pruned).map(({ atMs }) => [atMs]);
    await pace.transact((session) => session.one(deleteByKey(eventTimes, ["at_ms"], keys)));
    if (keys.length < page.length) break;
  }
  return total;
}

/** The last pruned batch stays, with no events in it, since the feed's numbering goes on from its last row. */
async function pruneSome(session: Session, upTo: number, force: boolean): Promise<number> {
  const [, { pruned }, readers] = await session.all([lockMark("pruned"), readMarks, findReadersBefore(upTo)]);
  const end = force ? upTo : (readers[0]?.position ?? upTo);
  const [emptied, heads] = await session.all([findHeads(1, pruned), findHeads(pruned + 1, end)]);
  const batches = await session.one(findBatches(firstFew(heads.filter((head) => lastPositionOf(head) <= end)), "lock"));
  const last = batches.at(-1);
  if (!last) return 0;
  const mark = lastPositionOf(last);
  await session.all([
    ...readers.filter(({ position }) => position < mark).map((reader) => skipTo(reader, mark)),
    deleteSubjects(batches.flatMap(subjectRowsOf)),
    deleteByKey(
      eventBatches,
      ["id"],
      [...emptied, ...batches.slice(0, -1)].map(({ id }) => [id]),
    ),
    replaceEvents(last.id, []),
    raiseMark("pruned", mark),
  ]);
  return mark - pruned;
}
