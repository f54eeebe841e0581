import { z } from "zod";
import { attribution } from "./attribution.js";
import { compiledFrom } from "./parse.js";
import { RESERVATION_STATUSES } from "./types.js";
import {
  flag,
  key,
  MAX_SHARDS,
  MAX_STOCK,
  MAX_UNITS,
  MAX_UNITS_IN_A_LINE,
  metadata,
  name,
  text,
  time,
  units,
  userId,
  wholeNumber,
} from "./values.js";

export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, "must be an object");
}

/**
 * Zod would collect the faults of every entry, which for a long list takes seconds and more memory than there is. So the
 * length is checked first, and then only the first bad entry is reported.
 */
export function list<Entry extends z.ZodType>(entry: Entry, least: number, most: number): z.ZodArray<Entry> {
  const rule = `must be a list of ${least} to ${most} entries`;
  const entries = z.array(entry, rule).min(least).max(most);
  const bounded = z.preprocess((value, { issues }) => {
    if (!Array.isArray(value) || value.length <= 1) return value;
    if (value.length > most) return null;
    const check = compiledFrom(entry);
    const index = value.findIndex((each) => !z.validate(check, each));
    if (index === -1) return value;
    for (const issue of check.safeParse(value[index]).error?.issues ?? [])
      issues.push({ ...issue, path: [index, ...issue.path], input: undefined } as z.core.$ZodRawIssue);
    return null;
  }, entries);
  return bounded as unknown as z.ZodArray<Entry>;
}

export const holdMs = wholeNumber(100, 30 * 24 * 60 * 60 * 1000);

const itemSettings = {
  shards: wholeNumber(1, MAX_SHARDS).nullish(),
  perUserLimit: units(1).nullish(),
  opensAt: time.nullish(),
  closesAt: time.nullish(),
  paused: flag.nullish(),
  category: name.nullish(),
  maxHoldMs: holdMs.nullish(),
};

const coordinate = z.number("must be a number");

export const unitInput = fields({
  id: name,
  section: name.nullish(),
  row: name.nullish(),
  place: wholeNumber(0, 10 ** 9).nullish(),
  rank: wholeNumber(0, 10 ** 9).nullish(),
  x: coordinate.nullish(),
  y: coordinate.nullish(),
  accessible: flag.nullish(),
});

export const createItemInput = fields({
  sku: name,
  stock: units(0).nullish(),
  units: list(unitInput, 0, MAX_UNITS).nullish(),
  secret: flag.nullish(),
  ...itemSettings,
  pools: list(name, 0, 8).nullish(),
})
  .refine(({ stock, units }) => (typeof stock === "number") !== Boolean(units), {
    path: ["stock"],
    error: "must be a whole number from 0 to 1,000,000,000,000, or be left out of an item with units",
  })
  .refine(({ secret, units }) => !secret || Boolean(units), {
    path: ["secret"],
    error: "is only for an item with units",
  })
  .refine(({ opensAt, closesAt }) => !opensAt || !closesAt || Date.parse(opensAt) < Date.parse(closesAt), {
    path: ["closesAt"],
    error: "must be later than opensAt",
  })
  .refine(({ sku, pools }) => !pools || new Set([sku, ...pools]).size === pools.length + 1, {
    path: ["pools"],
    error: "must name other items, each once",
  });

export const createItemRequest = createItemInput.safeExtend(attribution);

export const rehearsalInput = fields({
  stock: units(0),
  shards: itemSettings.shards,
  perUserLimit: itemSettings.perUserLimit,
  /** Makes the stock the seats of a hall. */
  seats: flag.nullish(),
}).refine(({ stock, seats }) => !seats || stock <= MAX_UNITS, {
  path: ["stock"],
  error: "must be at most 500,000 with seats",
});

export const MAX_UNITS_ADJUSTED = 2000;

export const updateItemInput = fields({ ...itemSettings, ...attribution });

// Over HTTP the idempotency key travels in a header, so each body has everything else.

export const adjustBody = fields({
  delta: wholeNumber(-MAX_STOCK, MAX_STOCK)
    .refine((delta) => delta !== 0, "must not be 0")
    .nullish(),
  add: list(unitInput, 1, MAX_UNITS_ADJUSTED).nullish(),
  remove: list(name, 1, MAX_UNITS_ADJUSTED).nullish(),
  ...attribution,
}).refine(({ delta, add, remove }) => Boolean(delta) !== Boolean(add ?? remove), {
  path: ["delta"],
  error: "must be a whole number, or be left out for add and remove",
});

export const adjustInput = adjustBody.safeExtend({ idempotencyKey: key });

export const setStockBody = fields({
  stock: units(0).nullish(),
  unsold: units(0).nullish(),
  /** When the count was taken. What has been sold since is taken off `unsold`. */
  asOf: time.nullish(),
  ...attribution,
}).refine(({ stock, unsold }) => (typeof stock === "number") !== (typeof unsold === "number"), {
  path: ["stock"],
  error: "or unsold must be given, and not both",
});
export const setStockInput = setStockBody.safeExtend({ idempotencyKey: key });

const MAX_LINES = 100;
const MAX_QUANTITY = 1_000_000;
const namesItsUnits = ({ quantity, units }: { quantity?: number | null; units?: string[] | null }): boolean =>
  units ? (quantity ?? units.length) === units.length : typeof quantity === "number";
const QUANTITY_RULE = { path: ["quantity"], error: "must be a whole number from 1, and with units their number" };
const unitIds = list(name, 1, MAX_UNITS_IN_A_LINE);

export const line = fields({
  sku: name,
  quantity: wholeNumber(1, MAX_QUANTITY).nullish(),
  units: unitIds.nullish(),
  together: flag.nullish(),
  sections: list(name, 1, 100).nullish(),
  accessible: flag.nullish(),
}).refine(namesItsUnits, QUANTITY_RULE);

const lines = list(line, 1, MAX_LINES);

/** Any line of a new reservation fits as it is: the sum of all the lines asked for, and fields that are not used. */
const refundLine = fields({
  sku: name,
  quantity: wholeNumber(1, MAX_LINES * MAX_QUANTITY).nullish(),
  units: unitIds.nullish(),
  refunded: wholeNumber(0, MAX_LINES * MAX_QUANTITY).nullish(),
  secret: flag.nullish(),
  archived: flag.nullish(),
}).refine(namesItsUnits, QUANTITY_RULE);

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
export const extendInput = fields({ holdMs, revive: flag.nullish() });

export const amendBody = fields({ lines });

export const amendInput = amendBody.extend({ idempotencyKey: key });

export const refundBody = fields({
  lines: list(refundLine, 1, MAX_LINES).nullish(),
  all: flag.nullish(),
  restock: flag.nullish(),
  ...attribution,
}).refine((input) => Boolean(input.lines) !== Boolean(input.all), {
  path: ["lines"],
  error: "or all: true must be given, and not both",
});
export const refundInput = refundBody.safeExtend({ idempotencyKey: key });

export const pageSize = wholeNumber(1, 1000);
const CURSOR_RULE = "the `next` of an earlier page";

export const skuList = list(name, 0, 1000);

export const listItemsQuery = fields({ after: name.nullish(), before: name.nullish(), limit: pageSize.nullish() });

/** `from` is in the period, and `to` is not. */
const period = { from: time.nullish(), to: time.nullish() };

export const listReservationsQuery = fields({
  userId: userId.nullish(),
  idempotencyKey: key.nullish(),
  paymentId: key.nullish(),
  sku: name.nullish(),
  status: z.enum(RESERVATION_STATUSES, `must be one of ${RESERVATION_STATUSES.join(", ")}`).nullish(),
  ...period,
  order: z.enum(["oldest", "newest"], 'must be "oldest" or "newest"').nullish(),
  after: text(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(_\d{1,14})?$/, CURSOR_RULE).nullish(),
  limit: pageSize.nullish(),
});

export const eventPaging = fields({ after: text(/^\d{1,15}$/, CURSOR_RULE).nullish(), limit: pageSize.nullish() });
export const eventType = text(/^[a-z_]+\.[a-z_]+$/, "an event's type, such as reservation.confirmed");
export const eventTypes = list(eventType, 1, 100);
export const listEventsQuery = eventPaging.extend({ ...period, types: eventTypes.nullish() });

export type Line = z.output<typeof line>;
export type UnitInput = z.output<typeof unitInput>;
export type CreateItemInput = z.output<typeof createItemInput>;
export type RehearsalInput = z.output<typeof rehearsalInput>;
export type UpdateItemInput = z.output<typeof updateItemInput>;
export type AdjustInput = z.output<typeof adjustInput>;
export type SetStockInput = z.output<typeof setStockInput>;
export type ReserveInput = z.output<typeof reserveInput>;
export type ConfirmInput = z.output<typeof confirmInput>;
export type ExtendInput = z.output<typeof extendInput>;
export type AmendInput = z.output<typeof amendInput>;
export type RefundInput = z.output<typeof refundInput>;
export type ListItemsQuery = z.output<typeof listItemsQuery>;
export type ListReservationsQuery = z.output<typeof listReservationsQuery>;
export type EventPaging = z.output<typeof eventPaging>;
export type ListEventsQuery = z.output<typeof listEventsQuery>;
