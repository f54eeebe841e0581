import type { Item } from "../../ledger/item.js";
import type { Refusal, RefusalOf, Refused, StillLive } from "../../ledger/refusals.js";
export type ItemPage = { items: Item[]; next: string | null };

export type ItemResult = { ok: true; item: Item; replayed: boolean } | Refusal;

export type ReopenResult = ItemResult | StillLive;

export type AdjustResult = Exclude<ItemResult, { code: "key_reused" }> | Refused<"key_reused", { sku: string }>;

/** `short` is how many more units are held or sold than the count has, and so by how much the figure stays above it. */
export type SetStockResult =
  { ok: true; item: Item; short: number; replayed: boolean } | Extract<AdjustResult, { ok: false }>;

/** `moved` counts the units that changed shard. */
export type RebalanceResult = { ok: true; moved: number } | Refusal;

export function itemExists(sku: string): RefusalOf<"item_exists"> {
  return { ok: false, code: "item_exists", message: `An item with the sku "${sku}" exists already.`, sku };
}

export function insufficientStock(sku: string, available: number): RefusalOf<"insufficient_stock"> {
  const message = `"${sku}" has only ${available} available. Held and sold units cannot be withdrawn.`;
  return { ok: false, code: "insufficient_stock", message, sku, available };
}

export function adjustmentKeyReused(sku: string): Extract<AdjustResult, { code: "key_reused" }> {
  const message = "This idempotency key has already adjusted the item by a different amount. Use a new key.";
  return { ok: false, code: "key_reused", message, sku };
}

type Settings = Partial<
  Pick<
    Item,
    | "shards"
    | "perUserLimit"
    | "opensAt"
    | "closesAt"
    | "paused"
    | "category"
    | "maxHoldMs"
    | "pools"
    | "poolOnly"
    | "limits"
  >
>;
/** What a move adds to each of its two adjustments. `allocation` says that one item is an allocation of the other. */
type MoveData = { movedTo?: string; movedFrom?: string; allocation?: true };
/** What a count adds to an adjustment. */
type CountData = { set?: { stock?: number; unsold?: number; asOf?: string }; short?: number; actor?: string };

declare module "../../ledger/events.js" {
  interface EventData {
    "item.created": Omit<Item, "sellable" | "state">;
    "item.updated": { changes: Settings; previous: Settings };
    "item.adjusted": { delta: number; reason: string | null; added?: string[]; removed?: string[] } & CountData &
      MoveData;
    "item.reopened": { cancelledAt: string };
  }
}

declare module "../../ledger/refusals.js" {
  interface Refusals {
    item_exists: { sku: string };
    insufficient_stock: { sku: string; available: number };
  }
}
