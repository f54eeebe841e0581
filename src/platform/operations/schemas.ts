import { z } from "zod";

// What the schemas of results and query strings share.

export const utcTime = z.string().meta({ format: "date-time" });

export const onlyOk = z.object({ ok: z.boolean() });

export function auditOf(checks: readonly string[]): z.ZodType {
  return onlyOk.extend({ problems: z.array(z.object({ check: z.enum(checks), message: z.string() })) });
}

/** A query string has only text. */
export function numberInQuery(schema: z.ZodType): z.ZodType {
  const toNumber = (value: unknown): unknown =>
    typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
  return z.preprocess(toNumber, schema);
}

/** A name that comes once in a query string is a list of one. */
export function listInQuery(schema: z.ZodType): z.ZodType {
  return z.preprocess((value) => (typeof value === "string" ? [value] : value), schema);
}
