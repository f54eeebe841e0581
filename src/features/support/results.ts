import { z } from "zod";
import { utcTime } from "../../platform/operations/schemas.js";
import { event } from "../feed/results.js";
import { reservation } from "../sales/results.js";
import { PAY_BACK_CAUSES } from "../sales/types.js";
import { MATCHED_FIELDS } from "./types.js";

export const payBack = z.object({
  paymentId: z.string().nullable(),
  cause: z.enum(PAY_BACK_CAUSES),
  lines: z.array(
    z.object({
      sku: z.string(),
      quantity: z.int(),
      cancelled: z.string().optional(),
      share: z.literal(true).optional(),
    }),
  ),
  since: utcTime,
});

export const match = z.object({
  matchedBy: z.array(z.enum(MATCHED_FIELDS)),
  reservation,
  history: z.array(event),
  toPayBack: z.array(payBack),
});

export const salesRow = z.object({
  sku: z.string(),
  start: utcTime,
  held: z.int(),
  sold: z.int(),
  refunded: z.int(),
  expired: z.int(),
});
