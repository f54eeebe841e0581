import { z } from "zod";
import { reservation } from "../../features/sales/results.js";
import { groupBy } from "../../ledger/group-by.js";
import { fields, text } from "../../ledger/values.js";
import { utcTime } from "../../platform/operations/schemas.js";
import type { ProblemCode } from "../problem.js";
import { PROBLEM_TYPE, statusOf } from "../problem.js";

export const nothing = fields({});

/**
 * Clients encode other characters in different ways, and a header that is sent twice arrives as "a, b". Either would be
 * another key than the caller's, under which a retry buys again.
 */
const headerKey = text(
  /^(?!.*, )[ -~]{1,255}$/,
  "sent once, as 1 to 255 printable ASCII characters with no space after a comma. A batch takes any key",
).meta({ pattern: "^[ -~]+$", minLength: 1, maxLength: 255, not: { pattern: ", " } });
export const idempotencyHeaders = z.object({ "idempotency-key": headerKey });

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

z.globalRegistry.add(problem, { id: "Problem" });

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
  const byStatus = groupBy(codes, (code) => statusOf(code));
  const content = { [PROBLEM_TYPE]: { schema: problem } };
  return Object.fromEntries(
    Array.from(byStatus, ([status, some]) => [status, { description: some.join(", "), content }]),
  );
}
