import { z } from "zod";
import type { CurrentWaits } from "../diagnostics/current-waits.js";

const text = z.string().nullable();

const connection = z.object({ connectionId: z.int(), user: text, host: text, idle: z.boolean(), statement: text });

export const currentWaits = z.object({
  waits: z.array(
    z.object({
      kind: z.enum(["row", "metadata"]),
      schema: text,
      table: text,
      index: text,
      mode: text,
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
