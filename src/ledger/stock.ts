import type { Item, ItemSettings } from "./item.js";
import { type Shard, sumOf, toItem, versionAfter } from "./item.js";

export function evenShards(item: ItemSettings, units: number): Shard[] {
  const [{ id, shards }, version] = [item, item.version];
  return splitEvenly(units, shards).map((available, shard) => {
    return { itemId: id, shard, version, available, held: 0, sold: 0, demand: 0 };
  });
}

/** A round's working copy of the shard rows that it has locked for one item. */
export class Stock {
  shards: Shard[];
  readonly changed = new Set<Shard>();
  readonly availableBefore: number;
  /** The numbers of the shards that a smaller shard count has done away with. */
  dropped: number[] = [];
  /** Over the locked shards only, unless `complete`. */
  available: number;
  /** What the round adds to the item's `stock`. */
  stockChange = 0;
  /** The units that the round has written off, or withdrawn by hand. */
  writtenOff = 0;
  /** The round has given `item` new settings. */
  updated = false;
  /** A buyer emptied their home shard, or found it empty. */
  ranDry = false;
  /** A buyer was refused with every shard in view. */
  soldOut = false;
  private readonly byNumber: Map<number, Shard>;

  constructor(
    public item: ItemSettings,
    locked: readonly Shard[],
    private readonly newToken: () => number,
  ) {
    this.shards = locked.map((shard) => ({ ...shard }));
    this.byNumber = new Map(this.shards.map((shard) => [shard.shard, shard]));
    this.available = this.availableBefore = sumOf(locked, "available");
  }

  get complete(): boolean {
    return this.shards.length === this.item.shards;
  }

  /** Only while `complete`. */
  get total(): number {
    return this.available + sumOf(this.shards, "held") + sumOf(this.shards, "sold");
  }

  toItem(now: string): Item {
    return toItem({ settings: this.item, stock: this.total, shards: this.shards }, now);
  }

  move(homeShard: number, units: number, from: UnitState, to: UnitState): void {
    const home = this.home(homeShard);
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

  /** Sold units that will not come back leave the stock. */
  writeOff(homeShard: number, units: number): void {
    const home = this.home(homeShard);
    home.sold -= units;
    this.stockChange -= units;
    this.writtenOff += units;
    this.changed.add(home);
  }

  /** Only while `complete`. */
  adjust(delta: number): void {
    this.available += delta;
    this.stockChange += delta;
    this.redistribute(splitEvenly(this.available, this.shards.length));
  }

  /** An item that is short is sold whole, so its rounds have all its shards. */
  setShort(short: number, of = this.item.shortOf, since = this.item.shortSince): void {
    const { item } = this;
    const [shortOf, shortSince] = short > 0 ? [of, since] : [null, null];
    if (short !== item.short || shortOf !== item.shortOf || shortSince !== item.shortSince)
      this.update({ ...item, short, shortOf, shortSince });
  }

  /** Only while `complete`. A new number of shards must follow every move, since the users' home shards change. */
  update(settings: ItemSettings): void {
    const version = versionAfter(this.item.version, this.newToken());
    if (settings.shards !== this.item.shards) {
      const [held, sold] = [sumOf(this.shards, "held"), sumOf(this.shards, "sold")];
      this.shards = evenShards(settings, this.available).map((row) => (row.shard === 0 ? { ...row, held, sold } : row));
      this.dropped = [...this.byNumber.keys()].filter((shard) => shard >= settings.shards);
    }
    this.item = { ...settings, version };
    this.updated = true;
    this.changed.clear();
    for (const shard of this.shards) this.changed.add(Object.assign(shard, { version: this.item.version }));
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

  private home(shard: number): Shard {
    const home = this.byNumber.get(shard);
    if (!home) throw new Error(`Shard ${shard} of item ${this.item.id} is not locked.`);
    return home;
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

export function splitEvenly(units: number, shards: number): number[] {
  const each = Math.floor(units / shards);
  return Array.from({ length: shards }, (_, shard) => each + (shard < units % shards ? 1 : 0));
}

export type UnitState = "available" | "held" | "sold";
