import { z } from "zod";
import type { Event } from "../../ledger/events.js";
import { utcTime } from "../../platform/operations/schemas.js";
import type { ConsumerStatus } from "./consumers.js";
import { CONSUMER_KINDS } from "./consumers.js";

export const event = z.object({
  id: z.string(),
  at: utcTime,
  type: z.string(),
  reservationId: z.string().optional(),
  sku: z.string().optional(),
  data: z.record(z.string(), z.unknown()),
}) satisfies z.ZodType<Event>;

export const consumer = z.object({
  kind: z.enum(CONSUMER_KINDS),
  name: z.string(),
  cursor: z.string(),
  behind: z.int(),
  lagMs: z.int(),
  stalledMs: z.int(),
  failures: z.int(),
  lastFailure: z.object({ at: utcTime, message: z.string() }).nullable(),
  setAside: z.int(),
}) satisfies z.ZodType<ConsumerStatus>;

export const setAsidePage = z.object({
  setAside: z.array(z.object({ event, at: utcTime, reason: z.string(), resending: z.boolean() })),
  next: z.string().nullable(),
});
