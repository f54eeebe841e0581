import type { CommandRules, OnItem } from "../command-rules.js";
import { invalidRequest } from "../errors.js";
import { adjustmentKeyReused, insufficientStock } from "../refusals.js";
import type { Adjusted } from "../types.js";
import { MAX_STOCK } from "../values.js";

export type Adjust = OnItem & { kind: "adjust"; idempotencyKey: string; delta: number; reason: string | null };

export const adjust: CommandRules<Adjust, Adjusted> = {
  traffic: "changes",

  reads(rows, { idempotencyKey }, claims) {
    for (const { item } of claims) rows.want("adjustments", { itemId: item.id, idempotencyKey });
  },

  decide(ledger, { sku, idempotencyKey, delta, reason }, claims) {
    const stock = ledger.wholeStockOf(claims);
    if (stock.item.unitCount !== null)
      return invalidRequest("delta", "is not for an item with units: use add and remove");
    const key = { itemId: stock.item.id, idempotencyKey };
    const earlier = ledger.rows.find("adjustments", key);
    if (earlier) {
      return earlier.delta === delta && !earlier.target
        ? { ok: true, item: stock.toItem(ledger.now), replayed: true }
        : adjustmentKeyReused(sku);
    }
    if (stock.available + delta < 0) return insufficientStock(sku, stock.available);
    if (stock.total + delta > MAX_STOCK) {
      return invalidRequest("delta", `would raise the stock above ${MAX_STOCK.toLocaleString("en-US")}`);
    }
    stock.adjust(delta);
    ledger.rows.insert("adjustments", {
      ...key,
      delta,
      reason,
      unitsDigest: null,
      target: null,
      short: null,
      at: ledger.now,
    });
    ledger.events.push({ type: "item.adjusted", sku, data: { delta, reason } });
    ledger.payOffShortfall(stock);
    return { ok: true, item: stock.toItem(ledger.now), replayed: false };
  },
};
