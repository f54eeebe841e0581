import { groupBy } from "../ledger/group-by.js";
import type { Claim } from "../ledger/item.js";
import type { Stock } from "../ledger/stock.js";
import type { Call } from "./call.js";
import type { Counter } from "./ports.js";

/**
 * Keeps Redis's counter near each item's available units, less those that are on their way to a round.
 * Corrections are gathered, and go out together before anybody can ask it again.
 */
export class StockCounter {
  private changes = new Map<number, number>();
  private totals = new Map<number, number>();
  private isSending = false;

  constructor(private readonly counter: Counter | null) {}

  /** Lowers the counter for the calls in order, and returns those that it covers in full. */
  async admit(calls: readonly Call[]): Promise<Set<Call>> {
    const byItem = groupBy(
      calls.flatMap((call) => call.claims).filter(({ units }) => units > 0),
      ({ item }) => item.id,
    );
    const wanted = Array.from(byItem, ([id, claims]): [number, number[]] => [id, claims.map(({ units }) => units)]);
    const verdicts = wanted.length > 0 && this.counter ? await this.counter.admit(wanted) : [];
    const refused = new Set<Claim>();
    for (const [item, claims] of [...byItem.values()].entries()) {
      for (const [index, claim] of claims.entries()) if (!verdicts[item]?.[index]) refused.add(claim);
    }

    const covered = new Set<Call>();
    for (const call of calls) {
      const isCovered = refused.size === 0 || !call.claims.some((claim) => refused.has(claim));
      call.markCounted(isCovered, isCovered);
      if (isCovered) covered.add(call);
      // A cart that is short of one item must not hide the others.
      else for (const claim of call.claims) if (!refused.has(claim)) this.add(claim.item.id, claim.units);
      if (call.answered) this.giveBack(call);
    }
    return covered;
  }

  /** For every call that leaves the queue, won or not. What a round really took is told by `follow`. */
  giveBack(call: Call): void {
    for (const { item, units } of call.takeCounted()) this.add(item.id, units);
  }

  /** After a committed round's calls have been answered. */
  follow({ item, soldOut, available, availableBefore }: Stock): void {
    // The counter let through a buyer that MySQL could not serve, and this round saw the true total.
    if (soldOut) this.set(item.id, available);
    else this.add(item.id, available - availableBefore);
  }

  set(itemId: number, units: number): void {
    this.changes.delete(itemId);
    this.totals.set(itemId, Math.max(0, units));
    this.sendSoon();
  }

  private add(itemId: number, units: number): void {
    this.changes.set(itemId, (this.changes.get(itemId) ?? 0) + units);
    this.sendSoon();
  }

  private sendSoon(): void {
    if (this.isSending) return;
    this.isSending = true;
    queueMicrotask(() => {
      const { changes, totals } = this;
      [this.changes, this.totals, this.isSending] = [new Map(), new Map(), false];
      for (const [itemId, units] of changes) if (units === 0) changes.delete(itemId);
      if (totals.size > 0) this.counter?.set(totals);
      if (changes.size > 0) this.counter?.add(changes);
    });
  }
}
