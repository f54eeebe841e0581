import type { CommandRules, OnItem } from "../command-rules.js";
import { invalidRequest } from "../errors.js";
import type { Ledger } from "../ledger.js";
import { sumOf } from "../records.js";
import { adjustmentKeyReused } from "../refusals.js";
import type { Stock } from "../stock.js";
import type { CountMoment, StockCount } from "../stock-count.js";
import { changeToReach } from "../stock-count.js";
import type { SetStockResult } from "../types.js";
import { MAX_STOCK } from "../values.js";

export type SetStock = OnItem &
  StockCount & {
    kind: "setStock";
    idempotencyKey: string;
    asOf?: CountMoment | null | undefined;
    actor: string | null;
    reason: string | null;
  };

export const setStock: CommandRules<SetStock, SetStockResult> = {
  traffic: "changes",
  // The commands before it were routed for an item that was not short, and may not have all its shards.
  goesLast: true,

  reads(rows, { idempotencyKey, asOf }, claims) {
    for (const { item } of claims) {
      rows.want("adjustments", { itemId: item.id, idempotencyKey });
      if (asOf) rows.want("items", item);
    }
  },

  decide(ledger, { sku, idempotencyKey, figure, count, asOf, actor, reason }, claims) {
    const stock = ledger.wholeStockOf(claims);
    const before = stock.item;
    if (before.unitCount !== null)
      return invalidRequest(figure, `cannot be set for "${sku}", which has named units: add or remove those instead`);
    const key = { itemId: before.id, idempotencyKey };
    const target = `${figure}=${count}${asOf ? `@${asOf.at}` : ""}`;
    const earlier = ledger.rows.find("adjustments", key);
    if (earlier && earlier.target !== target) return adjustmentKeyReused(sku);
    if (earlier) return { ok: true, item: stock.toItem(ledger.now), short: earlier.short ?? 0, replayed: true };

    const soldSince = asOf && figure === "unsold" ? soldAfter(asOf, ledger, stock) : 0;
    const { delta, short } = changeToReach({ figure, count: count - soldSince }, stock.toItem(ledger.now));
    if (stock.total + delta > MAX_STOCK)
      return invalidRequest(figure, `would raise the stock above ${MAX_STOCK.toLocaleString("en-US")}`);
    // Kept even if nothing changes, or a late retry would put back what has been sold since.
    ledger.rows.insert("adjustments", { ...key, delta, reason, unitsDigest: null, target, short, at: ledger.now });
    if (delta !== 0) stock.adjust(delta);
    stock.setShort(short, figure);
    if (delta !== 0 || short !== before.short) {
      const set = { [figure]: count, ...(asOf && { asOf: asOf.at }) };
      const data = { delta, reason, ...(actor !== null && { actor }), set, short };
      ledger.events.push({ type: "item.adjusted", sku, data });
    }
    return { ok: true, item: stock.toItem(ledger.now), short, replayed: false };
  },
};

/** Less what refunds have restocked. An item that has taken over the sku meanwhile has made all its sales since. */
function soldAfter({ itemId, gone }: CountMoment, { rows }: Ledger, stock: Stock): number {
  const writtenOff = (rows.find("items", stock.item)?.writtenOff ?? 0) + stock.writtenOff;
  return sumOf(stock.shards, "sold") + writtenOff - (itemId === stock.item.id ? gone : 0);
}
