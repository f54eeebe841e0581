import type { CreateItemInput } from "../../features/items/inputs.js";
import type { Item, Limit } from "../../ledger/item.js";
import { LIMIT_EXAMPLE, limitText, poolText, readLimit, readPool } from "../item-terms.js";
import { type CellReader, flag, name, names, namesCell, time, UnclearCell, wholeNumber } from "./cells.js";

function listOf(read: (text: string) => unknown): CellReader {
  return (cell) => (names(cell) as unknown[]).map((each) => (typeof each === "string" ? read(each) : each));
}

function limit(text: string): Limit {
  const found = readLimit(text);
  if (!found) throw new UnclearCell(`is not a list of limits, ${LIMIT_EXAMPLE}`);
  return found;
}

export const CELL_READERS: Record<Exclude<keyof CreateItemInput, "units" | "secret">, CellReader> = {
  sku: name,
  stock: wholeNumber,
  shards: wholeNumber,
  perUserLimit: wholeNumber,
  opensAt: time,
  closesAt: time,
  paused: flag,
  pools: listOf(readPool),
  limits: listOf(limit),
  unlimited: flag,
  poolOnly: flag,
  category: name,
  maxHoldMs: wholeNumber,
};

/** An export has these too. They follow from sales, so an import passes over them. */
export const FIGURES = ["available", "held", "sold"];

/** What an export says of an item beyond what `items.create` takes. */
export const FACT_READERS = { hasUnits: flag, allocatedFrom: name, allocated: wholeNumber, cancelled: flag };

export const EXPORTED_COLUMNS = [...Object.keys(CELL_READERS), ...FIGURES, ...Object.keys(FACT_READERS)];

export function rowOf(item: Item): object {
  return {
    ...item,
    ...(item.unlimited && { stock: null, available: null }),
    cancelled: item.cancelledAt !== null,
    pools: namesCell(item.pools.map(poolText)),
    limits: namesCell(item.limits.map(limitText)),
  };
}
