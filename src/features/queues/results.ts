import { z } from "zod";
import { utcTime } from "../../platform/operations/schemas.js";
import { line } from "../sales/inputs.js";
import type { Entry, Queue } from "./types.js";
import { ENTRY_STATES, SITUATIONS, WAIT_REASONS } from "./types.js";

const reason = z.enum(WAIT_REASONS).nullable();

export const queue = z.object({
  name: z.string(),
  skus: z.array(z.string()),
  grants: z.enum(["turn", "hold"]),
  startsAt: utcTime.nullable(),
  drawAt: utcTime.nullable(),
  endsAt: utcTime.nullable(),
  grantMs: z.int(),
  maxActive: z.int(),
  strict: z.boolean(),
  absentAfterMs: z.int(),
  returnUrl: z.string().nullable(),
  locale: z.string().nullable(),
  title: z.string().nullable(),
  createdAt: utcTime,
  counts: z.record(z.enum([...ENTRY_STATES, "absent"]), z.int()),
  draw: z.object({ hash: z.string(), seed: z.string().nullable() }).nullable(),
  perSecond: z.number(),
  reason,
  ended: z.boolean(),
}) satisfies z.ZodType<Queue>;

export const entry = z.object({
  queue: z.string(),
  userId: z.string(),
  state: z.enum(ENTRY_STATES),
  situation: z.enum(SITUATIONS),
  missedTurn: z.boolean(),
  opensAt: utcTime.nullable(),
  lines: z.array(line).nullable(),
  position: z.int().nullable(),
  ahead: z.int().nullable(),
  estimatedWaitMs: z.int().nullable(),
  pollAfterMs: z.int(),
  reason,
  grantedUntil: utcTime.nullable(),
  reservationId: z.string().nullable(),
  token: z.string(),
}) satisfies z.ZodType<Entry>;

z.globalRegistry.add(queue, { id: "Queue" }).add(entry, { id: "Entry" });
