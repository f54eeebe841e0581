import { randomInt } from "node:crypto";
import type { NewEvent } from "../domain/records.js";
import { eventWrite } from "../domain/writes.js";
import { readClock } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { writeRows } from "../store/row-queries.js";

/** Adds an event to a transaction that is no round. */
export async function announce(session: Session, event: NewEvent): Promise<void> {
  const batch = { at: await session.one(readClock), token: randomInt(2 ** 48 - 1), rehearsal: false };
  await session.one(writeRows(eventWrite([event], batch)));
}
