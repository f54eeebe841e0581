import type { Draw, Routed } from "./commands.js";
import { groupBy } from "./group-by.js";
import {
  type Adjustment,
  byUserKey,
  type NewEvent,
  type Payment,
  pairKey,
  type Shard,
  type StoredRefund,
  type StoredReservation,
  type UserTotal,
  userKeyOf,
} from "./records.js";
import { limitReached, soldOut } from "./refusals.js";
import { Stock } from "./stock.js";
import type { Figure } from "./transitions.js";
import type { Refusal, ReservationStatus } from "./types.js";

/** What a round read under its locks. */
export type View = {
  /** The database's clock, once the locks were held. */
  now: string;
  shards: readonly Shard[];
  /** Those that the commands name, by id or by idempotency key. */
  reservations: readonly StoredReservation[];
  totals: readonly UserTotal[];
  payments: readonly Payment[];
  refunds: readonly StoredRefund[];
  adjustments: readonly Adjustment[];
};

/** A round's working copy of its view. It remembers what changed, for the round to write. */
export class Books {
  readonly now: string;
  readonly stocks = new Map<number, Stock>();
  /** Items that the command in hand finds short in the locked shards, and that have other shards. */
  readonly needAllShards: number[] = [];
  readonly created = new Map<StoredReservation, readonly Draw[]>();
  readonly updated = new Set<StoredReservation>();
  readonly totalChanges = new Map<string, UserTotal>();
  readonly newPayments: Payment[] = [];
  readonly newRefunds: StoredRefund[] = [];
  readonly newAdjustments: Adjustment[] = [];
  readonly events: NewEvent[] = [];
  readonly rehearsalEvents: NewEvent[] = [];
  readonly byId: Map<string, StoredReservation>;
  readonly byKey: Map<string, StoredReservation>;
  private readonly totals: Map<string, number>;
  private readonly payments: Set<string>;
  private readonly refunds: Map<string, StoredRefund>;
  private readonly adjustments: Map<string, Adjustment>;
  private readonly rehearsed = new Set<string | undefined>();
  private readonly deadlines = new Map<number, string>();

  constructor(
    view: View,
    commands: readonly Routed[],
    readonly newId: () => string,
  ) {
    this.now = view.now;
    this.byId = new Map(view.reservations.map((stored) => [stored.id, { ...stored }]));
    this.byKey = byUserKey([...this.byId.values()]);
    this.totals = new Map(view.totals.map((total) => [pairKey(total.itemId, total.userId), total.units]));
    this.payments = new Set(view.payments.map((payment) => pairKey(payment.reservationId, payment.paymentId)));
    this.refunds = new Map(view.refunds.map((each) => [pairKey(each.reservationId, each.idempotencyKey), each]));
    this.adjustments = new Map(view.adjustments.map((each) => [pairKey(each.itemId, each.idempotencyKey), each]));

    const locked = groupBy(view.shards, (shard) => shard.itemId);
    for (const { draws } of commands) {
      for (const { item } of draws) {
        if (!this.stocks.has(item.id)) this.stocks.set(item.id, new Stock(item, locked.get(item.id) ?? []));
        if (item.rehearsal) this.rehearsed.add(item.sku);
      }
    }
  }

  /** Remembered, since formatting a time is the dearest step of deciding a sale. */
  deadlineIn(holdMs: number): string {
    const deadline = this.deadlines.get(holdMs) ?? new Date(Date.parse(this.now) + holdMs).toISOString();
    this.deadlines.set(holdMs, deadline);
    return deadline;
  }

  stockOf({ item }: Draw): Stock {
    const stock = this.stocks.get(item.id);
    if (!stock) throw new Error(`Item ${item.id} is not in this round.`);
    return stock;
  }

  /** Why the user cannot have these units, or null if they can. */
  refusalToTake(userId: string, draws: readonly Draw[]): Refusal | null {
    const short = draws.filter((draw) => this.stockOf(draw).available < draw.units).map((draw) => this.stockOf(draw));
    if (short[0]) {
      if (short[0].complete) short[0].soldOut = true;
      // All at once, so that a cart makes its round start again once, and not once for each line.
      else for (const { item, complete } of short) if (!complete) this.needAllShards.push(item.id);
      return soldOut(short[0].item.sku, short[0].shards);
    }
    for (const { item, units } of draws) {
      if (item.perUserLimit === null) continue;
      const key = pairKey(item.id, userId);
      const used = (this.totals.get(key) ?? 0) + (this.totalChanges.get(key)?.units ?? 0);
      if (used + units > item.perUserLimit) return limitReached(item.sku, item.perUserLimit, used);
    }
    return null;
  }

  move(userId: string, draws: readonly Draw[], from: Figure, to: Figure): void {
    if (from === to) return;
    for (const draw of draws) {
      this.stockOf(draw).move(draw.homeShard, draw.units, from, to);
      if (from === "available") this.count(userId, draw.item.id, draw.units);
      if (to === "available") this.count(userId, draw.item.id, -draw.units);
    }
  }

  writeOff(userId: string, draws: readonly Draw[]): void {
    for (const draw of draws) {
      this.stockOf(draw).writeOff(draw.homeShard, draw.units);
      this.count(userId, draw.item.id, -draw.units);
    }
  }

  add(stored: StoredReservation, draws: readonly Draw[]): void {
    this.created.set(stored, draws);
    this.byKey.set(userKeyOf(stored), stored);
  }

  update(stored: StoredReservation, changes: Partial<StoredReservation>): void {
    Object.assign(stored, changes, { updatedAt: this.now });
    if (!this.created.has(stored)) this.updated.add(stored);
  }

  /** Returns whether this is the first that the books hear of the payment. */
  addPayment(reservationId: string, paymentId: string): boolean {
    const key = pairKey(reservationId, paymentId);
    if (this.payments.has(key)) return false;
    this.payments.add(key);
    this.newPayments.push({ reservationId, paymentId });
    return true;
  }

  refundWith(reservationId: string, idempotencyKey: string): StoredRefund | undefined {
    return this.refunds.get(pairKey(reservationId, idempotencyKey));
  }

  addRefund(refund: StoredRefund): void {
    this.refunds.set(pairKey(refund.reservationId, refund.idempotencyKey), refund);
    this.newRefunds.push(refund);
  }

  adjustmentWith(itemId: number, idempotencyKey: string): Adjustment | undefined {
    return this.adjustments.get(pairKey(itemId, idempotencyKey));
  }

  addAdjustment(adjustment: Adjustment): void {
    this.adjustments.set(pairKey(adjustment.itemId, adjustment.idempotencyKey), adjustment);
    this.newAdjustments.push(adjustment);
  }

  report(type: string, stored: StoredReservation, previousStatus: ReservationStatus | null, more?: object): void {
    const { userId, lines, status, expiresAt, paymentId, metadata } = stored;
    const data = { userId, lines, previousStatus, status, expiresAt, paymentId, metadata, ...more };
    this.addEvent(lines[0]?.sku, { type: `reservation.${type}`, reservationId: stored.id, data });
  }

  addEvent(sku: string | undefined, event: NewEvent): void {
    (this.rehearsed.has(sku) ? this.rehearsalEvents : this.events).push(event);
  }

  private count(userId: string, itemId: number, units: number): void {
    const key = pairKey(itemId, userId);
    const change = this.totalChanges.get(key);
    if (change) change.units += units;
    else this.totalChanges.set(key, { itemId, userId, units });
  }
}
