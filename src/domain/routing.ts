import { crc32 } from "node:zlib";
import { type Command, type Draw, isItemCommand } from "./commands.js";
import type { ItemSettings } from "./records.js";
import { unknownItem } from "./refusals.js";
import type { ReservationLine, Units, UnknownItem } from "./types.js";

const DEFAULT_SHARDS = 16;
const LEAST_STOCK_TO_SHARD = 100;
const PLAIN_NUMBER = /^(0|[1-9][0-9]*)$/;

/** Per-user limits are exact because every process sends a user to the same row: this must never change. */
export function homeShard(userId: string, shards: number): number {
  return PLAIN_NUMBER.test(userId) ? Number(BigInt(userId) % BigInt(shards)) : crc32(userId) % shards;
}

export function defaultShards(stock: number): number {
  return stock < LEAST_STOCK_TO_SHARD ? 1 : DEFAULT_SHARDS;
}

export function splitEvenly(units: number, shards: number): number[] {
  const each = Math.floor(units / shards);
  return Array.from({ length: shards }, (_, shard) => each + (shard < units % shards ? 1 : 0));
}

export function mergeLines(lines: readonly Units[]): ReservationLine[] {
  const merged: ReservationLine[] = [];
  for (const { sku, quantity } of lines) {
    const earlier = merged.find((line) => line.sku === sku);
    if (earlier) earlier.quantity += quantity;
    else merged.push({ sku, quantity, refunded: 0 });
  }
  return merged;
}

export function skusOf(command: Command): string[] {
  return isItemCommand(command) ? [command.sku] : command.lines.map((line) => line.sku);
}

export function route(command: Command, items: ReadonlyMap<string, ItemSettings>): Draw[] | UnknownItem {
  if (isItemCommand(command)) {
    const item = items.get(command.sku);
    return item ? [{ item, homeShard: 0, units: 0 }] : unknownItem(command.sku);
  }
  return drawsOf(command.userId, command.lines, items);
}

export function drawsOf(
  userId: string,
  lines: readonly Units[],
  items: ReadonlyMap<string, ItemSettings>,
): Draw[] | UnknownItem {
  const draws: Draw[] = [];
  for (const line of lines) {
    for (const sku of [line.sku, ...(items.get(line.sku)?.pools ?? [])]) {
      const item = items.get(sku);
      if (!item) return unknownItem(sku);
      const earlier = draws.find((draw) => draw.item === item);
      if (earlier) earlier.units += line.quantity;
      else draws.push({ item, homeShard: homeShard(userId, item.shards), units: line.quantity });
    }
  }
  // A rehearsal's reservations are unreported and then deleted, so none may hold real stock.
  const rehearsed = draws.length > 1 && draws.find((draw) => draw.item.rehearsal);
  return rehearsed ? unknownItem(rehearsed.item.sku) : draws;
}
