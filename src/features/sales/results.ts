import { z } from "zod";
import { metadata } from "../../ledger/values.js";
import { utcTime } from "../../platform/operations/schemas.js";
import type { Reservation } from "./types.js";
import { RESERVATION_STATUSES } from "./types.js";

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
      transferred: z.int().exactOptional(),
      without: z.array(z.string()).exactOptional(),
    }),
  ),
  createdAt: utcTime,
  updatedAt: utcTime,
  confirmedAt: utcTime.nullable(),
  expiresAt: utcTime.nullable(),
  paymentId: z.string().nullable(),
  secondPayments: z.array(z.string()).exactOptional(),
  transferredFrom: z.string().exactOptional(),
  metadata: metadata.nullable(),
}) satisfies z.ZodType<Reservation>;

z.globalRegistry.add(reservation, { id: "Reservation" });
