import type { CommandRules } from "../../../ledger/command.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { unknownItem } from "../../../ledger/refusals.js";
import type { OnItems } from "../../../ledger/routing.js";
import { queuesOver, reportOn } from "../entries.js";
import { drawHashOf } from "../places.js";
import { queueExists } from "../refusals.js";
import { faultIn, refusalOfOverlap, settingsOf } from "../settings.js";
import { QUEUES } from "../tables.js";
import type { QueueSettings, StoredQueue } from "../types.js";

export type CreateQueue = OnItems & { kind: "createQueue"; settings: QueueSettings; seed: string };

type Answer = { ok: true; replayed: false } | RefusalOf<"queue_exists" | "item_in_queue" | "unknown_item">;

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

    const queue: StoredQueue = {
      ...settings,
      createdAt: ledger.now,
      items: claims.map(({ item: { id, sku, pools } }) => ({ id, sku, pools: pools.map((pool) => pool.sku) })),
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
