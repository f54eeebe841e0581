import type { Books } from "../domain/books.js";
import type { Counter } from "../redis/counter.js";
import type { Call } from "./call.js";

/** Gives back what was admitted for the calls, and applies what the committed `books` really took or freed. */
export function settleCounter(counter: Counter, calls: Iterable<Call>, books?: Books): void {
  const changes = new Map<number, number>();
  const totals = new Map<number, number>();
  const add = (itemId: number, units: number): unknown => changes.set(itemId, (changes.get(itemId) ?? 0) + units);
  for (const call of calls) {
    for (const draw of call.admitted) add(draw.item.id, draw.units);
    call.admitted = [];
  }
  for (const [itemId, stock] of books?.stocks ?? []) {
    if (stock.soldOut) {
      // The counter let through a buyer that MySQL could not serve, and this round saw the true total.
      totals.set(itemId, stock.available);
      changes.delete(itemId);
    } else {
      add(itemId, stock.available - stock.availableBefore);
    }
  }
  counter.repair(totals);
  counter.add(changes);
}
