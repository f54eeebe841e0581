import type { CommandRules } from "../../../ledger/command.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { ItemSettings } from "../../../ledger/item.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { busy, unknownItem } from "../../../ledger/refusals.js";
import type { Items, OnItems } from "../../../ledger/routing.js";
import { drawsOf, itemsBy } from "../../../ledger/routing.js";
import { queuesOver, reportOn } from "../entries.js";
import { drawHashOf } from "../places.js";
import { queueExists } from "../refusals.js";
import { faultIn, refusalOfOverlap, settingsOf } from "../settings.js";
import { QUEUES } from "../tables.js";
import type { QueueItem, QueueSettings, StoredQueue } from "../types.js";

export type CreateQueue = OnItems & { kind: "createQueue"; settings: QueueSettings; seed: string };

type Answer = { ok: true; replayed: false } | RefusalOf<"queue_exists" | "item_in_queue" | "unknown_item" | "busy">;

function toQueueItem(item: ItemSettings, items: Items): QueueItem {
  const draws = drawsOf(item, items);
  const each = draws.map((draw) => draw.each);
  return {
    id: item.id,
    sku: item.sku,
    pools: draws.map(({ sku }) => sku),
    ...(each.some((units) => units > 1) && { each }),
  };
}

export const createQueue: CommandRules<CreateQueue, Answer> = {
  traffic: "grants",
  goesLast: true,

  reads: (rows, { settings }) => rows.want(QUEUES, settings),

  decide(ledger, { settings, seed }, claims) {
    const { name } = settings;
    const fault = faultIn(settings, ledger.now);
    if (fault) return fault;
    if (ledger.rows.find(QUEUES, settings)) return queueExists(name);
    const rehearsed = claims.find(({ item }) => item.rehearsal);
    if (rehearsed && claims.length > 1) return unknownItem(rehearsed.item.sku);
    const archived = claims.find(({ item }) => item.ended === "archived");
    if (archived) return unknownItem(archived.item.sku);
    const stocks = claims.map(({ item }) => ledger.stockOf(item));
    const current = stocks.map(({ item }) => ({ item, homeShard: 0, units: 0 }));
    const overlap = refusalOfOverlap(settings, queuesOver(ledger.rows, current), ledger.now);
    if (overlap) return overlap;

    const items = itemsBy(stocks.map(({ item }) => item));
    if (stocks.some(({ item }) => drawsOf(item, items).some(({ itemId }) => !items.has(itemId))))
      return busy("An item's pools were changed meanwhile.");
    if (settings.grants === "hold" && settings.skus.every((sku) => items.get(sku)?.poolOnly))
      return invalidRequest(
        "skus",
        "are all poolOnly, so no entry could ask for one. Name the items that are made of them",
      );

    const queue: StoredQueue = {
      ...settings,
      createdAt: ledger.now,
      items: current.map(({ item }) => toQueueItem(item, items)),
      seed,
      isDrawn: false,
      isFinished: false,
      rehearsal: rehearsed !== undefined,
      tally: {
        counts: { waiting: 0, absent: 0, granted: 0, done: 0, lapsed: 0, left: 0 },
        joined: 0,
        buckets: {},
        carts: {},
        presence: { heardAt: Date.parse(ledger.now), graceUntil: 0 },
        pace: { at: 0, since: 0, weight: 0 },
      },
    };
    ledger.rows.insert(QUEUES, queue);
    // It watches its items' pools too, since room in a pool is what an entry may be waiting for.
    for (const stock of stocks) stock.update({ ...stock.item, queues: [...stock.item.queues, name] });
    reportOn(ledger, queue, "queue.created", { ...settingsOf(queue), drawHash: drawHashOf(queue) });
    return { ok: true, replayed: false };
  },
};
