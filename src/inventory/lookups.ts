import { invalidRequest } from "../domain/errors.js";
import type { ListReservationsQuery } from "../domain/inputs.js";
import { toReservation } from "../domain/records.js";
import type { ReservationPage } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE } from "../domain/values.js";
import { findItems } from "../mysql/item-queries.js";
import {
  countLedBy,
  type Deadline,
  type Filters,
  hasDeadline,
  type Lead,
  listMatching,
} from "../mysql/lookup-queries.js";
import type { Pool } from "../mysql/pool.js";
import { findRehearsals } from "../mysql/rehearsal-queries.js";

const LEADS = ["paymentId", "userId", "idempotencyKey", "itemId", "status"] as const;
/** Counting an index's entries further than this costs more than choosing well saves. */
const MANY_ROWS = 2000;

/** Oldest first. Held or expired reservations come by deadline, which is their index's order. */
export async function pageOfReservations(pool: Pool, query: ListReservationsQuery): Promise<ReservationPage> {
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
  };
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const byDeadline = hasDeadline(filters.status);
  const after = query.after ? readCursor(query.after, byDeadline) : undefined;
  const found = await pool.one(listMatching(await quickestLead(pool, filters), filters, after, limit + 1));

  const last = found.length > limit ? found[limit - 1] : undefined;
  const next = last && (byDeadline ? `${last.id}_${Date.parse(last.expiresAt ?? "")}` : last.id);
  return { reservations: found.slice(0, limit).map(toReservation), next: next ?? null };
}

function readCursor(cursor: string, byDeadline: boolean): Deadline {
  const [id = "", deadlineMs] = cursor.split("_");
  if (byDeadline !== Boolean(deadlineMs))
    throw invalidRequest("after", "must be the `next` of a page with the same filters");
  return { id, expiresAt: deadlineMs ? new Date(Number(deadlineMs)).toISOString() : null };
}

/** The filter that matches fewest. Among those that all match many, one whose index is in the page's order. */
async function quickestLead(pool: Pool, filters: Filters): Promise<Lead> {
  const given = LEADS.filter((name) => filters[name] !== undefined);
  if (given.length < 2) return given[0] ?? null;
  const counts = await pool.read((session) => session.all(given.map((name) => countLedBy(name, filters, MANY_ROWS))));
  const fewest = Math.min(...counts);
  return fewest === MANY_ROWS && hasDeadline(filters.status) ? "status" : (given[counts.indexOf(fewest)] ?? null);
}
