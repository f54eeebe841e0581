import type { z } from "zod";
import { attribution } from "../../ledger/events.js";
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
export const itemSettings = {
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
