import type { CommandRules } from "../../../ledger/command.js";
import type { StockgateError } from "../../../ledger/errors.js";
import { invalidRequest } from "../../../ledger/errors.js";
import { MAX_STOCK } from "../../../ledger/values.js";
import type { OnStock } from "../keyed.js";
import { adjustmentKeyOf, adjustOnce, wantRequest } from "../keyed.js";
import type { AdjustResult } from "../types.js";
import { insufficientStock } from "../types.js";

export type Adjust = OnStock & { kind: "adjust"; delta: number; reason: string | null };

export const adjust: CommandRules<Adjust, AdjustResult> = {
  traffic: "changes",
  reads: (rows, command, claims) => wantRequest(rows, adjustmentKeyOf(command, claims)),

  decide(ledger, command, claims) {
    const { sku, delta, reason } = command;
    if (ledger.wholeStockOf(claims).item.unitCount !== null)
      return invalidRequest("delta", "is not for an item with units: use add and remove");
    if (ledger.wholeStockOf(claims).item.unlimited) return invalidRequest("delta", "is not for an unlimited item");
    return adjustOnce(ledger, command, claims, `delta=${delta}`, (stock) => {
      if (stock.available + delta < 0) return insufficientStock(sku, stock.available);
      if (stock.total + delta > MAX_STOCK) return tooMuchStock("delta");
      stock.adjust(delta);
      // So that a count which was taken before this does not put the units back.
      if (delta < 0) stock.writtenOff -= delta;
      ledger.events.push({ type: "item.adjusted", sku, data: { delta, reason } });
      ledger.payOffShortfall(stock);
      return null;
    });
  },
};

export function tooMuchStock(field: string): StockgateError {
  return invalidRequest(field, `would raise the stock above ${MAX_STOCK.toLocaleString("en-US")}`);
}
