import { z } from "zod";
import { eventPaging, eventTypes, listEventsQuery } from "../../features/feed/inputs.js";
import { listItemsQuery, skuList } from "../../features/items/inputs.js";
import { listReservationsQuery } from "../../features/sales/inputs.js";
import { RESERVATION_STATUSES, type Reservation } from "../../features/sales/types.js";
import { AUDIT_CHECKS, type Audit } from "../../features/support/types.js";
import type { Event } from "../../ledger/events.js";
import { groupBy } from "../../ledger/group-by.js";
import { ITEM_STATES, type Item } from "../../ledger/item.js";
import { fields, key, metadata, name, pageSize, text } from "../../ledger/values.js";
import { PROBLEM_TYPE, type ProblemCode, STATUS_OF } from "../problem.js";

export const nothing = fields({});
export const skuParams = fields({ sku: name });
export const idParams = fields({ id: key });

/**
 * Clients encode other characters in different ways, and a header that is sent twice arrives as "a, b". Either would be
 * another key than the caller's, under which a retry buys again.
 */
const headerKey = text(
  /^(?!.*, )[ -~]{1,255}$/,
  "sent once, as 1 to 255 printable ASCII characters with no space after a comma. A batch takes any key",
).meta({ pattern: "^[ -~]+$", minLength: 1, maxLength: 255, not: { pattern: ", " } });
export const idempotencyHeaders = z.object({ "idempotency-key": headerKey });

const digitsToNumber = (value: unknown): unknown =>
  typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
export const limit = z.preprocess(digitsToNumber, pageSize).optional();
const asList = (value: unknown): unknown => (typeof value === "string" ? [value] : value);
export const listItemsQueryString = listItemsQuery
  .extend({ after: name.optional(), before: name.optional(), limit, sku: z.preprocess(asList, skuList).optional() })
  .refine(({ sku, after, before, limit }) => !sku || (after ?? before ?? limit) === undefined, {
    path: ["sku"],
    error: "cannot be given with before, after or limit",
  });
export const listReservationsQueryString = listReservationsQuery.extend({ userId: name.optional(), limit });
export const listEventsQueryString = listEventsQuery.extend({
  limit,
  types: z.preprocess(asList, eventTypes).optional(),
});
export const eventPagingString = eventPaging.extend({ limit });

export const utcTime = z.string().meta({ format: "date-time" });

export const item = z.object({
  sku: z.string(),
  stock: z.int(),
  available: z.int(),
  held: z.int(),
  sold: z.int(),
  short: z.int(),
  sellable: z.int(),
  state: z.enum(ITEM_STATES),
  shards: z.int(),
  shardStock: z.array(z.int()),
  perUserLimit: z.int().nullable(),
  opensAt: utcTime.nullable(),
  closesAt: utcTime.nullable(),
  paused: z.boolean(),
  cancelledAt: utcTime.nullable(),
  pools: z.array(z.string()),
  category: z.string().nullable(),
  maxHoldMs: z.int().nullable(),
  hasUnits: z.boolean(),
  secret: z.boolean(),
}) satisfies z.ZodType<Item>;

export const itemPage = z.object({ items: z.array(item), next: z.string().nullable() });
export const namedItems = z.object({ items: z.array(item.nullable()) });

export const audit = z.object({
  ok: z.boolean(),
  problems: z.array(z.object({ check: z.enum(AUDIT_CHECKS), message: z.string() })),
}) satisfies z.ZodType<Audit>;

export const reservation = z.object({
  id: z.string(),
  userId: z.string(),
  status: z.enum(RESERVATION_STATUSES),
  lines: z.array(
    z.object({
      sku: z.string(),
      quantity: z.int(),
      refunded: z.int(),
      units: z.array(z.string()).exactOptional(),
      secret: z.literal(true).exactOptional(),
      archived: z.literal(true).exactOptional(),
    }),
  ),
  createdAt: utcTime,
  updatedAt: utcTime,
  confirmedAt: utcTime.nullable(),
  expiresAt: utcTime.nullable(),
  paymentId: z.string().nullable(),
  secondPayments: z.array(z.string()).exactOptional(),
  metadata: metadata.nullable(),
}) satisfies z.ZodType<Reservation>;

export const reservationPage = z.object({ reservations: z.array(reservation), next: z.string().nullable() });

export const event = z.object({
  id: z.string(),
  at: utcTime,
  type: z.string(),
  reservationId: z.string().optional(),
  sku: z.string().optional(),
  data: z.record(z.string(), z.unknown()),
}) satisfies z.ZodType<Event>;

export const eventPage = z.object({ events: z.array(event), next: z.string() });

export const health = z.object({ ok: z.boolean() });

const problem = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: z.string(),
  field: z.string().optional(),
  sku: z.string().optional(),
  available: z.int().optional(),
  held: z.int().optional(),
  limit: z.int().optional(),
  used: z.int().optional(),
  queue: z.string().optional(),
  units: z.array(z.string()).optional(),
  largest: z.int().optional(),
  retryAfterMs: z.int().optional(),
  opensAt: utcTime.optional(),
  closesAt: utcTime.optional(),
  reservation: reservation.optional(),
});

z.globalRegistry.add(item, { id: "Item" }).add(reservation, { id: "Reservation" }).add(problem, { id: "Problem" });

const ON_EVERY_ROUTE: ProblemCode[] = [
  "invalid_request",
  "unauthorized",
  "forbidden",
  "internal",
  "busy",
  "unavailable",
];

/** The error responses of a route under /v1. */
export function problems(...codes: ProblemCode[]): Record<never, never> {
  return onlyProblems(...ON_EVERY_ROUTE, ...codes);
}

/** Error responses, each described by the codes that it can carry. */
export function onlyProblems(...codes: ProblemCode[]): Record<never, never> {
  const byStatus = groupBy(codes, (code) => STATUS_OF[code]);
  const content = { [PROBLEM_TYPE]: { schema: problem } };
  return Object.fromEntries(
    Array.from(byStatus, ([status, some]) => [status, { description: some.join(", "), content }]),
  );
}
