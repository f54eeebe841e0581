import type { SettingChanges } from "./commands.js";
import type { CreateItemInput, UpdateItemInput } from "./inputs.js";
import type { NewItem } from "./records.js";
import { defaultShards } from "./routing.js";

/** Each setting as it is stored, where `null` and an absent field both give the default. */
function normalise(input: UpdateItemInput): Required<SettingChanges> {
  return {
    shards: input.shards ?? null,
    perUserLimit: input.perUserLimit ?? null,
    opensAt: input.opensAt ? new Date(input.opensAt).toISOString() : null,
    closesAt: input.closesAt ? new Date(input.closesAt).toISOString() : null,
    paused: input.paused ?? false,
    category: input.category ?? null,
  };
}

export function toNewItem(input: CreateItemInput): NewItem {
  const { sku, stock, shards, pools } = input;
  return {
    ...normalise(input),
    sku,
    stock,
    rehearsal: false,
    shards: shards ?? defaultShards(stock),
    pools: pools ?? [],
  };
}

export function toSettingChanges(input: UpdateItemInput): SettingChanges {
  const given = Object.entries(normalise(input)).filter(([name]) => input[name as keyof UpdateItemInput] !== undefined);
  return Object.fromEntries(given);
}

/** Why `pool` cannot be a pool, in words that follow "pools", or null if it can. */
export function nestingRule({ sku, pools }: Pick<NewItem, "sku" | "pools">): string | null {
  return pools.length === 0 ? null : `cannot nest: "${sku}" has pools of its own. List each pool on this item instead`;
}
