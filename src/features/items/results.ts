import { z } from "zod";
import type { Item } from "../../ledger/item.js";
import { ITEM_STATES } from "../../ledger/item.js";
import { utcTime } from "../../platform/operations/schemas.js";
import type { Availability, UnitPlan } from "../seats/types.js";

export const item = z.object({
  sku: z.string(),
  stock: z.int(),
  available: z.int(),
  held: z.int(),
  sold: z.int(),
  short: z.int(),
  sellable: z.int(),
  state: z.enum(ITEM_STATES),
  shards: z.int(),
  shardStock: z.array(z.int()),
  perUserLimit: z.int().nullable(),
  opensAt: utcTime.nullable(),
  closesAt: utcTime.nullable(),
  paused: z.boolean(),
  cancelledAt: utcTime.nullable(),
  pools: z.array(z.string().or(z.object({ sku: z.string(), quantity: z.int() }))),
  unlimited: z.boolean(),
  poolOnly: z.boolean(),
  limits: z.array(z.object({ by: z.string(), max: z.int(), windowMs: z.int().exactOptional() })),
  allocatedFrom: z.string().nullable(),
  allocated: z.int(),
  allocations: z.array(z.string()),
  category: z.string().nullable(),
  maxHoldMs: z.int().nullable(),
  hasUnits: z.boolean(),
  secret: z.boolean(),
}) satisfies z.ZodType<Item>;

z.globalRegistry.add(item, { id: "Item" });

const [text, number] = [z.string().nullable(), z.number().nullable()];
const unit = z.object({
  id: z.string(),
  section: text,
  row: text,
  place: number,
  rank: z.int(),
  x: number,
  y: number,
  accessible: z.boolean(),
  label: text,
});
export const plan = z.object({ units: z.array(unit), version: z.string() }) satisfies z.ZodType<UnitPlan>;
export const availability = z.object({ free: z.string(), version: z.string() }) satisfies z.ZodType<Availability>;
