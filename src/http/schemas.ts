import { z } from "zod";
import { groupBy } from "../domain/group-by.js";
import { fields, listEventsQuery, listItemsQuery, listReservationsQuery, pageSize } from "../domain/inputs.js";
import {
  AUDIT_CHECKS,
  type Audit,
  type Event,
  type Item,
  RESERVATION_STATUSES,
  type Reservation,
} from "../domain/types.js";
import { key, metadata, name } from "../domain/values.js";
import { PROBLEM_TYPE, type ProblemCode, STATUS_OF } from "./problem.js";

export const nothing = fields({});
export const skuParams = fields({ sku: name });
export const idParams = fields({ id: key });
export const idempotencyHeaders = z.object({ "idempotency-key": key });

const digitsToNumber = (value: unknown): unknown =>
  typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
const limit = z.preprocess(digitsToNumber, pageSize).optional();
export const listItemsQueryString = listItemsQuery.extend({ after: name.optional(), limit });
export const listReservationsQueryString = listReservationsQuery.extend({ userId: name.optional(), limit });
export const listEventsQueryString = listEventsQuery.extend({ limit });

export const utcTime = z.string().meta({ format: "date-time" });

export const item = z.object({
  sku: z.string(),
  stock: z.int(),
  available: z.int(),
  held: z.int(),
  sold: z.int(),
  shards: z.int(),
  shardStock: z.array(z.int()),
  perUserLimit: z.int().nullable(),
  opensAt: utcTime.nullable(),
  closesAt: utcTime.nullable(),
  paused: z.boolean(),
  pools: z.array(z.string()),
  category: z.string().nullable(),
}) satisfies z.ZodType<Item>;

export const itemPage = z.object({ items: z.array(item), next: z.string().nullable() });

export const audit = z.object({
  ok: z.boolean(),
  problems: z.array(z.object({ check: z.enum(AUDIT_CHECKS), message: z.string() })),
}) satisfies z.ZodType<Audit>;

export const reservation = z.object({
  id: z.string(),
  userId: z.string(),
  status: z.enum(RESERVATION_STATUSES),
  lines: z.array(z.object({ sku: z.string(), quantity: z.int(), refunded: z.int() })),
  createdAt: utcTime,
  updatedAt: utcTime,
  confirmedAt: utcTime.nullable(),
  expiresAt: utcTime.nullable(),
  paymentId: z.string().nullable(),
  metadata: metadata.nullable(),
}) satisfies z.ZodType<Reservation>;

export const reservationPage = z.object({ reservations: z.array(reservation), next: z.string().nullable() });

const event = z.object({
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

/** A route's error responses, each described by the codes that it can carry. */
export function problems(...codes: ProblemCode[]): Record<never, never> {
  const byStatus = groupBy([...ON_EVERY_ROUTE, ...codes], (code) => STATUS_OF[code]);
  const content = { [PROBLEM_TYPE]: { schema: problem } };
  return Object.fromEntries(
    Array.from(byStatus, ([status, some]) => [status, { description: some.join(", "), content }]),
  );
}
