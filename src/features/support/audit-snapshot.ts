import { sql } from "drizzle-orm";
import { blockOf } from "../../platform/ids.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, select } from "../../platform/mysql/query.js";
import { ReadLimit } from "../../platform/mysql/read-limit.js";
import type { Session } from "../../platform/mysql/session.js";
import { readSalt } from "../feed/salt.js";
import { holdersOf } from "../sales/limits.js";
import { countedQuantityOf, itemIdsOf, ordinalsIn, unitsIn } from "../sales/reservation.js";
import type { Ask } from "../sales/storage/deadlines.js";
import { totalDigest } from "../sales/storage/digests.js";
import { isAmong, NOTES, type Note } from "../sales/storage/notes.js";
import { RESERVATIONS } from "../sales/storage/rows.js";
import { notes, reservations } from "../sales/storage/tables.js";
import { unitStateOf } from "../sales/transitions.js";

const BLOCKS_AT_ONCE = 128;
const RENEWALS_IN_A_TIMEOUT = 10;

/** What a user has of an item. `digest` is that of their total, in hexadecimal. */
export type Holding = { itemId: number; digest: string; units: number };

/** One reservation's part of one item. `holdings` is what that counts for its user and for each of its identities. */
export type Share = {
  itemId: number;
  units: number;
  state: ReturnType<typeof unitStateOf>;
  ordinals: number[];
  holdings: (Holding & { userId: string })[];
};

/** Keeps putting off the session's deadline, so that only a single read can run out of time. */
export function askWithoutEnd(session: Session, timeoutMs: number): Ask {
  let renewedAt = performance.now();
  return async (statement) => {
    if (performance.now() - renewedAt > timeoutMs / RENEWALS_IN_A_TIMEOUT) {
      renewedAt = performance.now();
      session.setDeadline(timeoutMs);
      session.readLimit = undefined;
      session.readLimit = await session.one(ReadLimit.within(timeoutMs));
    }
    return session.one(statement);
  };
}

/** Visits every share of these items once. */
export async function forEachShare(ask: Ask, itemIds: readonly number[], visit: (share: Share) => void): Promise<void> {
  const [{ read }, salt] = [layoutOf(RESERVATIONS), await ask(readSalt)];
  for (let last: Note | undefined; ; ) {
    const later = itemIds.filter((id) => id > (last?.value ?? 0));
    const rest = last ? sql`value = ${last.value} and ids > ${Buffer.from(last.ids, "hex")}` : sql`false`;
    const some = await ask(
      select(
        sql`select kind, value, lower(hex(ids)) as ids from ${notes} as note
          where kind = ${NOTES.item} and (${rest} or ${later.length > 0 ? sql`value in (${list(later)})` : sql`false`})
          order by note.value, note.ids limit ${BLOCKS_AT_ONCE}`,
        (note: Note) => note,
      ),
    );
    if (some.length === 0) return;
    const rows = await ask(
      select(
        sql`select id, user_id, status, \`lines\`, identities
          from ${reservations} force index (primary) where ${isAmong(some.map(({ ids }) => ids))}`,
        read,
      ),
    );
    // A cart is read again with each of its items, and counts for the one whose note led to it.
    const noted = new Set(some.map(({ value, ids }) => `${value} ${ids}`));
    for (const row of rows) {
      const { id, status, lines } = row;
      const holders = holdersOf(row).map((holder) => [holder, totalDigest(salt, holder)] as const);
      const state = unitStateOf(status);
      for (const itemId of new Set(itemIdsOf(lines))) {
        if (!noted.has(`${itemId} ${blockOf(id)}`)) continue;
        const [units, ordinals] = state === "available" ? [0, []] : [unitsIn(lines, itemId), ordinalsIn(lines, itemId)];
        const counted = state === "available" ? 0 : unitsIn(lines, itemId, countedQuantityOf);
        const holdings = holders.map(([userId, digest]) => ({ itemId, userId, digest, units: counted }));
        visit({ itemId, units, state, ordinals, holdings });
      }
    }
    if (some.length < BLOCKS_AT_ONCE) return;
    last = some.at(-1);
  }
}
