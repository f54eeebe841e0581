import type { Books } from "./books.js";
import type { AdjustCommand, Answer, Draw, ItemCommand, SettingChanges } from "./commands.js";
import { invalidRequest, type StockgateError } from "./errors.js";
import { planRebalance } from "./rebalance-plan.js";
import type { ItemSettings } from "./records.js";
import { adjustmentKeyReused, insufficientStock } from "./refusals.js";
import { defaultShards } from "./routing.js";
import type { Stock } from "./stock.js";
import type { AdjustResult, ItemResult } from "./types.js";
import { MAX_STOCK } from "./values.js";

export function decideItem(books: Books, command: ItemCommand, [draw]: readonly Draw[]): Answer | StockgateError {
  const stock = draw && books.stockOf(draw);
  if (!stock?.complete) throw new Error(`To ${command.kind} an item, all its shards must be locked.`);
  if (command.kind === "adjust") return adjust(books, stock, command);
  if (command.kind === "update") return update(books, stock, command.changes);
  const targets = planRebalance(stock.shards);
  return { ok: true, moved: targets ? stock.redistribute(targets) : 0 };
}

function adjust(books: Books, stock: Stock, command: AdjustCommand): AdjustResult | StockgateError {
  const { sku, idempotencyKey, delta, reason } = command;
  const earlier = books.adjustmentWith(stock.item.id, idempotencyKey);
  if (earlier) {
    return earlier.delta === delta ? { ok: true, item: stock.toItem(), replayed: true } : adjustmentKeyReused(sku);
  }
  if (stock.available + delta < 0) return insufficientStock(sku, stock.available);
  if (stock.total + delta > MAX_STOCK) {
    return invalidRequest("delta", `would raise the stock above ${MAX_STOCK.toLocaleString("en-US")}`);
  }
  stock.adjust(delta);
  books.addAdjustment({ itemId: stock.item.id, idempotencyKey, delta, reason });
  books.addEvent(sku, { type: "item.adjusted", sku, data: { delta, reason } });
  return { ok: true, item: stock.toItem(), replayed: false };
}

function update(books: Books, stock: Stock, changes: SettingChanges): ItemResult | StockgateError {
  const before = stock.item;
  const shards = changes.shards === null ? defaultShards(stock.total) : (changes.shards ?? before.shards);
  const after: ItemSettings = { ...before, ...changes, shards };
  if (after.opensAt !== null && after.closesAt !== null && after.closesAt <= after.opensAt) {
    return changes.closesAt
      ? invalidRequest("closesAt", `must be later than opensAt, ${after.opensAt}`)
      : invalidRequest("opensAt", `must be earlier than closesAt, ${after.closesAt}`);
  }
  const changed = (Object.keys(changes) as (keyof SettingChanges)[]).filter((name) => after[name] !== before[name]);
  if (changed.length === 0) return { ok: true, item: stock.toItem(), replayed: true };

  stock.update(after);
  const pick = (settings: ItemSettings): object => Object.fromEntries(changed.map((name) => [name, settings[name]]));
  books.addEvent(after.sku, {
    type: "item.updated",
    sku: after.sku,
    data: { changes: pick(after), previous: pick(before) },
  });
  return { ok: true, item: stock.toItem(), replayed: false };
}
