import type { ItemSettings, Shard } from "./records.js";
import { sumOf } from "./records.js";
import type { Figure } from "./transitions.js";

/** A round's working copy of the shard rows that it has locked for one item. */
export class Stock {
  readonly shards: Shard[];
  readonly changed = new Set<Shard>();
  readonly availableBefore: number;
  /** Over the locked shards only, unless `complete`. */
  available: number;
  /** A buyer emptied their home shard, or found it empty. */
  ranDry = false;
  /** A buyer was refused with every shard in view. */
  soldOut = false;
  private readonly byNumber: Map<number, Shard>;

  constructor(
    readonly item: ItemSettings,
    locked: readonly Shard[],
  ) {
    this.shards = locked.map((shard) => ({ ...shard }));
    this.byNumber = new Map(this.shards.map((shard) => [shard.shard, shard]));
    this.available = this.availableBefore = sumOf(locked, "available");
  }

  get complete(): boolean {
    return this.shards.length === this.item.shards;
  }

  move(homeShard: number, units: number, from: Figure, to: Figure): void {
    const home = this.byNumber.get(homeShard);
    if (!home) throw new Error(`Shard ${homeShard} of item ${this.item.id} is not locked.`);
    if (from === "available") {
      this.borrowUpTo(home, units);
      this.available -= units;
      home.demand += units;
      this.ranDry ||= home.available === units;
    }
    if (to === "available") this.available += units;
    home[from] -= units;
    home[to] += units;
    this.changed.add(home);
  }

  /** `targets` is by shard number. Returns how many units changed shard. */
  redistribute(targets: readonly number[]): number {
    let moved = 0;
    for (const shard of this.shards) {
      const target = targets[shard.shard] ?? 0;
      moved += Math.max(0, target - shard.available);
      shard.available = target;
      shard.demand = 0;
      this.changed.add(shard);
    }
    return moved;
  }

  private borrowUpTo(home: Shard, units: number): void {
    while (home.available < units) {
      let richest: Shard | undefined;
      for (const shard of this.shards) {
        if (shard !== home && shard.available > (richest?.available ?? 0)) richest = shard;
      }
      if (!richest) throw new Error(`Item ${this.item.id} has fewer than ${units} units in view.`);
      const loan = Math.min(richest.available, units - home.available);
      richest.available -= loan;
      home.available += loan;
      this.changed.add(richest);
    }
  }
}
