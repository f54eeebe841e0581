import type { Rulebook } from "../ledger/rulebook.js";
import type { Catalog } from "./catalog.js";
import type { Owners } from "./owners/owners.js";
import type { Ports } from "./ports.js";
import type { StockCounter } from "./stock-counter.js";

/** The ports, and what all parts of one engine share on top of them. */
export type Services = Ports & {
  rulebook: Rulebook;
  catalog: Catalog;
  counter: StockCounter;
  owners: Owners | null;
  /** The longest that one of the engine's rounds has lately kept its rows, and until when that counts. */
  recent: { holdMs: number; until: number };
};
