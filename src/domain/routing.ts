import { crc32 } from "node:zlib";
import type { Command, Draw } from "./commands.js";
import type { ItemSettings } from "./records.js";
import { unknownItem } from "./refusals.js";
import type { ReservationLine, UnknownItem } from "./types.js";

const PLAIN_NUMBER = /^(0|[1-9][0-9]*)$/;

/** Per-user limits are exact because every process sends a user to the same row: this must never change. */
export function homeShard(userId: string, shards: number): number {
  return PLAIN_NUMBER.test(userId) ? Number(BigInt(userId) % BigInt(shards)) : crc32(userId) % shards;
}

export function splitEvenly(units: number, shards: number): number[] {
  const each = Math.floor(units / shards);
  return Array.from({ length: shards }, (_, shard) => each + (shard < units % shards ? 1 : 0));
}

export function mergeLines(lines: readonly { sku: string; quantity: number }[]): ReservationLine[] {
  const merged: ReservationLine[] = [];
  for (const { sku, quantity } of lines) {
    const earlier = merged.find((line) => line.sku === sku);
    if (earlier) earlier.quantity += quantity;
    else merged.push({ sku, quantity, refunded: 0 });
  }
  return merged;
}

export function skusOf(command: Command): string[] {
  return command.kind === "rebalance" ? [command.sku] : command.lines.map((line) => line.sku);
}

export function route(command: Command, items: ReadonlyMap<string, ItemSettings>): Draw[] | UnknownItem {
  if (command.kind === "rebalance") {
    const item = items.get(command.sku);
    return item ? [{ item, homeShard: 0, units: 0 }] : unknownItem(command.sku);
  }
  const draws: Draw[] = [];
  for (const line of command.lines) {
    for (const sku of [line.sku, ...(items.get(line.sku)?.pools ?? [])]) {
      const item = items.get(sku);
      if (!item) return unknownItem(sku);
      const earlier = draws.find((draw) => draw.item === item);
      if (earlier) earlier.units += line.quantity;
      else draws.push({ item, homeShard: homeShard(command.userId, item.shards), units: line.quantity });
    }
  }
  return draws;
}
