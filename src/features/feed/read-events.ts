import { invalidRequest, StockgateError } from "../../ledger/errors.js";
import type { EventPage, TypedEvent } from "../../ledger/events.js";
import { CommitUnknown } from "../../ledger/failure.js";
import { DEFAULT_PAGE_SIZE } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { transact } from "../../platform/mysql/transaction.js";
import { findEvents, findUnnumbered, lockFeed, readFeedEnd, setPositions } from "./feed-queries.js";
import type { ListEventsQuery } from "./inputs.js";
import { readMarks } from "./marks.js";

const NUMBERING_TIMEOUT_MS = 5000;
/** Enough for the largest page, since a batch has at least one event. */
const BATCHES_TO_NUMBER = 1000;

/** Serves only numbered events, and only committed ones get a number, so a cursor never passes a late commit. */
export async function pageOfEvents(pool: ConnectionPool, query: ListEventsQuery): Promise<EventPage<TypedEvent>> {
  const after = Number(query.after ?? (await pool.one(readMarks)).pruned);
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  // In this order, a batch that another reader numbers in between is seen by one of the two reads.
  const [unnumbered, end] = await pool.read((session) => session.all([findUnnumbered(1), readFeedEnd]));
  if (unnumbered.length > 0 && end < after + limit) {
    await numberCommitted(pool).catch((error) => {
      // Either way the page is right: at worst it is shorter.
      if (!(error instanceof CommitUnknown)) throw error;
    });
  }
  const [events, last, { pruned }] = await pool.read((session) =>
    session.all([findEvents(after, limit), readFeedEnd, readMarks]),
  );
  if (!query.after && after < pruned) return pageOfEvents(pool, query);
  checkCursor(after, pruned, last);
  return { events, next: events.at(-1)?.id ?? String(after) };
}

/** Going on from such a cursor would skip events without a word. `pruned` must have been read after the events. */
export function checkCursor(after: number, pruned: number, last: number): void {
  if (after > last)
    throw invalidRequest("after", `is past this feed's last event, ${last}. Is it from another database?`);
  if (after < pruned) {
    const message = `The events up to ${pruned} have been pruned. Leave out after, to begin with the oldest that is kept.`;
    throw new StockgateError("cursor_expired", message);
  }
}

export function numberCommitted(pool: ConnectionPool): Promise<void> {
  return transact(pool, { timeoutMs: NUMBERING_TIMEOUT_MS }, async (session) => {
    const [, end, batches] = await session.all([lockFeed, readFeedEnd, findUnnumbered(BATCHES_TO_NUMBER)]);
    const positions: [number, number][] = [];
    let position = end + 1;
    for (const { id, count } of batches) {
      positions.push([id, position]);
      position += count;
    }
    await session.one(setPositions(positions));
  });
}
