import { z } from "zod";
import { attribution, overriding } from "../../ledger/events.js";
import { toPoolUnits } from "../../ledger/item.js";
import {
  fields,
  flag,
  holdMs,
  key,
  list,
  MAX_SHARDS,
  MAX_STOCK,
  MAX_UNITS,
  name,
  pageSize,
  time,
  units,
  wholeNumber,
} from "../../ledger/values.js";
import { unitInput } from "../seats/new-units.js";

const MAX_POOLS = 50;
/** Each unit that counts within a window is remembered. */
const MAX_IN_A_WINDOW = 10_000;

const limit = fields({
  by: name,
  max: units(1),
  windowMs: wholeNumber(100, 366 * 24 * 60 * 60 * 1000).nullish(),
}).refine(({ max, windowMs }) => !windowMs || max <= MAX_IN_A_WINDOW, {
  path: ["max"],
  error: "must be at most 10,000 with windowMs",
});

const pool = z.union(
  [name, fields({ sku: name, quantity: wholeNumber(1, 1000) })],
  "must be a sku, or { sku, quantity } with a quantity from 1 to 1,000",
);

export const itemSettings = {
  pools: list(pool, 0, MAX_POOLS)
    .refine(
      (pools) => new Set(pools.map((each) => toPoolUnits(each).sku)).size === pools.length,
      "must name other items, each once",
    )
    .nullish(),
  poolOnly: flag.nullish(),
  limits: list(limit, 0, 5).nullish(),
  shards: wholeNumber(1, MAX_SHARDS).nullish(),
  perUserLimit: units(1).nullish(),
  opensAt: time.nullish(),
  closesAt: time.nullish(),
  paused: flag.nullish(),
  category: name.nullish(),
  maxHoldMs: holdMs.nullish(),
};

export const createItemInput = fields({
  sku: name,
  stock: units(0).nullish(),
  units: list(unitInput, 0, MAX_UNITS).nullish(),
  unlimited: flag.nullish(),
  secret: flag.nullish(),
  ...itemSettings,
})
  .refine(({ stock, units, unlimited }) => [typeof stock === "number", units, unlimited].filter(Boolean).length === 1, {
    path: ["stock"],
    error:
      "must be a whole number from 0 to 1,000,000,000,000, or be left out of an item that has units or is unlimited",
  })
  .refine(({ secret, units }) => !secret || Boolean(units), {
    path: ["secret"],
    error: "is only for an item with units",
  })
  .refine(({ opensAt, closesAt }) => !opensAt || !closesAt || Date.parse(opensAt) < Date.parse(closesAt), {
    path: ["closesAt"],
    error: "must be later than opensAt",
  })
  .refine(({ sku, pools }) => !pools?.some((each) => toPoolUnits(each).sku === sku), {
    path: ["pools"],
    error: "must name other items, each once",
  });

export const createItemRequest = createItemInput.safeExtend(attribution);

export const MAX_UNITS_ADJUSTED = 2000;

export const updateItemInput = fields({ ...itemSettings, ...attribution });

export const adjustInput = fields({
  delta: wholeNumber(-MAX_STOCK, MAX_STOCK)
    .refine((delta) => delta !== 0, "must not be 0")
    .nullish(),
  add: list(unitInput, 1, MAX_UNITS_ADJUSTED).nullish(),
  remove: list(name, 1, MAX_UNITS_ADJUSTED).nullish(),
  ...attribution,
  idempotencyKey: key,
}).refine(({ delta, add, remove }) => Boolean(delta) !== Boolean(add ?? remove), {
  path: ["delta"],
  error: "must be a whole number, or be left out for add and remove",
});

export const setStockInput = fields({
  stock: units(0).nullish(),
  unsold: units(0).nullish(),
  /** When the count was taken. What has been sold or withdrawn since is taken off `unsold`. */
  asOf: time.nullish(),
  ...attribution,
  idempotencyKey: key,
}).refine(({ stock, unsold }) => (typeof stock === "number") !== (typeof unsold === "number"), {
  path: ["stock"],
  error: "or unsold must be given, and not both",
});

export const skuList = list(name, 0, 1000);

export const listItemsQuery = fields({ after: name.nullish(), before: name.nullish(), limit: pageSize.nullish() });

export type CreateItemInput = z.output<typeof createItemInput>;

export type UpdateItemInput = z.output<typeof updateItemInput>;

export type AdjustInput = z.output<typeof adjustInput>;

export type SetStockInput = z.output<typeof setStockInput>;

export type ListItemsQuery = z.output<typeof listItemsQuery>;

const someUnits = { quantity: units(1).nullish(), units: list(name, 1, MAX_UNITS_ADJUSTED).nullish(), ...overriding };
const saysHowMany = ({
  quantity,
  units,
}: {
  quantity?: number | null | undefined;
  units?: string[] | null | undefined;
}): boolean => (units ? (quantity ?? units.length) === new Set(units).size : typeof quantity === "number");
const HOW_MANY_RULE = { path: ["quantity"], error: "or units must be given, with each unit named once" };

export const allocateInput = fields({ sku: name, ...someUnits, ...itemSettings })
  .refine(saysHowMany, HOW_MANY_RULE)
  .refine(({ opensAt, closesAt }) => !opensAt || !closesAt || Date.parse(opensAt) < Date.parse(closesAt), {
    path: ["closesAt"],
    error: "must be later than opensAt",
  });

export const moveInput = fields({ idempotencyKey: key, from: name, to: name, ...someUnits })
  .refine(saysHowMany, HOW_MANY_RULE)
  .refine(({ from, to }) => from !== to, { path: ["to"], error: "must be another item than from" });

export type AllocateInput = z.output<typeof allocateInput>;
export type MoveInput = z.output<typeof moveInput>;
