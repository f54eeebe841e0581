import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { groupBy } from "../../../ledger/group-by.js";
import { IDS_IN_A_BLOCK } from "../../../platform/ids.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { layoutOf } from "../../../platform/mysql/layout.js";
import type { Query } from "../../../platform/mysql/query.js";
import { select } from "../../../platform/mysql/query.js";
import { transact } from "../../../platform/mysql/transaction.js";
import type { OverdueHold, OverduePage } from "../expire-holds.js";
import type { StoredReservation } from "../reservation.js";
import type { Note } from "./notes.js";
import { deleteNotes, isAmong, lockFreeNotes, NOTES, selectNotes, statusNote } from "./notes.js";
import { RESERVATIONS } from "./rows.js";
import { reservations } from "./tables.js";

export type Ask = <Result>(query: Query<Result>) => Promise<Result>;
export type Deadline = Pick<StoredReservation, "id" | "expiresAt">;

/** A note stands for 1 to 64 reservations, so a walk begins with few and takes more while they yield little. */
export const NOTES_AT_ONCE = { first: 16, most: 512 };

/** Enough for a page if each note leads to a full block, of which the first may be used up. */
export const notesToBeginWith = (wanted = Number.POSITIVE_INFINITY): number =>
  Math.min(NOTES_AT_ONCE.first, Math.ceil(wanted / IDS_IN_A_BLOCK) + 1);

export function byDeadline(a: Deadline, b: Deadline): number {
  const [first, second] = a.expiresAt === b.expiresAt ? [a.id, b.id] : [a.expiresAt ?? "", b.expiresAt ?? ""];
  return Number(first > second) - Number(first < second);
}

type Walk = {
  status: "held" | "expired";
  /** The walk begins just past this one. */
  after?: Deadline | undefined;
  /** True of the notes' `value`. */
  within?: SQL;
  backwards?: boolean;
  columns?: SQL;
  /** How many the caller expects to need. */
  wanted?: number;
};

/** The reservations that these notes of a status stand for, and the notes that stand for none. */
async function follow(
  ask: Ask,
  some: readonly Note[],
  status: Walk["status"],
  columns: SQL,
): Promise<{ rows: StoredReservation[]; spent: Note[] }> {
  const rows = await ask(
    select(
      sql`select ${columns} from ${reservations} force index (primary) where ${isAmong(some.map(({ ids }) => ids))} and status = ${status}`,
      layoutOf(RESERVATIONS).read,
    ),
  );
  const textOf = ({ value, ids }: Note): string => `${value} ${ids}`;
  const byNote = groupBy(rows, (row) => textOf(statusNote(row.id, { status, expiresAt: row.expiresAt })));
  return {
    rows: some.flatMap((note) => byNote.get(textOf(note)) ?? []),
    spent: some.filter((note) => !byNote.has(textOf(note))),
  };
}

/** The reservations of a status by deadline and id, a few at a time, and the notes that have led to none. */
export async function* walkByDeadline(
  ask: Ask,
  { status, after, within = sql`true`, backwards = false, columns = sql`*`, wanted }: Walk,
): AsyncGenerator<{ found: StoredReservation[]; spent: Note[] }> {
  const [past, direction] = backwards ? [sql`<`, sql`desc`] : [sql`>`, sql`asc`];
  const from = ({ value, ids }: Note, orAt?: SQL): SQL =>
    sql`(value ${past} ${value} or value = ${value} and note.ids ${past}${orAt} ${Buffer.from(ids, "hex")})`;
  let start = after ? from(statusNote(after.id, { ...after, status }), sql`=`) : sql`true`;
  for (let limit = notesToBeginWith(wanted); ; limit = Math.min(2 * limit, NOTES_AT_ONCE.most)) {
    const some = await ask(
      selectNotes(
        sql`kind = ${NOTES[status]} and ${within} and ${start} order by value ${direction}, note.ids ${direction} limit ${limit}`,
      ),
    );
    if (some.length === 0) return;
    const { rows, spent } = await follow(ask, some, status, columns);
    const found = rows.filter((row) => !after || byDeadline(row, after) > 0);
    yield { found: found.sort((a, b) => byDeadline(a, b) * (backwards ? -1 : 1)), spent };
    if (some.length < limit) return;
    start = from(some.at(-1) as Note);
  }
}

const DELETE_TIMEOUT_MS = 5000;

/**
 * An `extend` that has not committed may have moved a hold to one of these notes, which it then has locked. So the
 * holds are read again under the notes' locks, and a note that is locked is left for the next sweep.
 */
function deleteSpent(pool: ConnectionPool, some: readonly Note[]): Promise<void> {
  return transact(pool, { timeoutMs: DELETE_TIMEOUT_MS }, async (session) => {
    const locked = await session.one(lockFreeNotes(some));
    const { spent } = await follow((statement) => session.one(statement), locked, "held", sql`id, expires_at`);
    await session.one(deleteNotes(spent));
  });
}

const NOW_MS = sql`timestampdiff(microsecond, '1970-01-01', utc_timestamp(3)) div 1000`;

/**
 * By the database's clock. It reads only what routes a hold, since the round reads the whole row under its locks.
 * Notes that have no holds left are deleted on the way.
 */
export async function findOverdueHolds(pool: ConnectionPool, page: OverduePage): Promise<OverdueHold[]> {
  const since = "since" in page && page.since !== null ? sql`and value > ${Date.parse(page.since)}` : undefined;
  const holds: OverdueHold[] = [];
  for await (const { found, spent } of walkByDeadline((statement) => pool.one(statement), {
    status: "held",
    within: sql`value <= ${NOW_MS} ${since}`,
    columns: sql`id, user_id, \`lines\`, expires_at`,
    ...("after" in page ? { after: page.after } : { backwards: true }),
  })) {
    if (spent.length > 0) await deleteSpent(pool, spent);
    if (holds.push(...found) >= page.limit) break;
  }
  return holds.slice(0, page.limit);
}

/** The deadline of the hold that has been overdue for longest. It writes nothing. */
export async function findOldestDeadline(ask: Ask): Promise<string | null> {
  for await (const { found } of walkByDeadline(ask, {
    status: "held",
    within: sql`value <= ${NOW_MS}`,
    columns: sql`id, expires_at`,
  })) {
    if (found[0]) return found[0].expiresAt;
  }
  return null;
}
