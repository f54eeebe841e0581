import type { CommandRules } from "../../../ledger/command.js";
import type { Draw } from "../../../ledger/item.js";
import { type ItemSettings, liveAllocationsOf, retiredUnitsOf, type Shard, sumOf } from "../../../ledger/item.js";
import { Ledger } from "../../../ledger/ledger.js";
import { madeUpRandom } from "../../../ledger/random.js";
import type { UnknownItem } from "../../../ledger/refusals.js";
import { type StillLive, stillLive, unknownItem } from "../../../ledger/refusals.js";
import type { OnItem } from "../../../ledger/routing.js";
import type { Stock } from "../../../ledger/stock.js";
import { retireSeats, wantSeatsToRetire } from "../../items/family.js";
import { ITEMS, type StoredItem } from "../../items/tables.js";
import { queuesOver, reportOn } from "../../queues/entries.js";
import { awaitsDraw, hasEnded } from "../../queues/settings.js";
import { QUEUES } from "../../queues/tables.js";

/** `queues` are those that have nothing else left to sell. */
export type EndItem = OnItem & { kind: "endItem"; how: "cancelled" | "archived"; itemId: number; queues: string[] };

export function refusalToArchive(item: ItemSettings, shards: readonly Shard[], now: string): StillLive | null {
  const { sku, paused, closesAt, ended } = item;
  const [queue] = item.queues;
  if (sumOf(shards, "held") > 0) return stillLive(`"${sku}" has live holds. Wait for them to end, or cancel it.`);
  if (queue !== undefined) return stillLive(`"${sku}" is under the queue "${queue}". End that first.`);
  const [allocation] = liveAllocationsOf(item);
  if (allocation) return stillLive(`"${sku}" has the allocation "${allocation.sku}". Archive that first.`);
  if (item.source && sumOf(shards, "available") > 0)
    return stillLive(`"${sku}" still has units of "${item.source.sku}". Close it, and they go back.`);
  const isFinished = ended || paused || (closesAt !== null && closesAt <= now) || sumOf(shards, "available") === 0;
  return isFinished ? null : stillLive(`"${sku}" still has units to sell. Pause, close or cancel it first.`);
}

/** What it has sold stays out of its source's stock, and a count that is under way still finds it gone. */
function retireAllocation(ledger: Ledger, source: Stock, retired: Stock): void {
  const { rows } = ledger;
  retireSeats(ledger, source, retired.item);
  source.writtenOff += retired.total + retired.writtenOff + (rows.find(ITEMS, retired.item) as StoredItem).writtenOff;
  const isRetired = ({ itemId }: Draw): boolean => itemId === 0 || itemId === retired.item.id;
  const { allocations } = source.item;
  const each = retiredUnitsOf(source.item) + retired.total;
  source.update({
    ...source.item,
    allocations: [...allocations.filter((one) => !isRetired(one)), { itemId: 0, sku: "", each }],
  });
}

/** Closes an item to new buyers and to late payments alike. Its settings stay, for `reopen`. */
export const endItem: CommandRules<EndItem, { ok: true } | StillLive | UnknownItem> = {
  traffic: "changes",
  goesLast: true,

  reads(rows, _command, claims) {
    for (const { item } of claims) rows.want(ITEMS, item);
  },

  readsNext(_rows, { how }, [own, source], view) {
    if (how === "archived" && own && source) wantSeatsToRetire(new Ledger(view, madeUpRandom()), source.item, own.item);
  },

  decide(ledger, { sku, how, itemId, queues }, claims) {
    const stock = ledger.wholeStockOf(claims);
    const [{ item }, { now }] = [stock, ledger];
    if (item.id !== itemId) return unknownItem(sku);

    const refusal = how === "archived" && refusalToArchive(item, stock.shards, now);
    if (refusal) return refusal;

    if (item.ended !== how) {
      const closesAt = item.closesAt !== null && item.closesAt < now ? item.closesAt : now;
      stock.update({ ...item, ended: how, endedAt: item.endedAt ?? now });
      const cancelledUnder = ledger.watcher.guardsOf(ledger, claims);
      ledger.rows.update(ITEMS, ledger.rows.find(ITEMS, item) as StoredItem, { cancelledUnder });
      ledger.watcher.onInterruption(ledger, claims);
      // It sells no more, and has no sku under which a shortfall could be reported as paid off.
      if (how === "archived") stock.setShort(0);
      ledger.events.push({ type: `item.${how}`, sku, data: { closesAt, allocatedFrom: item.source?.sku } });
      if (how === "archived" && claims[1]) retireAllocation(ledger, ledger.stockOf(claims[1].item), stock);
    }
    for (const queue of queuesOver(ledger.rows, claims)) {
      if (!queues.includes(queue.name) || hasEnded(queue, now)) continue;
      const { endsAt, drawAt } = queue;
      const changes = { endsAt: now, drawAt: awaitsDraw(queue) ? now : drawAt };
      reportOn(ledger, queue, "queue.updated", { changes, previous: { endsAt, drawAt } });
      ledger.rows.update(QUEUES, queue, changes);
    }
    return { ok: true };
  },
};
