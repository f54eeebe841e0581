import type { TypedEvent } from "../../ledger/events.js";
import { groupBy } from "../../ledger/group-by.js";
import type { FeedIndex } from "../feed/feed-index.js";
import { catchUp } from "../feed/feed-index.js";
import { eventsOfReservations } from "../feed/search-events.js";
import { pageOfReservations } from "../sales/storage/lookups.js";
import type { Reservation } from "../sales/types.js";
import { findPayBacksOf } from "./pay-backs.js";
import { MATCHED_FIELDS, type Match, type Matches } from "./types.js";

const MOST_MATCHES = 50;

export type GetReservation = (id: string) => Promise<Reservation | null>;

export async function historyOf(index: FeedIndex, get: GetReservation, id: string): Promise<TypedEvent[] | null> {
  const reservation = await get(id);
  return reservation && eventsOfReservations(index.pace.pool, [reservation.id], (await catchUp(index)).indexed);
}

/** Takes the text for each kind of id in turn. */
export async function findByAnyId(index: FeedIndex, get: GetReservation, text: string): Promise<Matches> {
  const { pool } = index.pace;
  const { indexed } = await catchUp(index);
  const hits: { field: Match["matchedBy"][number]; reservation: Reservation }[] = [];
  // A pasted id often has a space at one end, but a key may really have one.
  for (const value of new Set([text, text.trim()].filter(Boolean))) {
    for (const field of MATCHED_FIELDS) {
      const query = { [field]: value, order: "newest", limit: MOST_MATCHES + 1 } as const;
      const found = field === "id" ? [await get(value)] : (await pageOfReservations(index, query)).reservations;
      for (const reservation of found) if (reservation) hits.push({ field, reservation });
    }
  }
  const byId = groupBy(hits, ({ reservation }) => reservation.id);
  const ids = [...byId.keys()].sort().reverse().slice(0, MOST_MATCHES);
  const [events, due] = [await eventsOfReservations(pool, ids, indexed), await findPayBacksOf(pool, ids)];
  const matches = ids.map((id): Match => {
    const own = byId.get(id) ?? [];
    return {
      matchedBy: [...new Set(own.map(({ field }) => field))],
      reservation: own[0]?.reservation as Reservation,
      history: events.filter(({ reservationId }) => reservationId === id),
      toPayBack: due.flatMap(({ reservation, ...payment }) => (reservation.id === id ? payment : [])),
    };
  });
  return { matches, more: byId.size > ids.length };
}
