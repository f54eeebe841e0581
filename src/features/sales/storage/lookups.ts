import { invalidRequest } from "../../../ledger/errors.js";
import { DEFAULT_PAGE_SIZE } from "../../../ledger/values.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import type { FeedIndex } from "../../feed/feed-index.js";
import { catchUp } from "../../feed/feed-index.js";
import type { Marks } from "../../feed/marks.js";
import { findItems, findRehearsals } from "../../items/item-queries.js";
import type { ListReservationsQuery } from "../inputs.js";
import type { StoredReservation } from "../reservation.js";
import type { ReservationPage } from "../types.js";
import type { Ask, Deadline } from "./deadlines.js";
import { byDeadline, walkByDeadline } from "./deadlines.js";
import type { Filters, Lead } from "./find-reservations.js";
import { countLedBy, matches, showReservations, walkById } from "./find-reservations.js";

const LAST_ID_MS = 2 ** 48 - 1;
/** Counting notes further than this costs more than choosing well saves. */
const MANY_NOTES = 2000;

/** Unless the newest are to come first, held or expired reservations come by deadline. */
export async function pageOfReservations(index: FeedIndex, query: ListReservationsQuery): Promise<ReservationPage> {
  const { pool } = index.pace;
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
    newestFirst: query.order === "newest",
  };
  // The feed has nothing of a rehearsal, and a checkout that looks up its user's order must not wait for the index.
  const narrow = filters.userId !== undefined ? "userId" : item?.settings.rehearsal ? "itemId" : null;
  const needsIndex =
    [filters.idempotencyKey, filters.paymentId, filters.from, filters.to].some(Boolean) ||
    (filters.status ?? "held") !== "held";
  if (!narrow && needsIndex) filters.ids = idsIn(filters, await catchUp(index));

  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const isByDeadline = (filters.status === "held" || filters.status === "expired") && !filters.newestFirst;
  const after = query.after ? readCursor(query.after, isByDeadline) : undefined;
  const lead = narrow ?? (await quickestLead(pool, filters, isByDeadline));
  const ask: Ask = (statement) => pool.one(statement);
  const found: StoredReservation[] = [];
  if (isByDeadline && lead === "status") {
    for await (const step of walkByDeadline(ask, { status: filters.status as "held", after, wanted: limit + 1 })) {
      if (found.push(...step.found.filter((row) => matches(row, filters))) > limit) break;
    }
  } else if (isByDeadline) {
    for await (const rows of walkById(ask, lead, filters)) {
      found.push(...rows.filter((row) => !after || byDeadline(row, after) > 0));
      found.sort(byDeadline).splice(limit + 1);
    }
  } else
    for await (const rows of walkById(ask, lead, { ...filters, after: after?.id, wanted: limit + 1 }))
      if (found.push(...rows) > limit) break;

  const last = found.length > limit ? found[limit - 1] : undefined;
  const next = last && (isByDeadline ? `${last.id}_${Date.parse(last.expiresAt ?? "")}` : last.id);
  return { reservations: await showReservations(pool, found.slice(0, limit)), next: next ?? null };
}

/** The marks say by how much at most the time in an id has differed from its reservation's creation. */
function idsIn({ from, to }: Filters, { idsAheadMs, idsBehindMs }: Marks): Filters["ids"] {
  const startAt = (ms: number): string => Math.max(0, Math.min(ms, LAST_ID_MS)).toString(16).padStart(12, "0");
  return {
    least: startAt(from ? Date.parse(from) - idsBehindMs : 0),
    below: startAt(to ? Date.parse(to) + idsAheadMs : LAST_ID_MS),
  };
}

function readCursor(cursor: string, isByDeadline: boolean): Deadline {
  const [id = "", deadlineMs] = cursor.split("_");
  if (isByDeadline !== Boolean(deadlineMs))
    throw invalidRequest("after", "must be the `next` of a page with the same filters");
  return { id, expiresAt: deadlineMs ? new Date(Number(deadlineMs)).toISOString() : null };
}

/** The filter that matches fewest. Among those that all match many, one whose notes are in the page's order. */
async function quickestLead(pool: ConnectionPool, filters: Filters, isByDeadline: boolean): Promise<Lead | null> {
  const given = (["paymentId", "idempotencyKey", "itemId", "status"] as const).filter(
    (name) => filters[name] !== undefined,
  );
  if (given.length < 2) return given[0] ?? null;
  const counts = await pool.read((session) => session.all(given.map((name) => countLedBy(name, filters, MANY_NOTES))));
  const fewest = Math.min(...counts);
  return fewest === MANY_NOTES && isByDeadline ? "status" : (given[counts.indexOf(fewest)] ?? null);
}
