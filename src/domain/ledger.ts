import { groupBy } from "./group-by.js";
import { hasQueues } from "./queues/entries.js";
import { refusalByLists, refusalByRooms } from "./queues/guard.js";
import type { Random } from "./random.js";
import {
  type Claim,
  type ItemSettings,
  type NewEvent,
  type Shard,
  type StoredReservation,
  toEvent,
} from "./records.js";
import { limitReached, soldOut } from "./refusals.js";
import type { Rows } from "./rows.js";
import { Stock } from "./stock.js";
import type { UnitState } from "./transitions.js";
import type { CannotTake, ReservationStatus } from "./types.js";
import type { Plan } from "./units/plan.js";
import { Seating } from "./units/seating.js";

/** What a round has read under its locks. */
export type View = {
  /** The database's clock, once the locks were held. */
  now: string;
  shards: readonly Shard[];
  rows: Rows;
  /** By item id, for the items that have units. */
  plans: ReadonlyMap<number, Plan>;
};

/** Declares what `refusalToTake` reads. */
export function wantToTake(rows: Rows, userId: string, claims: readonly Claim[]): void {
  for (const { item } of claims) if (item.perUserLimit !== null) rows.want("userTotals", { itemId: item.id, userId });
}

/** What commands work on: a round's stock, its other rows and its events. Nothing in it is stored before the round commits. */
export class Ledger {
  readonly now: string;
  readonly rows: Rows;
  readonly stocks = new Map<number, Stock>();
  readonly seatings = new Map<number, Seating>();
  readonly events: NewEvent[] = [];
  /** Those of a rehearsal that name none of its items. */
  readonly rehearsedEvents = new Set<NewEvent>();
  /** Items that the command in hand finds short in the locked shards, and that have other shards. */
  readonly needAllShards: number[] = [];
  /** The reservation that the command in hand has last reported. */
  lastReported: StoredReservation | undefined;
  private readonly locked: Map<number, Shard[]>;
  private readonly deadlines = new Map<number, string>();

  constructor(
    private readonly view: View,
    readonly random: Random,
  ) {
    this.now = view.now;
    this.rows = view.rows;
    this.locked = groupBy(view.shards, (shard) => shard.itemId);
  }

  /** `holdMs` from now, or as late as the items let a hold last that was made at `createdAt`. */
  deadlineOf(createdAt: string, holdMs: number, claims: readonly Claim[]): string {
    let inMs = holdMs;
    for (const { item } of claims) {
      if (item.maxHoldMs !== null) inMs = Math.min(inMs, Date.parse(createdAt) + item.maxHoldMs - Date.parse(this.now));
    }
    return this.timeIn(inMs);
  }

  /** Remembered, since formatting a time is the dearest step of deciding a sale. */
  timeIn(inMs: number): string {
    if (!this.deadlines.has(inMs)) this.deadlines.set(inMs, new Date(Date.parse(this.now) + inMs).toISOString());
    return this.deadlines.get(inMs) as string;
  }

  stockOf(item: ItemSettings): Stock {
    let stock = this.stocks.get(item.id);
    if (!stock) {
      stock = new Stock(item, this.locked.get(item.id) ?? [], this.random.newToken);
      this.stocks.set(item.id, stock);
    }
    return stock;
  }

  /** For an item that has units. */
  seatingOf({ id: itemId, sku }: ItemSettings): Seating {
    let seating = this.seatings.get(itemId);
    if (!seating) {
      const [plan, states] = [this.view.plans.get(itemId), this.rows.find("unitStates", { itemId })];
      if (!states) throw new Error(`The item "${sku}" has no row in sg_unit_states.`);
      seating = new Seating(plan as Plan, states);
      this.seatings.set(itemId, seating);
    }
    return seating;
  }

  /** The stock of the item that a command names by `sku`. */
  wholeStockOf([claim]: readonly Claim[]): Stock {
    const stock = claim && this.stockOf(claim.item);
    if (!stock?.complete) throw new Error("A command on a whole item needs all its shards locked.");
    return stock;
  }

  /** Why the user cannot have so many units, or null if they can. `wasLetIn` says where a waiting room has let them in. */
  refusalToTake(userId: string, claims: readonly Claim[], wasLetIn: (claim: Claim) => boolean): CannotTake | null {
    const isShort = ({ item, units }: Claim): boolean => this.stockOf(item).available < units;
    const first = claims.find(isShort);
    if (first) {
      const stock = this.stockOf(first.item);
      if (stock.complete) stock.soldOut = true;
      // All at once, so that a cart makes its round start again once, and not once for each line.
      else
        for (const { item } of claims.filter(isShort))
          if (!this.stockOf(item).complete) this.needAllShards.push(item.id);
      return soldOut(first.item.sku, stock.shards);
    }
    const refusal = this.refusalByLimits(userId, claims);
    if (refusal || !hasQueues(claims)) return refusal;
    return refusalByLists(this, claims) ?? refusalByRooms(this, userId, claims, wasLetIn);
  }

  refusalByLimits(userId: string, claims: readonly Claim[]): CannotTake | null {
    for (const { item, units } of claims) {
      if (item.perUserLimit === null) continue;
      const used = this.rows.find("userTotals", { itemId: item.id, userId })?.units ?? 0;
      if (used + units > item.perUserLimit) return limitReached(item.sku, item.perUserLimit, used);
    }
    return null;
  }

  /** Moves the units, and keeps the user's totals in step. */
  move(userId: string, claims: readonly Claim[], from: UnitState, to: UnitState): void {
    if (from === to) return;
    for (const { item, homeShard, units } of claims) {
      this.stockOf(item).move(homeShard, units, from, to);
      if (from === "available") this.rows.add("userTotals", { itemId: item.id, userId, units });
      if (to === "available") this.rows.add("userTotals", { itemId: item.id, userId, units: -units });
    }
  }

  /** Takes sold units out of the stock. */
  writeOff(userId: string, claims: readonly Claim[]): void {
    for (const { item, homeShard, units } of claims) {
      const stock = this.stockOf(item);
      stock.writeOff(homeShard, units);
      // A count of the whole stock had these units in it, and one of the shelf had not.
      if (stock.item.shortOf === "stock") this.lowerShortfall(stock, units, 0);
      this.rows.add("userTotals", { itemId: item.id, userId, units: -units });
    }
  }

  /** Units that have come back to an item which is short were never there, and so leave its stock. */
  payOffShortfall(stock: Stock): void {
    const units = Math.min(stock.item.short, stock.available);
    if (units === 0) return;
    stock.adjust(-units);
    this.lowerShortfall(stock, units, -units);
  }

  private lowerShortfall(stock: Stock, units: number, delta: number): void {
    stock.setShort(Math.max(0, stock.item.short - units));
    const { sku, short } = stock.item;
    this.events.push({ type: "item.adjusted", sku, data: { delta, reason: null, short } });
  }

  updateReservation(stored: StoredReservation, changes: Partial<StoredReservation>): void {
    this.rows.update("reservations", stored, { ...changes, updatedAt: this.now });
  }

  /** Adds the event `reservation.<type>`. */
  report(type: string, stored: StoredReservation, previousStatus: ReservationStatus | null, more?: object): void {
    this.lastReported = stored;
    this.events.push(toEvent(type, stored, previousStatus, more));
  }
}
