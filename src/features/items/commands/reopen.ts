import type { CommandRules } from "../../../ledger/command.js";
import { sumOf } from "../../../ledger/item.js";
import { stillLive } from "../../../ledger/refusals.js";
import type { OnItem } from "../../../ledger/routing.js";
import type { ReopenResult } from "../types.js";

export type Reopen = OnItem & { kind: "reopen" };

/** Takes a cancellation back. What that has released and refunded stays so. */
export const reopen: CommandRules<Reopen, ReopenResult> = {
  traffic: "changes",
  goesLast: true,

  decide(ledger, { sku }, claims) {
    const stock = ledger.wholeStockOf(claims);
    const { ended, endedAt } = stock.item;
    if (ended) {
      if (sumOf(stock.shards, "held") + sumOf(stock.shards, "sold") > 0)
        return stillLive(`"${sku}" still has holds or sales, so finish the cancellation first: run cancel again.`);
      stock.update({ ...stock.item, ended: null, endedAt: null });
      ledger.events.push({ type: "item.reopened", sku, data: { cancelledAt: endedAt } });
    }
    return { ok: true, item: stock.toItem(ledger.now), replayed: !ended };
  },
};
