import type { CommandRules, OnItem } from "../command-rules.js";
import { invalidRequest } from "../errors.js";
import { adjustmentKeyReused } from "../refusals.js";
import { changeToReach, type StockCount } from "../stock-count.js";
import type { SetStockResult } from "../types.js";
import { MAX_STOCK } from "../values.js";

export type SetStock = OnItem &
  StockCount & { kind: "setStock"; idempotencyKey: string; actor: string | null; reason: string | null };

export const setStock: CommandRules<SetStock, SetStockResult> = {
  traffic: "changes",

  reads(rows, { idempotencyKey }, claims) {
    for (const { item } of claims) rows.want("adjustments", { itemId: item.id, idempotencyKey });
  },

  decide(ledger, { sku, idempotencyKey, figure, count, actor, reason }, claims) {
    const stock = ledger.wholeStockOf(claims);
    if (stock.item.unitCount !== null)
      return invalidRequest(figure, `cannot be set for "${sku}", which has named units: add or remove those instead`);
    const key = { itemId: stock.item.id, idempotencyKey };
    const target = `${figure}=${count}`;
    const earlier = ledger.rows.find("adjustments", key);
    if (earlier && earlier.target !== target) return adjustmentKeyReused(sku);
    if (earlier) return { ok: true, item: stock.toItem(ledger.now), short: earlier.short ?? 0, replayed: true };

    const { delta, short } = changeToReach({ figure, count }, stock.toItem(ledger.now));
    if (stock.total + delta > MAX_STOCK)
      return invalidRequest(figure, `would raise the stock above ${MAX_STOCK.toLocaleString("en-US")}`);
    // Kept even if nothing changes, or a late retry would put back what has been sold since.
    ledger.rows.insert("adjustments", { ...key, delta, reason, unitsDigest: null, target, short, at: ledger.now });
    if (delta !== 0) {
      stock.adjust(delta);
      const data = { delta, reason, ...(actor !== null && { actor }), set: { [figure]: count }, short };
      ledger.events.push({ type: "item.adjusted", sku, data });
    }
    return { ok: true, item: stock.toItem(ledger.now), short, replayed: false };
  },
};
