import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { isFailure } from "../../../ledger/failure.js";
import { groupBy } from "../../../ledger/group-by.js";
import { layoutOf } from "../../../platform/mysql/layout.js";
import type { Query } from "../../../platform/mysql/query.js";
import { select } from "../../../platform/mysql/query.js";
import type { OverdueHold, OverduePage } from "../expire-holds.js";
import type { StoredReservation } from "../reservation.js";
import type { Note } from "./notes.js";
import { deleteNotes, isAmong, NOTES, selectNotes, statusNote } from "./notes.js";
import { RESERVATIONS } from "./rows.js";
import { reservations } from "./tables.js";

export type Ask = <Result>(query: Query<Result>) => Promise<Result>;
export type Deadline = Pick<StoredReservation, "id" | "expiresAt">;

/** A note stands for 1 to 64 reservations, so a walk begins with few and takes more while they yield little. */
export const NOTES_AT_ONCE = { first: 16, most: 512 };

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
};

/** The reservations of a status by deadline and id, a few at a time, and the notes that have led to none. */
export async function* walkByDeadline(
  ask: Ask,
  { status, after, within = sql`true`, backwards = false, columns = sql`*` }: Walk,
): AsyncGenerator<{ found: StoredReservation[]; spent: Note[] }> {
  const [past, direction] = backwards ? [sql`<`, sql`desc`] : [sql`>`, sql`asc`];
  const from = ({ value, ids }: Note, orAt?: SQL): SQL =>
    sql`(value ${past} ${value} or value = ${value} and note.ids ${past}${orAt} ${Buffer.from(ids, "hex")})`;
  let start = after ? from(statusNote(after.id, { ...after, status }), sql`=`) : sql`true`;
  for (let limit = NOTES_AT_ONCE.first; ; limit = Math.min(2 * limit, NOTES_AT_ONCE.most)) {
    const some = await ask(
      selectNotes(
        sql`kind = ${NOTES[status]} and ${within} and ${start} order by value ${direction}, note.ids ${direction} limit ${limit}`,
      ),
    );
    if (some.length === 0) return;
    const rows = await ask(
      select(
        sql`select ${columns} from ${reservations} force index (primary) where ${isAmong(some.map(({ ids }) => ids))} and status = ${status}`,
        layoutOf(RESERVATIONS).read,
      ),
    );
    const textOf = ({ value, ids }: Note): string => `${value} ${ids}`;
    const byNote = groupBy(rows, (row) => textOf(statusNote(row.id, { status, expiresAt: row.expiresAt })));
    const found = some
      .flatMap((note) => byNote.get(textOf(note)) ?? [])
      .filter((row) => !after || byDeadline(row, after) > 0);
    yield {
      found: found.sort((a, b) => byDeadline(a, b) * (backwards ? -1 : 1)),
      spent: some.filter((note) => !byNote.has(textOf(note))),
    };
    if (some.length < limit) return;
    start = from(some.at(-1) as Note);
  }
}

const NOW_MS = sql`timestampdiff(microsecond, '1970-01-01', utc_timestamp(3)) div 1000`;

/**
 * By the database's clock. It reads only what routes a hold, since the round reads the whole row under its locks.
 * A note whose deadline has passed gains no more holds, so one that has none left is deleted on the way.
 */
export async function findOverdueHolds(ask: Ask, page: OverduePage): Promise<OverdueHold[]> {
  const since = "since" in page && page.since !== null ? sql`and value > ${Date.parse(page.since)}` : undefined;
  const holds: OverdueHold[] = [];
  for await (const { found, spent } of walkByDeadline(ask, {
    status: "held",
    within: sql`value <= ${NOW_MS} ${since}`,
    columns: sql`id, user_id, \`lines\`, expires_at`,
    ...("after" in page ? { after: page.after } : { backwards: true }),
  })) {
    // A note that is locked is left for the next sweep.
    await ask(deleteNotes(spent)).catch((error: unknown) => {
      if (!isFailure(error, "lock_wait", "deadlock")) throw error;
    });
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
