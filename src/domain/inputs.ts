import { z } from "zod";
import { flag, key, metadata, name, time, units, userId, wholeNumber } from "./values.js";

export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, "must be an object");
}

/** The length is checked before the entries, so that a huge list is refused at once. */
function list<Entry extends z.ZodType>(entry: Entry, least: number, most: number): z.ZodArray<Entry> {
  const rule = `must be a list of ${least} to ${most} entries`;
  const entries = z.array(entry, rule).min(least).max(most);
  const bounded = z.preprocess((value) => (Array.isArray(value) && value.length > most ? null : value), entries);
  return bounded as unknown as z.ZodArray<Entry>;
}

export const createItemInput = fields({
  sku: name,
  stock: units(0),
  shards: wholeNumber(1, 256).nullish(),
  perUserLimit: units(1).nullish(),
  opensAt: time.nullish(),
  closesAt: time.nullish(),
  paused: flag.nullish(),
  pools: list(name, 0, 8).nullish(),
  category: name.nullish(),
})
  .refine(({ opensAt, closesAt }) => !opensAt || !closesAt || Date.parse(opensAt) < Date.parse(closesAt), {
    path: ["closesAt"],
    error: "must be later than opensAt",
  })
  .refine(({ sku, pools }) => !pools || new Set([sku, ...pools]).size === pools.length + 1, {
    path: ["pools"],
    error: "must name other items, each once",
  });

export const pageSize = wholeNumber(1, 1000);
export const listItemsQuery = fields({ after: name.nullish(), limit: pageSize.nullish() });

/** Over HTTP the idempotency key travels in a header, so the body has everything else. */
export const reserveBody = fields({
  userId,
  lines: list(fields({ sku: name, quantity: wholeNumber(1, 1_000_000) }), 1, 100),
  holdMs: wholeNumber(100, 7 * 24 * 60 * 60 * 1000).nullish(),
  waitMs: wholeNumber(0, 30_000).nullish(),
  confirm: flag.nullish(),
  paymentId: key.nullish(),
  metadata: metadata.nullish(),
});
export const reserveInput = fields({ ...reserveBody.shape, idempotencyKey: key });

export const confirmInput = fields({ paymentId: key.nullish() });

export type CreateItemInput = z.output<typeof createItemInput>;
export type ListItemsQuery = z.output<typeof listItemsQuery>;
export type ReserveInput = z.output<typeof reserveInput>;
export type ConfirmInput = z.output<typeof confirmInput>;
