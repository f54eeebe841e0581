import type { CreateItemInput } from "../../features/items/inputs.js";
import { type CellReader, flag, name, names, time, wholeNumber } from "./cells.js";

export const CELL_READERS: Record<Exclude<keyof CreateItemInput, "units" | "secret" | "limits">, CellReader> = {
  sku: name,
  stock: wholeNumber,
  shards: wholeNumber,
  perUserLimit: wholeNumber,
  opensAt: time,
  closesAt: time,
  paused: flag,
  pools: names,
  unlimited: flag,
  poolOnly: flag,
  category: name,
  maxHoldMs: wholeNumber,
};

/** An export has these too. They follow from sales, so an import passes over them. */
export const FIGURES = ["available", "held", "sold"];
