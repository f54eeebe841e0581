import { z } from "zod";
import type { Fleet } from "../../platform/metrics/fleet.js";
import type { Stats } from "../../platform/metrics/stats.js";
import { utcTime } from "../../platform/operations/schemas.js";
import type { CurrentWaits } from "../../tools/lock-waits/current-waits.js";

const text = z.string().nullable();

const connection = z.object({
  connectionId: z.int(),
  user: text,
  host: text,
  idle: z.boolean(),
  statement: text,
  candidates: z.array(z.string()).optional(),
});

export const currentWaits = z.object({
  waits: z.array(
    z.object({
      kind: z.enum(["row", "metadata"]),
      schema: text,
      table: text,
      index: text,
      mode: text,
      object: z.string().optional(),
      waiter: connection,
      blocker: connection.nullable(),
      waitedMs: z.number(),
      chain: z.array(z.int()),
    }),
  ),
  truncated: z.boolean(),
  transactions: z.array(connection.extend({ openMs: z.number(), rowsLocked: z.int(), rowsChanged: z.int() })),
  unreadable: text,
}) satisfies z.ZodType<CurrentWaits>;

const kind = z.enum(["item", "lock"]);
const mode = z.enum(["observe", "probe", "enforce"]);
const line = z.enum(["timeouts", "versionConflicts", "meanHoldMs", "slowWaits"]);

const subject = z.object({
  kind,
  name: z.string(),
  mode,
  recentCalls: z.int(),
  health: z.record(line, z.object({ value: z.number().nullable(), limit: z.number(), ok: z.boolean().nullable() })),
  nextStage: z
    .object({
      mode,
      verdict: z.enum(["ready", "not_ready", "too_few_attempts"]),
      attempts: z.int(),
      minAttempts: z.int(),
      crossed: z.array(line),
    })
    .nullable(),
});

export const stats = z.object({
  startedAt: utcTime,
  at: utcTime,
  queues: z.record(z.enum(["purchases", "changes", "expiries", "locks"]), z.int()),
  breaker: z.object({ open: z.boolean(), trips: z.int() }).nullable(),
  outcomes: z.array(z.object({ kind, call: z.string(), code: z.string(), count: z.int() })),
  reserveLatency: z.object({ boundsMs: z.array(z.number()), counts: z.array(z.int()) }),
  subjects: z.array(subject),
  activeSkus: z.array(z.string()),
  ownedSkus: z.array(z.string()),
  forwardedCalls: z.int(),
  ordersShed: z.int(),
}) satisfies z.ZodType<Stats>;

export const fleet = z.object({
  scope: z.enum(["fleet", "process"]),
  gateways: z.array(
    stats.extend({
      id: z.string(),
      host: z.string(),
      pid: z.int(),
      uptimeMs: z.number(),
      items: z.array(
        stats.pick({ outcomes: true, reserveLatency: true }).extend({ sku: z.string(), watchedMs: z.number() }),
      ),
      state: z.enum(["live", "silent", "closed"]),
    }),
  ),
}) satisfies z.ZodType<Fleet>;
