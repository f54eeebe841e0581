import type { InventoryObserver } from "../domain/observer.js";
import type { ItemSettings } from "../domain/records.js";
import type { Pool } from "../mysql/pool.js";
import type { Counter } from "../redis/counter.js";
import type { Gates } from "../redis/gates.js";

/** Separate pools, so that neither a flood of reads nor blocked items can take the connections that sales need. */
export type Pools = {
  /** For the shared lanes, and the lock-free reads that feed them. */
  rounds: Pool;
  /** For rounds that wait on a blocked item. */
  sideRounds: Pool;
  /** For everything else. */
  general: Pool;
};

export type InventoryContext = {
  pools: Pools;
  counter: Counter;
  gates: Gates;
  observer: InventoryObserver;
  onShardRanDry(item: ItemSettings): void;
};
