import { randomInt } from "node:crypto";
import type { NewEvent } from "../../ledger/events.js";
import { eventWrite } from "../../ledger/writes.js";
import { readClock } from "../../platform/mysql/query.js";
import { writeRows } from "../../platform/mysql/row-queries.js";
import type { Session } from "../../platform/mysql/session.js";
import { EVENT_BATCHES } from "./tables.js";

/** Adds an event to a transaction that is no round. */
export async function announce(session: Session, event: NewEvent): Promise<void> {
  const batch = { at: await session.one(readClock), token: randomInt(2 ** 48 - 1), rehearsal: false };
  await session.all(writeRows(eventWrite(EVENT_BATCHES, [event], batch)));
}
