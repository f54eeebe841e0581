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
  /** About how long the engine's largest rounds have lately kept their rows. */
  recent: { holdMs: number };
};
