import type { ItemSettings } from "../../ledger/item.js";
import { clashIn, toUnits } from "../seats/new-units.js";
import type { Unit } from "../seats/types.js";
import type { CreateItemInput, UpdateItemInput } from "./inputs.js";
export type NewItem = Omit<
  ItemSettings,
  "id" | "version" | "pools" | "planToken" | "ended" | "endedAt" | "short" | "shortOf" | "shortSince"
> & {
  stock: number;
  units: Unit[] | null;
  pools: string[];
};

const DEFAULT_SHARDS = 16;

const LEAST_STOCK_TO_SHARD = 100;

export function defaultShards(stock: number): number {
  return stock < LEAST_STOCK_TO_SHARD ? 1 : DEFAULT_SHARDS;
}

/** `shards: null` asks for the default number. */
export type SettingChanges = Partial<
  Pick<ItemSettings, "perUserLimit" | "opensAt" | "closesAt" | "paused" | "category" | "maxHoldMs"> & {
    shards: number | null;
  }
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
  };
}

/** Throws for units that clash. */
export function toNewItem(input: CreateItemInput): NewItem {
  const units = input.units ? toUnits(input.units, 0) : null;
  const clash = units && clashIn("units", units);
  if (clash) throw clash;
  const stock = input.stock ?? units?.length ?? 0;
  return {
    ...normalise(input),
    sku: input.sku,
    stock,
    rehearsal: false,
    shards: input.shards ?? (units ? 1 : defaultShards(stock)),
    pools: input.pools ?? [],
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

/** Why `pool` cannot be a pool, in words that follow "pools", or null if it can. */
export function nestingRule({
  sku,
  pools,
  unitCount,
}: Pick<NewItem | ItemSettings, "sku" | "pools" | "unitCount">): string | null {
  if (unitCount !== null) return `cannot have named units, as "${sku}" has`;
  return pools.length === 0 ? null : `cannot nest: "${sku}" has pools of its own. List each pool on this item instead`;
}
