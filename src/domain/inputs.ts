import { z } from "zod";
import { RESERVATION_STATUSES } from "./types.js";
import { flag, key, MAX_STOCK, metadata, name, text, time, units, userId, wholeNumber } from "./values.js";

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

const itemSettings = {
  shards: wholeNumber(1, 256).nullish(),
  perUserLimit: units(1).nullish(),
  opensAt: time.nullish(),
  closesAt: time.nullish(),
  paused: flag.nullish(),
  category: name.nullish(),
};

export const createItemInput = fields({
  sku: name,
  stock: units(0),
  ...itemSettings,
  pools: list(name, 0, 8).nullish(),
})
  .refine(({ opensAt, closesAt }) => !opensAt || !closesAt || Date.parse(opensAt) < Date.parse(closesAt), {
    path: ["closesAt"],
    error: "must be later than opensAt",
  })
  .refine(({ sku, pools }) => !pools || new Set([sku, ...pools]).size === pools.length + 1, {
    path: ["pools"],
    error: "must name other items, each once",
  });

export const rehearsalInput = fields({
  stock: units(0),
  shards: itemSettings.shards,
  perUserLimit: itemSettings.perUserLimit,
});

export const updateItemInput = fields(itemSettings);

// Over HTTP the idempotency key travels in a header, so each body has everything else.

export const adjustBody = fields({
  delta: wholeNumber(-MAX_STOCK, MAX_STOCK).refine((delta) => delta !== 0, "must not be 0"),
  reason: key.nullish(),
});
export const adjustInput = adjustBody.extend({ idempotencyKey: key });

const lines = list(fields({ sku: name, quantity: wholeNumber(1, 1_000_000) }), 1, 100);
const holdMs = wholeNumber(100, 7 * 24 * 60 * 60 * 1000);

export const reserveBody = fields({
  userId,
  lines,
  holdMs: holdMs.nullish(),
  waitMs: wholeNumber(0, 30_000).nullish(),
  confirm: flag.nullish(),
  paymentId: key.nullish(),
  metadata: metadata.nullish(),
});
export const reserveInput = reserveBody.extend({ idempotencyKey: key });

export const confirmInput = fields({ paymentId: key.nullish() });
export const extendInput = fields({ holdMs });

export const refundBody = fields({
  lines: lines.nullish(),
  all: flag.nullish(),
  restock: flag.nullish(),
}).refine((input) => Boolean(input.lines) !== Boolean(input.all), {
  path: ["lines"],
  error: "or all: true must be given, and not both",
});
export const refundInput = refundBody.safeExtend({ idempotencyKey: key });

export const pageSize = wholeNumber(1, 1000);
const CURSOR_RULE = "the `next` of an earlier page";

export const listItemsQuery = fields({ after: name.nullish(), limit: pageSize.nullish() });

export const listReservationsQuery = fields({
  userId: userId.nullish(),
  idempotencyKey: key.nullish(),
  paymentId: key.nullish(),
  sku: name.nullish(),
  status: z.enum(RESERVATION_STATUSES, `must be one of ${RESERVATION_STATUSES.join(", ")}`).nullish(),
  after: text(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(_\d{1,14})?$/, CURSOR_RULE).nullish(),
  limit: pageSize.nullish(),
});

export const listEventsQuery = fields({ after: text(/^\d{1,15}$/, CURSOR_RULE).nullish(), limit: pageSize.nullish() });

export type CreateItemInput = z.output<typeof createItemInput>;
export type RehearsalInput = z.output<typeof rehearsalInput>;
export type UpdateItemInput = z.output<typeof updateItemInput>;
export type AdjustInput = z.output<typeof adjustInput>;
export type ReserveInput = z.output<typeof reserveInput>;
export type ConfirmInput = z.output<typeof confirmInput>;
export type ExtendInput = z.output<typeof extendInput>;
export type RefundInput = z.output<typeof refundInput>;
export type ListItemsQuery = z.output<typeof listItemsQuery>;
export type ListReservationsQuery = z.output<typeof listReservationsQuery>;
export type ListEventsQuery = z.output<typeof listEventsQuery>;
