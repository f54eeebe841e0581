import type { CommandRules } from "../../../ledger/command.js";
import type { StockgateError } from "../../../ledger/errors.js";
import { invalidRequest } from "../../../ledger/errors.js";
import { liveAllocationsOf, retiredUnitsOf, sumOf } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { Stock } from "../../../ledger/stock.js";
import { MAX_STOCK } from "../../../ledger/values.js";
import type { OnStock } from "../keyed.js";
import { adjustmentKeyOf, decideOnce, wantRequest } from "../keyed.js";
import type { CountMoment, StockCount } from "../stock-count.js";
import { changeToReach, figureOf } from "../stock-count.js";
import { ITEMS, type StoredItem } from "../tables.js";
import type { SetStockResult } from "../types.js";
import { adjustmentKeyReused } from "../types.js";
import { tooMuchStock } from "./adjust.js";
import { shiftStock } from "./move.js";

export type SetStock = OnStock &
  StockCount & { kind: "setStock"; asOf?: CountMoment | null | undefined; actor: string | null; reason: string | null };

export const setStock: CommandRules<SetStock, SetStockResult | { ok: false; code: "busy"; needs: number[] }> = {
  traffic: "changes",
  // The commands before it were routed for an item that was not short, and may not have all its shards.
  goesLast: true,

  reads(rows, command, claims) {
    wantRequest(rows, adjustmentKeyOf(command, claims));
    for (const { item } of claims) rows.want(ITEMS, item);
  },

  decide(ledger, command, claims) {
    const { sku, figure, count, asOf } = command;
    const stock = ledger.wholeStockOf(claims);
    if (stock.item.unitCount !== null)
      return invalidRequest(figure, `cannot be set for "${sku}", which has named units: add or remove those instead`);
    if (stock.item.unlimited) return invalidRequest(figure, `cannot be set for "${sku}", which is unlimited`);
    if (stock.item.source)
      return invalidRequest(
        figure,
        `cannot be set for an allocation. A count of "${stock.item.source.sku}" includes it`,
      );
    const needs = liveAllocationsOf(stock.item).map(({ itemId }) => itemId);
    if (needs.some((id) => !claims.some(({ item }) => item.id === id))) return { ok: false, code: "busy", needs };
    const done = (short: number, replayed: boolean): SetStockResult => ({
      ok: true,
      item: stock.toItem(ledger.now),
      short,
      replayed,
    });
    // The key is used up even if nothing changes, or a late retry would put back what has been sold since.
    return decideOnce(ledger, adjustmentKeyOf(command, claims), `${figure}=${count}${asOf ? `@${asOf.at}` : ""}`, {
      first: () => applyCount(ledger, stock, command) ?? done(stock.item.short, false),
      keep: () => ({ short: stock.item.short }),
      replay: ({ short }) => done(short, true),
      reused: () => adjustmentKeyReused(sku),
    });
  },
};

function applyCount(
  ledger: Ledger,
  stock: Stock,
  { sku, figure, count, asOf, actor, reason }: SetStock,
): StockgateError | null {
  const stored = ledger.rows.find(ITEMS, stock.item) as StoredItem;
  const takenAt = asOf && asOf.at < ledger.now ? asOf.at : ledger.now;
  if (asOf && stored.countedAt && asOf.at < stored.countedAt)
    return invalidRequest("asOf", `is before the item's latest count, taken at ${stored.countedAt}, which stands`);
  const allocations = liveAllocationsOf(stock.item).map(({ itemId }) => ledger.stocks.get(itemId) as Stock);
  const ownCount = (): StockCount => {
    const gone =
      figure === "stock" ? retiredUnitsOf(stock.item) : asOf ? soldAfter(ledger, asOf, [stock, ...allocations]) : 0;
    const elsewhere = allocations.reduce((sum, each) => sum + figureOf(each.toItem(ledger.now), figure), gone);
    return { figure, count: count - elsewhere };
  };
  const change = (): { delta: number; short: number } => changeToReach(ownCount(), stock.toItem(ledger.now));
  // An allocation must not go on selling units that are not there.
  let lacking = change().short;
  for (const each of allocations) lacking -= shiftStock(ledger, each, stock, Math.min(each.available, lacking));
  const [{ delta, short }, shortBefore] = [change(), stock.item.short];
  if (stock.total + delta > MAX_STOCK) return tooMuchStock(figure);
  if (delta !== 0) stock.adjust(delta);
  stock.setShort(short, figure, takenAt);
  ledger.rows.update(ITEMS, stored, { countedAt: takenAt });
  if (delta !== 0 || short !== shortBefore) {
    const set = { [figure]: count, ...(asOf && { asOf: asOf.at }) };
    ledger.events.push({
      type: "item.adjusted",
      sku,
      data: { delta, reason, ...(actor !== null && { actor }), set, short },
    });
  }
  return null;
}

/** With withdrawals, less what refunds have restocked. An item that has taken over the sku meanwhile has made all its sales since. */
function soldAfter({ rows }: Ledger, { itemId, gone }: CountMoment, stocks: readonly Stock[]): number {
  const goneNow = ({ item, shards, writtenOff }: Stock): number =>
    sumOf(shards, "sold") + writtenOff + (rows.find(ITEMS, item)?.writtenOff ?? 0);
  return stocks.reduce((sum, stock) => sum + goneNow(stock), stocks[0]?.item.id === itemId ? -gone : 0);
}
