import type { CommandRules } from "../../../ledger/command.js";
import type { OnItem } from "../../../ledger/routing.js";
import type { ItemResult } from "../types.js";

export type Reopen = OnItem & { kind: "reopen" };

/** Takes a cancellation back. What that has released and refunded stays so. */
export const reopen: CommandRules<Reopen, ItemResult> = {
  traffic: "changes",
  goesLast: true,

  decide(ledger, { sku }, claims) {
    const stock = ledger.wholeStockOf(claims);
    const { ended, endedAt } = stock.item;
    if (ended) {
      stock.update({ ...stock.item, ended: null, endedAt: null });
      ledger.events.push({ type: "item.reopened", sku, data: { cancelledAt: endedAt } });
    }
    return { ok: true, item: stock.toItem(ledger.now), replayed: !ended };
  },
};
