import { type ItemState, sumOf } from "./records.js";
import { whyNotOnSale } from "./refusals.js";
import type { Item } from "./types.js";

/** The item by itself, at `now` by the database's clock. If it has pools, `withPools` must follow. */
export function toItem({ settings, stock, shards }: ItemState, now: string): Item {
  const available = sumOf(shards, "available");
  const state = whyNotOnSale(settings, now) ?? (available === 0 ? "sold_out" : "on_sale");
  return {
    sku: settings.sku,
    stock,
    available,
    held: sumOf(shards, "held"),
    sold: sumOf(shards, "sold"),
    short: settings.short,
    sellable: state === "on_sale" ? available : 0,
    state,
    shards: settings.shards,
    shardStock: shards.map((shard) => shard.available),
    perUserLimit: settings.perUserLimit,
    opensAt: settings.opensAt,
    closesAt: settings.closesAt,
    paused: settings.paused,
    cancelledAt: settings.ended === "cancelled" ? settings.endedAt : null,
    pools: [...settings.pools],
    category: settings.category,
    maxHoldMs: settings.maxHoldMs,
    hasUnits: settings.unitCount !== null,
    secret: settings.secret,
  };
}

/** The state is the refusal that `reserve` would give, which looks at every item's settings before any stock. */
export function withPools(item: Item, others: ReadonlyMap<string, Item>): Item {
  if (item.pools.length === 0) return item;
  const all = [item, ...item.pools.flatMap((sku) => others.get(sku) ?? [])];
  const sellable = Math.min(...all.map((each) => each.sellable));
  const barred = all.find(({ state }) => state !== "on_sale" && state !== "sold_out");
  return { ...item, sellable, state: barred?.state ?? (sellable === 0 ? "sold_out" : "on_sale") };
}
