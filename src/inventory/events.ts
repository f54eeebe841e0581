import { invalidRequest } from "../domain/errors.js";
import type { ListEventsQuery } from "../domain/inputs.js";
import type { EventPage } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE } from "../domain/values.js";
import { CommitUnknown } from "../mysql/failure.js";
import { findEvents, findUnnumbered, lockFeed, readFeedEnd, setPositions } from "../mysql/feed-queries.js";
import type { Pool } from "../mysql/pool.js";
import { transact } from "../mysql/transaction.js";

const NUMBERING_TIMEOUT_MS = 5000;
/** Enough for the largest page, since a batch has at least one event. */
const BATCHES_TO_NUMBER = 1000;

/** Serves only numbered events, and only committed ones get a number, so a cursor never passes a late commit. */
export async function pageOfEvents(pool: Pool, query: ListEventsQuery): Promise<EventPage> {
  const after = Number(query.after ?? 0);
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  // In this order, a batch that another reader numbers in between is seen by one of the two reads.
  const [unnumbered, end] = await pool.read((session) => session.all([findUnnumbered(1), readFeedEnd]));
  if (unnumbered.length > 0 && end < after + limit) await numberCommitted(pool);
  const [events, last] = await pool.read((session) => session.all([findEvents(after, limit), readFeedEnd]));
  // Waiting at such a cursor would skip events without a word.
  if (after > last)
    throw invalidRequest("after", `is past this feed's last event, ${last}. Is it from another database?`);
  return { events, next: events.at(-1)?.id ?? String(after) };
}

async function numberCommitted(pool: Pool): Promise<void> {
  try {
    await transact(pool, { timeoutMs: NUMBERING_TIMEOUT_MS }, async (session) => {
      const [, end, batches] = await session.all([lockFeed, readFeedEnd, findUnnumbered(BATCHES_TO_NUMBER)]);
      const positions: [number, number][] = [];
      let position = end + 1;
      for (const { id, count } of batches) {
        positions.push([id, position]);
        position += count;
      }
      await session.one(setPositions(positions));
    });
  } catch (error) {
    // Either way the page is right: at worst it is shorter.
    if (!(error instanceof CommitUnknown)) throw error;
  }
}
