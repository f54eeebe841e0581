import { crc32 } from "node:zlib";
import type { OnItem, OnItems, OnLines } from "./command-rules.js";
import { groupBy } from "./group-by.js";
import type { Line } from "./inputs.js";
import type { Claim, ItemSettings, ItemState, WantedLine } from "./records.js";
import { unknownItem } from "./refusals.js";
import type { Units, UnknownItem } from "./types.js";

const DEFAULT_SHARDS = 16;
const LEAST_STOCK_TO_SHARD = 100;
const SAFE_DIGITS = 15;
const PLAIN_NUMBER = /^(0|[1-9][0-9]*)$/;

/** Per-user limits are exact because every process sends a user to the same row: this must never change. */
export function homeShard(userId: string, shards: number): number {
  if (!PLAIN_NUMBER.test(userId)) return crc32(userId) % shards;
  return userId.length <= SAFE_DIGITS ? Number(userId) % shards : Number(BigInt(userId) % BigInt(shards));
}

export function defaultShards(stock: number): number {
  return stock < LEAST_STOCK_TO_SHARD ? 1 : DEFAULT_SHARDS;
}

export function splitEvenly(units: number, shards: number): number[] {
  const each = Math.floor(units / shards);
  return Array.from({ length: shards }, (_, shard) => each + (shard < units % shards ? 1 : 0));
}

export function mergeLines(lines: readonly Line[]): WantedLine[] {
  // An array that is pushed to takes room for 17, which most would keep unused for as long as their calls wait.
  if (lines.length === 1) return [mergeAlike(lines)];
  return Array.from(groupBy(lines, ({ sku }) => sku).values(), mergeAlike);
}

const quantityOf = ({ quantity, units }: Line): number => quantity ?? units?.length ?? 0;

function mergeAlike(lines: readonly Line[]): WantedLine {
  const merged = {
    sku: (lines[0] as Line).sku,
    quantity: lines.reduce((sum, line) => sum + quantityOf(line), 0),
    refunded: 0,
  };
  if (
    lines.every(
      ({ units, together, sections, accessible }) => !(units ?? sections) && together !== false && !accessible,
    )
  )
    return merged;
  const wishes = lines.map((line) => ({
    quantity: quantityOf(line),
    units: line.units ?? null,
    together: line.together ?? true,
    sections: line.sections ?? null,
    accessible: line.accessible ?? false,
  }));
  return { ...merged, wishes };
}

/** For lines that are merged by sku. */
export function isSameCart(lines: readonly Units[], others: readonly Units[]): boolean {
  const isIn = (line: Units): boolean =>
    others.some(({ sku, quantity }) => sku === line.sku && quantity === line.quantity);
  return lines.length === others.length && lines.every(isIn);
}

/** Stored as JSON, and compared with retries as text, so its form must never change. */
export function describeLines(lines: readonly WantedLine[]): unknown[] {
  return lines
    .toSorted((a, b) => (a.sku < b.sku ? -1 : 1))
    .map(({ sku, quantity, wishes = [] }) => [sku, quantity, ...wishes]);
}

function linesOf({ lines, newLines }: OnLines): readonly Units[] {
  return newLines ? [...lines, ...newLines] : lines;
}

export function skusOf(command: OnItem | OnItems | OnLines): string[] {
  if ("lines" in command) return linesOf(command).map((line) => line.sku);
  return "sku" in command ? [command.sku] : [...command.skus];
}

/** Pools never change, but a sku can pass to another item, so a read by remembered settings may have missed some. */
export function poolsBeyond(skus: ReadonlySet<string>, found: readonly ItemState[]): string[] {
  return found.flatMap(({ settings }) => settings.pools.filter((pool) => !skus.has(pool)));
}

export function route(
  command: OnItem | OnItems | OnLines,
  items: ReadonlyMap<string, ItemSettings>,
): Claim[] | UnknownItem {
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
