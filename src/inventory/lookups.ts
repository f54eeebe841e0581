import { NIL } from "uuid";
import { invalidRequest } from "../domain/errors.js";
import type { ListReservationsQuery } from "../domain/inputs.js";
import { type StoredReservation, toReservation } from "../domain/records.js";
import type { ReservationPage } from "../domain/types.js";
import { DEFAULT_PAGE_SIZE } from "../domain/values.js";
import { findItems } from "../mysql/item-queries.js";
import {
  countWithStatus,
  type Filters,
  hasDeadline,
  type Lead,
  listByDeadline,
  listById,
} from "../mysql/lookup-queries.js";
import type { Pool } from "../mysql/pool.js";

/** The filters by how few reservations they tend to match. */
const LEADS = ["paymentId", "userId", "idempotencyKey", "itemId", "status"] as const;
/** A status with fewer reservations than this is quicker to go through than an item that may have millions. */
const RARE_STATUS_ROWS = 5000;

/** Oldest first. Held or expired reservations with no other filter come by deadline, which is their index's order. */
export async function pageOfReservations(pool: Pool, query: ListReservationsQuery): Promise<ReservationPage> {
  const [item] = await pool.one(findItems(query.sku ? [query.sku] : []));
  if (query.sku && !item) return { reservations: [], next: null };
  const filters: Filters = {
    userId: query.userId?.toString(),
    idempotencyKey: query.idempotencyKey ?? undefined,
    paymentId: query.paymentId ?? undefined,
    itemId: item?.settings.id,
    status: query.status ?? undefined,
  };
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const [id = NIL, deadlineMs] = query.after?.split("_") ?? [];
  const lead = LEADS.find((name) => filters[name] !== undefined) ?? null;

  if (lead === "status" && filters.status && hasDeadline(filters.status)) {
    if (query.after && !deadlineMs) throw invalidRequest("after", "must be the `next` of a page with the same filters");
    const after = deadlineMs ? { id, expiresAt: new Date(Number(deadlineMs)).toISOString() } : undefined;
    const found = await pool.one(listByDeadline(filters.status, after, limit + 1));
    return toPage(found, limit, (last) => `${last.id}_${Date.parse(last.expiresAt ?? "")}`);
  }
  const found = await pool.one(listById(await quickest(pool, lead, filters), filters, id, limit + 1));
  return toPage(found, limit, (last) => last.id);
}

async function quickest(pool: Pool, lead: Lead, { status }: Filters): Promise<Lead> {
  if (status === undefined || (lead !== "itemId" && lead !== "idempotencyKey")) return lead;
  return (await pool.one(countWithStatus(status, RARE_STATUS_ROWS))) < RARE_STATUS_ROWS ? "status" : lead;
}

function toPage(
  found: readonly StoredReservation[],
  limit: number,
  cursorOf: (last: StoredReservation) => string,
): ReservationPage {
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { reservations: found.slice(0, limit).map(toReservation), next: last ? cursorOf(last) : null };
}
