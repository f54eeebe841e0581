import { invalidRequest } from "../../../ledger/errors.js";
import { DEFAULT_PAGE_SIZE } from "../../../ledger/values.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { findItems, findRehearsals } from "../../items/item-queries.js";
import type { ListReservationsQuery } from "../inputs.js";
import { toReservation } from "../reservation.js";
import type { ReservationPage } from "../types.js";
import type { Deadline } from "./hold-queries.js";
import { countLedBy, type Filters, isByDeadline, type Lead, listMatching } from "./lookup-queries.js";

const LEADS = ["paymentId", "userId", "idempotencyKey", "itemId", "status"] as const;
/** Counting an index's entries further than this costs more than choosing well saves. */
const MANY_ROWS = 2000;
const LAST_ID_MS = 2 ** 48 - 1;

/** The most by which the time in an id has differed from its reservation's creation. */
export type ClockGaps = { idsAheadMs: number; idsBehindMs: number };

/** Unless the newest are to come first, held or expired reservations come by deadline, which is their index's order. */
export async function pageOfReservations(
  pool: ConnectionPool,
  query: ListReservationsQuery,
  gaps?: ClockGaps,
): Promise<ReservationPage> {
  const [[item], rehearsals] = await pool.read((session) =>
    session.all([findItems(query.sku ? [query.sku] : []), findRehearsals]),
  );
  if (query.sku && !item) return { reservations: [], next: null };
  const filters: Filters = {
    userId: query.userId?.toString(),
    idempotencyKey: query.idempotencyKey ?? undefined,
    paymentId: query.paymentId ?? undefined,
    itemId: item?.settings.id,
    status: query.status ?? undefined,
    hiddenItemIds: item ? [] : rehearsals.map(({ id }) => id),
    from: query.from ? new Date(query.from).toISOString() : undefined,
    to: query.to ? new Date(query.to).toISOString() : undefined,
    // The gaps are learnt from the feed, which has nothing of a rehearsal.
    ids: gaps && !item?.settings.rehearsal ? idsIn(query, gaps) : undefined,
    newestFirst: query.order === "newest",
  };
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const byDeadline = isByDeadline(filters);
  const after = query.after ? readCursor(query.after, byDeadline) : undefined;
  const found = await pool.one(listMatching(await quickestLead(pool, filters), filters, after, limit + 1));

  const last = found.length > limit ? found[limit - 1] : undefined;
  const next = last && (byDeadline ? `${last.id}_${Date.parse(last.expiresAt ?? "")}` : last.id);
  return { reservations: found.slice(0, limit).map(toReservation), next: next ?? null };
}

function idsIn({ from, to }: ListReservationsQuery, { idsAheadMs, idsBehindMs }: ClockGaps): Filters["ids"] {
  const firstIdAt = (ms: number): Buffer =>
    Buffer.from(Math.max(0, ms).toString(16).padStart(12, "0").padEnd(32, "0"), "hex");
  return {
    least: firstIdAt(from ? Date.parse(from) - idsBehindMs : 0),
    below: firstIdAt(to ? Date.parse(to) + idsAheadMs : LAST_ID_MS),
  };
}

function readCursor(cursor: string, byDeadline: boolean): Deadline {
  const [id = "", deadlineMs] = cursor.split("_");
  if (byDeadline !== Boolean(deadlineMs))
    throw invalidRequest("after", "must be the `next` of a page with the same filters");
  return { id, expiresAt: deadlineMs ? new Date(Number(deadlineMs)).toISOString() : null };
}

/** The filter that matches fewest. Among those that all match many, one whose index is in the page's order. */
async function quickestLead(pool: ConnectionPool, filters: Filters): Promise<Lead> {
  const given = LEADS.filter((name) => filters[name] !== undefined);
  if (given.length < 2) return given[0] ?? null;
  const counts = await pool.read((session) => session.all(given.map((name) => countLedBy(name, filters, MANY_ROWS))));
  const fewest = Math.min(...counts);
  return fewest === MANY_ROWS && isByDeadline(filters) ? "status" : (given[counts.indexOf(fewest)] ?? null);
}
