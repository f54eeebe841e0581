import { crc32 } from "node:zlib";
import type { Claim, Draw, ItemSettings, Units } from "./item.js";
import type { UnknownItem } from "./refusals.js";
import { unknownItem } from "./refusals.js";

/** A sku, which names the item that has it now, or the id of any item. */
export type ItemRef = string | number;
export type Items = ReadonlyMap<ItemRef, ItemSettings>;

/** A line with an `itemId` has taken its units, and goes by what it took. Any other goes by its item's pools of today. */
export type RouteLine = Units & {
  itemId?: number;
  pools?: readonly Draw[] | undefined;
  /** It takes one of these, of which `sku` is the first. Until it is decided, it claims no units of any. */
  anyOf?: readonly string[];
};

/** A command with `sku` gets all the shards of that item locked, and of the others in `also`. */
export type OnItem = { sku: string; also?: readonly ItemRef[] };
/** A command with `skus` gets all the shards of those items and their pools locked. */
export type OnItems = { skus: readonly string[] };
/** A command with `lines` gets the user's home shard locked, of each line's item and its pools, `newLines` too. */
export type OnLines = { userId: string; lines: readonly RouteLine[]; newLines?: readonly RouteLine[] };
export type Target = OnItem | OnItems | OnLines;

const SAFE_DIGITS = 15;
const PLAIN_NUMBER = /^(0|[1-9][0-9]*)$/;

/** Per-user limits are exact because every process sends a user to the same row: this must never change. */
export function homeShard(userId: string, shards: number): number {
  if (!PLAIN_NUMBER.test(userId)) return crc32(userId) % shards;
  return userId.length <= SAFE_DIGITS ? Number(userId) % shards : Number(BigInt(userId) % BigInt(shards));
}

function linesOf({ lines, newLines }: OnLines): readonly RouteLine[] {
  return newLines ? [...lines, ...newLines] : lines;
}

/** Adds the items that the command names to `refs`. */
export function collectRefs(command: Target, refs = new Set<ItemRef>()): Set<ItemRef> {
  if (!("lines" in command))
    for (const ref of "sku" in command ? [command.sku, ...(command.also ?? [])] : command.skus) refs.add(ref);
  else {
    for (const { sku, itemId, pools, anyOf } of linesOf(command)) {
      refs.add(itemId ?? sku);
      if (anyOf) for (const other of anyOf) refs.add(other);
      if (pools) for (const pool of pools) refs.add(pool.itemId);
    }
  }
  return refs;
}

/** By id, and by sku unless they have given it up. */
export function itemsBy(all: Iterable<ItemSettings>): Map<ItemRef, ItemSettings> {
  const items = new Map<ItemRef, ItemSettings>();
  for (const item of all) {
    items.set(item.id, item);
    if (item.ended !== "archived") items.set(item.sku, item);
  }
  return items;
}

/** All that one unit of the item takes besides itself, added up along every path. */
export function drawsOf(
  { pools }: Pick<ItemSettings, "pools">,
  items: ReadonlyMap<ItemRef, Pick<ItemSettings, "pools">>,
): readonly Draw[] {
  if (pools.every(({ itemId }) => !items.get(itemId)?.pools.length)) return pools;
  const draws = new Map<number, Draw>();
  for (const pool of pools) {
    const further = drawsOf(items.get(pool.itemId) ?? { pools: [] }, items);
    for (const draw of [pool, ...further.map((each) => ({ ...each, each: each.each * pool.each }))]) {
      draws.set(draw.itemId, { ...draw, each: draw.each + (draws.get(draw.itemId)?.each ?? 0) });
    }
  }
  return [...draws.values()];
}

export function route(command: Target, items: Items): Claim[] | UnknownItem {
  if ("lines" in command) return claimsOf(command.userId, linesOf(command), items);
  if ("skus" in command)
    return claimsOf(
      "0",
      command.skus.map((sku) => ({ sku, quantity: 0 })),
      items,
    );
  const refs = [...new Set([command.sku, ...(command.also ?? [])])];
  const unknown = refs.find((ref) => !items.has(ref));
  if (unknown !== undefined) return unknownItem(typeof unknown === "string" ? unknown : command.sku);
  return refs.map((ref) => ({ item: items.get(ref) as ItemSettings, homeShard: 0, units: 0 }));
}

/** The claims of some of the lines for which `routed` were worked out. */
export function claimsAmong(userId: string, lines: readonly RouteLine[], routed: readonly Claim[]): Claim[] {
  return claimsOf(userId, lines, itemsBy(routed.map(({ item }) => item))) as Claim[];
}

function claimsOf(userId: string, lines: readonly RouteLine[], items: Items): Claim[] | UnknownItem {
  const claims: Claim[] = [];
  const candidatesOf = (line: RouteLine): RouteLine[] => {
    const known = line.anyOf?.filter((sku) => items.has(sku)) ?? [];
    return known.length > 0 ? known.map((sku) => ({ sku, quantity: 0 })) : [line];
  };
  const all = lines.some(({ anyOf }) => anyOf) ? lines.flatMap(candidatesOf) : lines;
  for (const line of all) {
    const item = items.get(line.itemId ?? line.sku);
    if (!item) return unknownItem(line.sku);
    const pools = line.itemId === undefined && item.pools.length > 0 ? drawsOf(item, items) : line.pools;
    const own = { item, homeShard: homeShard(userId, item.shards), units: line.quantity };
    if (all.length === 1 && !pools) return [own];
    claims.push(own);
    for (const { itemId, sku, each } of pools ?? []) {
      const pool = items.get(itemId);
      if (!pool) return unknownItem(sku);
      claims.push({ item: pool, homeShard: homeShard(userId, pool.shards), units: each * line.quantity });
    }
  }
  const byItem = new Map<number, Claim>();
  for (const claim of claims) {
    const earlier = byItem.get(claim.item.id);
    if (earlier) earlier.units += claim.units;
    else byItem.set(claim.item.id, claim);
  }
  // A rehearsal's reservations are unreported and then deleted, so none may hold real stock.
  const rehearsed = byItem.size > 1 && claims.find((claim) => claim.item.rehearsal);
  return rehearsed ? unknownItem(rehearsed.item.sku) : [...byItem.values()];
}
