import type { CommandRules } from "../../../ledger/command.js";
import { type Claim, sumOf } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import { stillLive } from "../../../ledger/refusals.js";
import type { OnItem } from "../../../ledger/routing.js";
import { ITEMS } from "../tables.js";
import type { ReopenResult } from "../types.js";

declare module "../../../ledger/rulebook.js" {
  interface Watcher {
    /** The names of the queues that guard these items now. */
    guardsOf(ledger: Ledger, claims: readonly Claim[]): string[];
  }
}

/** An allocation has its source in `also`. */
export type Reopen = OnItem & { kind: "reopen" };

/** Takes a cancellation back. What that has released and refunded stays so. */
export const reopen: CommandRules<Reopen, ReopenResult> = {
  traffic: "changes",
  goesLast: true,

  reads(rows, _command, claims) {
    for (const { item } of claims) rows.want(ITEMS, item);
  },

  decide(ledger, { sku }, locked) {
    const [claims, source] = [locked.slice(0, 1), locked[1] && ledger.stockOf(locked[1].item).item];
    const stock = ledger.wholeStockOf(claims);
    const { ended, endedAt, paused } = stock.item;
    if (ended) {
      if (source?.ended) return stillLive(`"${sku}" has the units of "${source.sku}", so reopen that first.`);
      if (sumOf(stock.shards, "held") + sumOf(stock.shards, "sold") > 0)
        return stillLive(`"${sku}" still has holds or sales, so finish the cancellation first: run cancel again.`);
      // What was meant for those in a queue must not go to whoever comes first.
      const guards = ledger.watcher.guardsOf(ledger, claims);
      const formerGuards = ledger.rows.find(ITEMS, stock.item)?.cancelledUnder ?? [];
      const pauses = !paused && formerGuards.some((name) => !guards.includes(name));
      stock.update({ ...stock.item, ended: null, endedAt: null, paused: paused || pauses });
      if (pauses)
        ledger.events.push({ type: "item.updated", sku, data: { changes: { paused: true }, previous: { paused } } });
      ledger.watcher.onInterruption(ledger, claims);
      ledger.events.push({ type: "item.reopened", sku, data: { cancelledAt: endedAt } });
    }
    return { ok: true, item: stock.toItem(ledger.now), replayed: !ended };
  },
};
