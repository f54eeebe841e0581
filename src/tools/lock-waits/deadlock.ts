import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { isInView, type LockView, shownStatement } from "./connections.js";
import { type Diagnosis, diagnose } from "./deadlock-kind.js";
import { parseDeadlock, type RecordLock } from "./parse-deadlock.js";
import { readInnodbStatus } from "./wait-queries.js";

export type Deadlock = Diagnosis & {
  /** In the server's time zone. */
  at: string;
  transactions: {
    connectionId: number | null;
    statement: string;
    held: string;
    wanted: string;
    /** It held nothing that the other wanted, but was ahead of it in the queue for a lock. */
    wasQueuedAhead: boolean;
    rolledBack: boolean;
  }[];
};

const EXTENTS = { row: "a row", gap: "a gap", "row and gap": "rows and the gaps before them" };

/** MySQL keeps one deadlock for the whole server, so this is also null when the last was in another database. */
export function findLastDeadlock(pool: ConnectionPool, view: LockView): Promise<Deadlock | null> {
  return pool.read(async (session) => {
    const found = parseDeadlock(await session.one(readInnodbStatus));
    if (!found?.sides.some(({ wants }) => isInView(wants?.schema ?? null, view))) return null;
    const transactions = found.sides.map(({ connectionId, statement, holds, queuedFor, wants, rolledBack }) => ({
      connectionId,
      statement: shownStatement(statement, view),
      held: queuedFor ? "nothing that the other wanted" : inWords(holds),
      wanted: inWords(wants),
      wasQueuedAhead: queuedFor !== null,
      rolledBack,
    }));
    return { at: found.at, ...(await diagnose(session, found.sides)), transactions };
  });
}

function inWords(lock: RecordLock | null): string {
  if (!lock) return "a lock that MySQL did not record";
  const { schema, table, index, isShared, extent } = lock;
  if (extent === "table") return `a lock on the table ${schema}.${table}`;
  const place = `${schema}.${table} (index ${index})`;
  if (extent === "insert") return `room to insert into ${place}`;
  return `${isShared ? "a share lock" : "an exclusive lock"} on ${EXTENTS[extent]} in ${place}`;
}
