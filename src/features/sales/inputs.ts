import { z } from "zod";
import { attribution, overriding } from "../../ledger/events.js";
import {
  CURSOR_RULE,
  fields,
  flag,
  holdMs,
  key,
  list,
  MAX_UNITS_IN_A_LINE,
  metadata,
  name,
  pageSize,
  period,
  text,
  userId,
  wholeNumber,
} from "../../ledger/values.js";
import { RESERVATION_STATUSES } from "./types.js";

const MAX_LINES = 100;
const MAX_QUANTITY = 1_000_000;
const namesItsUnits = ({ quantity, units }: { quantity?: number | null; units?: string[] | null }): boolean =>
  units ? units.length % (quantity ?? 1) === 0 : typeof quantity === "number";
const QUANTITY_RULE = { path: ["quantity"], error: "must be a whole number from 1, and with units their number" };
const unitIds = list(name, 1, MAX_UNITS_IN_A_LINE);

export const identities = z
  .record(
    name.refine((each) => each !== "user", 'must not be "user"'),
    key.nullish(),
    "must be an object with a text for each name",
  )
  .refine((given) => Object.keys(given).length <= 10, "may have at most 10 names");

export const line = fields({
  sku: name.nullish(),
  /** The whole quantity comes from the first of these that can give it. */
  anyOf: list(name, 1, 20).nullish(),
  quantity: wholeNumber(1, MAX_QUANTITY).nullish(),
  units: unitIds.nullish(),
  together: flag.nullish(),
  sections: list(name, 1, 100).nullish(),
  accessible: flag.nullish(),
})
  .refine(({ sku, anyOf }) => Boolean(sku) !== Boolean(anyOf), {
    path: ["sku"],
    error: "must be given, or else anyOf, and not both",
  })
  .refine(({ anyOf, units }) => !(anyOf && units), { path: ["units"], error: "cannot be named in a line with anyOf" })
  .refine(namesItsUnits, QUANTITY_RULE);

const lines = list(line, 1, MAX_LINES);

/** Any line of a new reservation fits as it is: the sum of all the lines asked for, and fields that are not used. */
const refundLine = fields({
  sku: name,
  quantity: wholeNumber(1, MAX_LINES * MAX_QUANTITY).nullish(),
  units: unitIds.nullish(),
  refunded: wholeNumber(0, MAX_LINES * MAX_QUANTITY).nullish(),
  secret: flag.nullish(),
  archived: flag.nullish(),
  transferred: wholeNumber(0, MAX_LINES * MAX_QUANTITY).nullish(),
  without: list(name, 0, 250).nullish(),
}).refine(namesItsUnits, QUANTITY_RULE);

export const reserveInput = fields({
  userId,
  lines,
  holdMs: holdMs.nullish(),
  waitMs: wholeNumber(0, 30_000).nullish(),
  confirm: flag.nullish(),
  paymentId: key.nullish(),
  metadata: metadata.nullish(),
  idempotencyKey: key,
  identities: identities.nullish(),
  ...overriding,
});

export const confirmInput = fields({
  paymentId: key.nullish(),
  identities: identities.nullish(),
  metadata: metadata.nullish(),
});
export const extendInput = fields({ holdMs, revive: flag.nullish() });

export const amendInput = fields({
  lines,
  idempotencyKey: key,
  metadata: metadata.nullish(),
  identities: identities.nullish(),
  ...overriding,
});

export const refundInput = fields({
  lines: list(refundLine, 1, MAX_LINES).nullish(),
  all: flag.nullish(),
  restock: flag.nullish(),
  ...attribution,
  idempotencyKey: key,
}).refine((input) => Boolean(input.lines) !== Boolean(input.all), {
  path: ["lines"],
  error: "or all: true must be given, and not both",
});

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

export type Line = z.output<typeof line>;
export type ReserveInput = z.output<typeof reserveInput>;
export type ConfirmInput = z.output<typeof confirmInput>;
export type ExtendInput = z.output<typeof extendInput>;
export type AmendInput = z.output<typeof amendInput>;
export type RefundInput = z.output<typeof refundInput>;
export type ListReservationsQuery = z.output<typeof listReservationsQuery>;

export const transferInput = fields({
  idempotencyKey: key,
  toUserId: userId,
  lines: list(refundLine, 1, MAX_LINES).nullish(),
  /** The receiver's. */
  identities: identities.nullish(),
  ...overriding,
});

export type TransferInput = z.output<typeof transferInput>;
