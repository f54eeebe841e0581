import type { Draw, ReserveCommand } from "../domain/commands.js";
import { anyNotOnSale, type Snapshot, screenReserve } from "../domain/decide-reserve.js";
import { groupBy } from "../domain/group-by.js";
import type { InventoryObserver } from "../domain/observer.js";
import { byUserKey, type ItemSettings, sumOf } from "../domain/records.js";
import { route } from "../domain/routing.js";
import { findItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import { readClock } from "../mysql/query.js";
import { findReservationsByKey } from "../mysql/reservation-queries.js";
import type { Counter } from "../redis/counter.js";
import type { Call } from "./call.js";
import type { Catalog } from "./catalog.js";
import { settleCounter } from "./settle-counter.js";

export type Purchase = Call<ReserveCommand>;

/** Sets each call's draws, and answers those that name an unknown item. Returns the rest. */
export function routeCalls<C extends Call>(calls: readonly C[], items: ReadonlyMap<string, ItemSettings>): C[] {
  return calls.filter((call) => {
    const draws = route(call.command, items);
    if (Array.isArray(draws)) call.draws = draws;
    else call.answer(draws);
    return !call.answered;
  });
}

/** Keeps buyers who cannot win away from the gates and the row locks. */
export class Admission {
  constructor(
    private readonly counter: Counter,
    private readonly catalog: Catalog,
    private readonly reads: Pool,
    private readonly observer: InventoryObserver,
  ) {}

  /** Asks the counter. The doubtful may yet win: only MySQL says no. */
  async count(calls: readonly Purchase[]): Promise<{ covered: Purchase[]; doubtful: Purchase[] }> {
    // This process's clock and cached settings only choose the way; `screen` judges by the database's.
    const now = new Date().toISOString();
    const requests = calls
      .filter((call) => !anyNotOnSale(call.draws, now))
      .flatMap((call) => call.draws.map((draw) => ({ call, draw })));
    const byItem = [...groupBy(requests, ({ draw }) => draw.item.id)];
    const verdicts = await this.counter.admit(
      byItem.map(([itemId, ofItem]) => [itemId, ofItem.map(({ draw }) => draw.units)]),
    );
    for (const [item, [, ofItem]] of byItem.entries()) {
      for (const [index, { call, draw }] of ofItem.entries()) {
        if (verdicts[item]?.[index]) call.admitted = [...call.admitted, draw];
      }
    }

    for (const call of calls) call.covered = call.admitted.length === call.draws.length;
    const doubtful = calls.filter((call) => !call.covered);
    const covered = calls.filter((call) => call.covered);
    // A cart that is short of one item must not hide the others.
    settleCounter(this.counter, doubtful);
    return { covered, doubtful };
  }

  /** Answers whom it can from one lock-free read, and returns those for whom MySQL has stock after all. */
  async screen(calls: readonly Purchase[]): Promise<Purchase[]> {
    if (calls.length === 0) return [];
    const skus = new Set(calls.flatMap((call) => call.draws.map((draw) => draw.item.sku)));
    // Keys are read after stock, and never deleted, so a key that is absent was absent when stock was read.
    const [states, earlier, now] = await this.reads.read((session) =>
      session.all([findItems([...skus]), findReservationsByKey(calls.map((call) => call.command)), readClock]),
    );
    const snapshot: Snapshot = {
      now,
      items: new Map(states.map((state) => [state.settings.sku, state])),
      byKey: byUserKey(earlier),
    };

    const hopeful = routeCalls(calls, this.catalog.learn(states)).filter((call) => {
      const answer = screenReserve(snapshot, call.command, call.draws);
      if (answer) call.answer(answer);
      else call.admitted = call.draws;
      return !answer;
    });
    this.repairCounters(
      snapshot,
      hopeful.flatMap((call) => call.draws),
    );
    return hopeful;
  }

  private repairCounters(snapshot: Snapshot, admitted: readonly Draw[]): void {
    const totals = new Map<number, number>();
    for (const [item, draws] of groupBy(admitted, (draw) => draw.item)) {
      const available = sumOf(snapshot.items.get(item.sku)?.shards ?? [], "available");
      this.observer.onCounterWrong(item);
      totals.set(
        item.id,
        draws.reduce((left, draw) => left - draw.units, available),
      );
    }
    this.counter.repair(totals);
  }
}
