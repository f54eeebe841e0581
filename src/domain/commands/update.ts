import type { CommandRules, OnItem } from "../command-rules.js";
import { invalidRequest } from "../errors.js";
import type { SettingChanges } from "../item-settings.js";
import { noteInterruption } from "../queues/turns.js";
import type { ItemSettings } from "../records.js";
import { whyNotOnSale } from "../refusals.js";
import { defaultShards } from "../routing.js";
import type { ItemResult } from "../types.js";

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
    const after: ItemSettings = { ...before, ...changes, shards };
    if (after.opensAt !== null && after.closesAt !== null && after.closesAt <= after.opensAt) {
      return changes.closesAt
        ? invalidRequest("closesAt", `must be later than opensAt, ${after.opensAt}`)
        : invalidRequest("opensAt", `must be earlier than closesAt, ${after.closesAt}`);
    }
    const changed = (Object.keys(changes) as (keyof SettingChanges)[]).filter((name) => after[name] !== before[name]);
    if (changed.length === 0) return { ok: true, item: stock.toItem(ledger.now), replayed: true };

    stock.update(after);
    if (whyNotOnSale(before, ledger.now) !== whyNotOnSale(after, ledger.now)) noteInterruption(ledger, claims);
    const pick = (settings: ItemSettings): object => Object.fromEntries(changed.map((name) => [name, settings[name]]));
    ledger.events.push({ type: "item.updated", sku, data: { changes: pick(after), previous: pick(before) } });
    return { ok: true, item: stock.toItem(ledger.now), replayed: false };
  },
};
