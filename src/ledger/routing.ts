import { crc32 } from "node:zlib";
import type { Claim, ItemSettings, ItemState, Units } from "./item.js";
import type { UnknownItem } from "./refusals.js";
import { unknownItem } from "./refusals.js";

/** A command with `sku` gets all the shards of that item locked. */
export type OnItem = { sku: string };
/** A command with `skus` gets all the shards of those items and their pools locked. */
export type OnItems = { skus: readonly string[] };
/** A command with `lines` gets the user's home shard locked, of each line's item and its pools, `newLines` too. */
export type OnLines = { userId: string; lines: readonly Units[]; newLines?: readonly Units[] };
export type Target = OnItem | OnItems | OnLines;

const SAFE_DIGITS = 15;
const PLAIN_NUMBER = /^(0|[1-9][0-9]*)$/;

/** Per-user limits are exact because every process sends a user to the same row: this must never change. */
export function homeShard(userId: string, shards: number): number {
  if (!PLAIN_NUMBER.test(userId)) return crc32(userId) % shards;
  return userId.length <= SAFE_DIGITS ? Number(userId) % shards : Number(BigInt(userId) % BigInt(shards));
}

function linesOf({ lines, newLines }: OnLines): readonly Units[] {
  return newLines ? [...lines, ...newLines] : lines;
}

export function skusOf(command: Target): string[] {
  if ("lines" in command) return linesOf(command).map((line) => line.sku);
  return "sku" in command ? [command.sku] : [...command.skus];
}

/** Pools never change, but a sku can pass to another item, so a read by remembered settings may have missed some. */
export function poolsBeyond(skus: ReadonlySet<string>, found: readonly ItemState[]): string[] {
  return found.flatMap(({ settings }) => settings.pools.filter((pool) => !skus.has(pool)));
}

export function route(command: Target, items: ReadonlyMap<string, ItemSettings>): Claim[] | UnknownItem {
  if ("lines" in command) return claimsOf(command.userId, linesOf(command), items);
  const skus =
    "sku" in command ? [command.sku] : command.skus.flatMap((sku) => [sku, ...(items.get(sku)?.pools ?? [])]);
  const unknown = skus.find((sku) => !items.has(sku));
  if (unknown !== undefined) return unknownItem(unknown);
  return Array.from(new Set(skus), (sku) => ({ item: items.get(sku) as ItemSettings, homeShard: 0, units: 0 }));
}

/** The claims of some of the lines for which `routed` were worked out. */
export function claimsAmong(userId: string, lines: readonly Units[], routed: readonly Claim[]): Claim[] {
  return claimsOf(userId, lines, new Map(routed.map(({ item }) => [item.sku, item]))) as Claim[];
}

function claimsOf(
  userId: string,
  lines: readonly Units[],
  items: ReadonlyMap<string, ItemSettings>,
): Claim[] | UnknownItem {
  const only = lines.length === 1 ? items.get((lines[0] as Units).sku) : undefined;
  if (only?.pools.length === 0) {
    return [{ item: only, homeShard: homeShard(userId, only.shards), units: (lines[0] as Units).quantity }];
  }
  const claims: Claim[] = [];
  const byItem = new Map<ItemSettings, Claim>();
  for (const line of lines) {
    for (const sku of [line.sku, ...(items.get(line.sku)?.pools ?? [])]) {
      const item = items.get(sku);
      if (!item) return unknownItem(sku);
      const claim = byItem.get(item) ?? { item, homeShard: homeShard(userId, item.shards), units: 0 };
      if (claim.units === 0) claims.push(claim);
      claim.units += line.quantity;
      byItem.set(item, claim);
    }
  }
  // A rehearsal's reservations are unreported and then deleted, so none may hold real stock.
  const rehearsed = claims.length > 1 && claims.find((claim) => claim.item.rehearsal);
  return rehearsed ? unknownItem(rehearsed.item.sku) : claims;
}
