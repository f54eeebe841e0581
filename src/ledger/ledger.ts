import type { NewEvent } from "./events.js";
import { groupBy } from "./group-by.js";
import type { Claim, ItemSettings, Shard } from "./item.js";
import type { Random } from "./random.js";
import type { Rows } from "./rows.js";
import type { Rulebook, Watcher } from "./rulebook.js";
import { Stock } from "./stock.js";
import type { Write } from "./tables.js";

/** What a round has read under its locks. */
export type View = {
  rulebook: Rulebook;
  /** The database's clock, once the locks were held. */
  now: string;
  shards: readonly Shard[];
  rows: Rows;
  /** By item id, for the items that have named units. */
  plans: ReadonlyMap<number, object>;
};

/** A feature's own working copy of something of an item. */
export type Part = { writes(): Write[] };

/** What commands work on: a round's stock, its other rows and its events. Nothing in it is stored before the round commits. */
export class Ledger {
  readonly now: string;
  readonly rows: Rows;
  readonly watcher: Watcher;
  readonly stocks = new Map<number, Stock>();
  /** By item id. */
  readonly parts = new Map<number, Part>();
  readonly events: NewEvent[] = [];
  /** Those of a rehearsal that name none of its items. */
  readonly rehearsedEvents = new Set<NewEvent>();
  /** Items that the command in hand finds short in the locked shards, and that have other shards. */
  readonly needAllShards: number[] = [];
  private readonly locked: Map<number, Shard[]>;
  private readonly times = new Map<number, string>();

  constructor(
    readonly view: View,
    readonly random: Random,
  ) {
    random.startBlock?.();
    this.now = view.now;
    this.rows = view.rows;
    this.watcher = view.rulebook.watcher;
    this.locked = groupBy(view.shards, (shard) => shard.itemId);
  }

  /** Remembered, since formatting a time is the dearest step of deciding a sale. */
  timeIn(inMs: number): string {
    if (!this.times.has(inMs)) this.times.set(inMs, new Date(Date.parse(this.now) + inMs).toISOString());
    return this.times.get(inMs) as string;
  }

  stockOf(item: ItemSettings): Stock {
    let stock = this.stocks.get(item.id);
    if (!stock) {
      stock = new Stock(item, this.locked.get(item.id) ?? [], this.random.newToken);
      this.stocks.set(item.id, stock);
    }
    return stock;
  }

  /** The stock of the item that a command names by `sku`. */
  wholeStockOf([claim]: readonly Claim[]): Stock {
    const stock = claim && this.stockOf(claim.item);
    if (!stock?.complete) throw new Error("A command on a whole item needs all its shards locked.");
    return stock;
  }

  /** Units that have come back to an item which is short were never there, and so leave its stock. */
  payOffShortfall(stock: Stock): void {
    const units = Math.min(stock.item.short, stock.available);
    if (units === 0) return;
    stock.adjust(-units);
    this.lowerShortfall(stock, units, -units);
  }

  /** `delta` is what that has done to the stock. */
  lowerShortfall(stock: Stock, units: number, delta: number): void {
    stock.setShort(Math.max(0, stock.item.short - units));
    const { sku, short } = stock.item;
    this.events.push({ type: "item.adjusted", sku, data: { delta, reason: null, short } });
  }
}
