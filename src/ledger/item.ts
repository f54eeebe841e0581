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
    pools: showPools(settings.pools),
    unlimited: settings.unlimited,
    poolOnly: settings.poolOnly,
    limits: settings.limits.map((limit) => ({ ...limit })),
    allocatedFrom: settings.source?.sku ?? null,
    allocated: Math.max(
      0,
      settings.allocations.reduce((sum, { each }) => sum + each, 0),
    ),
    allocations: liveAllocationsOf(settings).map(({ sku }) => sku),
    category: settings.category,
    maxHoldMs: settings.maxHoldMs,
    hasUnits: settings.unitCount !== null,
    secret: settings.secret,
  };
}

/** The state is the refusal that `reserve` would give, which looks at every item's settings before any stock. */
export function withPools(item: Item, others: ReadonlyMap<string, Item>): Item {
  if (item.pools.length === 0) return item;
  const needs = new Map<Item, number>();
  const add = (each: Item, units: number): void => {
    needs.set(each, (needs.get(each) ?? 0) + units);
    for (const { sku, quantity } of each.pools.map(toPoolUnits))
      if (others.has(sku)) add(others.get(sku) as Item, units * quantity);
  };
  add(item, 1);
  const sellable = Math.min(...Array.from(needs, ([each, units]) => Math.floor(each.sellable / units)));
  const barred = [...needs.keys()].find(({ state }) => state !== "on_sale" && state !== "sold_out");
  return { ...item, sellable, state: barred?.state ?? (sellable === 0 ? "sold_out" : "on_sale") };
}

export const ITEM_STATES = ["on_sale", "sold_out", "paused", "not_open", "closed"] as const;

export type Item = {
  sku: string;
  /** Always `available + held + sold`. */
  stock: number;
  available: number;
  held: number;
  sold: number;
  /** The units by which it stays above its last count. Those that come back pay this off before they go on sale. */
  short: number;
  /** The units that a buyer could take now, given its pools. 0 unless it is on sale. */
  sellable: number;
  /** Given its pools, and by the database's clock. */
  state: (typeof ITEM_STATES)[number];
  shards: number;
  /** Available units, by shard. */
  shardStock: number[];
  /** The most units that one user may have held or sold. */
  perUserLimit: number | null;
  opensAt: string | null;
  closesAt: string | null;
  paused: boolean;
  /** Set from `cancel` until `reopen`. Meanwhile the item is `closed`, whatever its settings say. */
  cancelledAt: string | null;
  /** Items that each unit of this one also draws on. One that it takes one unit of is given by its sku alone. */
  pools: (string | Units)[];
  /** It never runs out. Its `stock` is the largest that there can be. */
  unlimited: boolean;
  /** It is sold only through other items. */
  poolOnly: boolean;
  limits: Limit[];
  /** The item whose units it was made of, and to which they go back when it closes. */
  allocatedFrom: string | null;
  /** How many units it has given to its allocations, and not had back. */
  allocated: number;
  /** The skus of those allocations. */
  allocations: string[];
  category: string | null;
  /** The longest that a hold on it may last, from its creation. */
  maxHoldMs: number | null;
  /** Its units are seats or codes, each with an id. */
  hasUnits: boolean;
  /** Its units' ids are shown only on a confirmed reservation. */
  secret: boolean;
};

export type Units = { sku: string; quantity: number };

/** An item's rules. They are current for as long as its shard rows carry the same `version`. */
export type ItemSettings = Pick<
  Item,
  | "sku"
  | "shards"
  | "perUserLimit"
  | "opensAt"
  | "closesAt"
  | "paused"
  | "category"
  | "maxHoldMs"
  | "secret"
  | "short"
  | "unlimited"
  | "poolOnly"
  | "limits"
> & {
  id: number;
  version: number;
  rehearsal: boolean;
  /** Its own, without their pools. */
  pools: readonly Draw[];
  source: { itemId: number; sku: string } | null;
  /** `each` is what each has got from it, less what it has given back. One entry, with the id 0, has what archived ones sold. */
  allocations: readonly Draw[];
  /** The queues that have it as an item or as a pool. */
  queues: string[];
  /** How many named units it has ever had. Null for a plain item. */
  unitCount: number | null;
  /** Names its plan of units. It is random at first, and changes with each addition. */
  planToken: number | null;
  ended: "cancelled" | "archived" | null;
  endedAt: string | null;
  /** The figure whose count it is `short` of. */
  shortOf: "stock" | "unsold" | null;
  /** When that count was taken. */
  shortSince: string | null;
};

/** `held` and `sold` are contributions to the item's sums, and may be negative on one row. */
export type Shard = {
  itemId: number;
  shard: number;
  version: number;
  available: number;
  held: number;
  sold: number;
  /** Units taken by this shard's buyers since the last rebalance. */
  demand: number;
};

/** An item and all its shards, in shard order, from one snapshot. */
export type ItemState = { settings: ItemSettings; stock: number; shards: Shard[] };

/** The units that a command needs of one item, be it named in a line or a pool behind one. */
export type Claim = { item: ItemSettings; homeShard: number; units: number };

/** Shard numbers by item id. */
export type ShardSet = ReadonlyMap<number, ReadonlySet<number>>;

export function allShardsOf(items: readonly ItemSettings[]): ShardSet {
  return new Map(items.map(({ id, shards }) => [id, new Set(Array(shards).keys())]));
}

export function sumOf(shards: readonly Shard[], column: "available" | "held" | "sold" | "demand"): number {
  return shards.reduce((sum, shard) => sum + shard[column], 0);
}

/**
 * A failover or a restore can lose a change. The step is random, so that a process that remembers the lost settings does
 * not find their version on those of the next change.
 */
export function versionAfter(version: number, token: number): number {
  return (version + 1 + (token % 2 ** 20)) % 2 ** 30;
}

/** Its rounds need all its shards, and its callers keep their order. */
export function isSoldWhole({ queues, unitCount, short, limits }: ItemSettings): boolean {
  // Those who share a card have different home shards.
  return (
    queues.length > 0 ||
    unitCount !== null ||
    short > 0 ||
    (limits.length > 0 && limits.some(({ by }) => by !== "user"))
  );
}

export type SaleTimes = Pick<ItemSettings, "paused" | "opensAt" | "closesAt" | "ended">;

/** UTC ISO times sort as text. */
export function whyNotOnSale(
  { paused, opensAt, closesAt, ended }: SaleTimes,
  now: string,
  skips?: readonly string[],
): "paused" | "not_open" | "closed" | null {
  if (ended) return "closed";
  if (paused && !skips?.includes("pause")) return "paused";
  if (skips?.includes("times")) return null;
  if (opensAt !== null && now < opensAt) return "not_open";
  return closesAt !== null && now >= closesAt ? "closed" : null;
}

/** How many units of a pool go with each unit of an item. The pool keeps its `sku` when it is archived. */
export type Draw = { itemId: number; sku: string; each: number };

/** The most units for each user, or for each value of one of the shop's identities. */
export type Limit = {
  by: string;
  max: number;
  /** Only units that were taken within this time count. */
  windowMs?: number;
};

export const showPools = (pools: readonly Draw[]): Item["pools"] =>
  pools.map(({ sku, each }) => (each === 1 ? sku : { sku, quantity: each }));

export const toPoolUnits = (pool: string | Units): Units =>
  typeof pool === "string" ? { sku: pool, quantity: 1 } : pool;

export const liveAllocationsOf = ({ allocations }: ItemSettings): Draw[] =>
  allocations.filter(({ itemId }) => itemId > 0);

/** What the item's archived allocations have sold. */
export const retiredUnitsOf = ({ allocations }: ItemSettings): number =>
  allocations.find(({ itemId }) => itemId === 0)?.each ?? 0;
