import type { CommandRules } from "../../../ledger/command.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { Claim, ItemSettings } from "../../../ledger/item.js";
import { showPools, whyNotOnSale } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import { busy } from "../../../ledger/refusals.js";
import type { OnItem } from "../../../ledger/routing.js";
import { drawsOf, itemsBy } from "../../../ledger/routing.js";
import { isWatched } from "../../../ledger/rulebook.js";
import type { SettingChanges } from "../new-item.js";
import { defaultShards } from "../new-item.js";
import { faultInPools, resolvePools } from "../pools.js";
import type { ItemResult } from "../types.js";

declare module "../../../ledger/rulebook.js" {
  interface Watcher {
    /** The sale of these items has been stopped or started by hand. */
    onInterruption(ledger: Ledger, claims: readonly Claim[]): void;
  }
}

/** MySQL's JSON puts an object's fields in an order of its own. */
const isSame = (a: unknown, b: unknown): boolean => {
  const textOf = (value: unknown): string => JSON.stringify(value, ["itemId", "each", "by", "max", "windowMs"]);
  return textOf(a) === textOf(b);
};

export type Update = OnItem & { kind: "update"; changes: SettingChanges };

export const update: CommandRules<Update, ItemResult> = {
  traffic: "changes",
  goesLast: true,

  decide(ledger, { sku, changes }, claims) {
    const stock = ledger.wholeStockOf(claims);
    const before = stock.item;

    const shards =
      changes.shards === null
        ? defaultShards(before.unitCount === null ? stock.total : 0)
        : (changes.shards ?? before.shards);
    const items = itemsBy(claims.map(({ item }) => ledger.stockOf(item).item));
    const pools = changes.pools ? resolvePools(changes.pools, items) : before.pools;
    if ("ok" in pools) return pools;
    const after: ItemSettings = { ...before, ...changes, shards, pools };
    if (changes.pools && !isSame(pools, before.pools)) {
      // Its entries were weighed by what it was made of when the queue was created.
      if (before.queues[0])
        return invalidRequest("pools", `cannot change while the item is under the queue "${before.queues[0]}"`);
      if (drawsOf(after, items).some(({ itemId }) => !items.has(itemId)))
        return busy("The item's pools were changed meanwhile.");
      const fault = faultInPools(after, items);
      if (fault) return invalidRequest("pools", fault);
    }
    if (after.opensAt !== null && after.closesAt !== null && after.closesAt <= after.opensAt) {
      return changes.closesAt
        ? invalidRequest("closesAt", `must be later than opensAt, ${after.opensAt}`)
        : invalidRequest("opensAt", `must be earlier than closesAt, ${after.closesAt}`);
    }
    const changed = (Object.keys(changes) as (keyof SettingChanges)[]).filter(
      (name) => !isSame(after[name], before[name]),
    );
    if (changed.length === 0) return { ok: true, item: stock.toItem(ledger.now), replayed: true };

    stock.update(after);
    const isInterrupted = whyNotOnSale(before, ledger.now) !== whyNotOnSale(after, ledger.now);
    if (isInterrupted && isWatched(claims)) ledger.watcher.onInterruption(ledger, claims);
    const pick = (settings: ItemSettings): object =>
      Object.fromEntries(changed.map((name) => [name, name === "pools" ? showPools(settings.pools) : settings[name]]));
    ledger.events.push({ type: "item.updated", sku, data: { changes: pick(after), previous: pick(before) } });
    return { ok: true, item: stock.toItem(ledger.now), replayed: false };
  },
};
