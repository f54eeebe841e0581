import type { ItemSettings, Units } from "../../ledger/item.js";
import { toPoolUnits } from "../../ledger/item.js";
import { MAX_STOCK } from "../../ledger/values.js";
import { clashIn, toUnits } from "../seats/new-units.js";
import type { Unit } from "../seats/types.js";
import type { CreateItemInput, UpdateItemInput } from "./inputs.js";
export type NewItem = Omit<
  ItemSettings,
  "id" | "version" | "pools" | "allocations" | "planToken" | "ended" | "endedAt" | "short" | "shortOf" | "shortSince"
> & {
  stock: number;
  units: Unit[] | null;
  pools: Units[];
};

const DEFAULT_SHARDS = 16;

const LEAST_STOCK_TO_SHARD = 100;

export function defaultShards(stock: number): number {
  return stock < LEAST_STOCK_TO_SHARD ? 1 : DEFAULT_SHARDS;
}

/** `shards: null` asks for the default number. */
export type SettingChanges = Partial<
  Pick<
    ItemSettings,
    "perUserLimit" | "opensAt" | "closesAt" | "paused" | "category" | "maxHoldMs" | "poolOnly" | "limits"
  > & { shards: number | null; pools: Units[] }
>;

/** Each setting as it is stored, where `null` and an absent field both give the default. */
function normalise(input: UpdateItemInput): Required<SettingChanges> {
  return {
    shards: input.shards ?? null,
    perUserLimit: input.perUserLimit ?? null,
    opensAt: input.opensAt ? new Date(input.opensAt).toISOString() : null,
    closesAt: input.closesAt ? new Date(input.closesAt).toISOString() : null,
    paused: input.paused ?? false,
    category: input.category ?? null,
    maxHoldMs: input.maxHoldMs ?? null,
    poolOnly: input.poolOnly ?? false,
    limits: (input.limits ?? []).map(({ by, max, windowMs }) => (windowMs ? { by, max, windowMs } : { by, max })),
    pools: (input.pools ?? []).map(toPoolUnits),
  };
}

/** Throws for units that clash. */
export function toNewItem(input: CreateItemInput): NewItem {
  const units = input.units ? toUnits(input.units, 0) : null;
  const clash = units && clashIn("units", units);
  if (clash) throw clash;
  const stock = input.unlimited ? MAX_STOCK : (input.stock ?? units?.length ?? 0);
  return {
    ...normalise(input),
    sku: input.sku,
    stock,
    rehearsal: false,
    shards: input.shards ?? (units ? 1 : defaultShards(stock)),
    unlimited: input.unlimited ?? false,
    source: null,
    queues: [],
    secret: input.secret ?? false,
    units,
    unitCount: units?.length ?? null,
  };
}

export function toSettingChanges(input: UpdateItemInput): SettingChanges {
  const given = Object.entries(normalise(input)).filter(([name]) => input[name as keyof UpdateItemInput] !== undefined);
  return Object.fromEntries(given);
}
