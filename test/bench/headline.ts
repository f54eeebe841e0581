// Whole purchases of one hot item, by Stockgate as a library in this process.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { checkBooks, order, STOCK, withGateway, won } from "./library.js";
import { userOf } from "./measure.mjs";
import { measurePurchases, UNPAID } from "./purchases.js";

export const MOST_P99_MS = 100;
const HALVINGS = 5;
/** Enough that an arrival finds a free caller at any rate that could pass. */
const CALLERS_FOR_ARRIVALS = 2048;

/** Gives `work` a way to time purchases under a load, and one to time the work that they have deferred. */
const inShop =
  (options, work, { settings, atHold, atPayment } = {}) =>
  (database, load) =>
    withGateway(database, options, async (gateway) => {
      await gateway.items.create({ sku: "hot", stock: STOCK, perUserLimit: 1, ...settings });
      let buyers = 0;
      const shop = {
        unpaid: [],
        hold: async () => won(await gateway.reserve(Object.assign(order(userOf(buyers++)), atHold?.()))).id,
        pay: async (id) => won(await gateway.confirm(id, Object.assign({ paymentId: randomUUID() }, atPayment?.()))),
      };
      async function finishDeferred() {
        const startedAt = performance.now();
        assert.equal((await gateway.reservations.history(shop.unpaid[0])).length, 1);
        await gateway.reservations.list({ status: "confirmed", limit: 1 });
        return performance.now() - startedAt;
      }
      await drive({ callers: 1024, visits: UNPAID, untilMs: Number.POSITIVE_INFINITY }, async () =>
        shop.unpaid.push(await shop.hold()),
      );
      await finishDeferred();
      const figures = await work((more) => measurePurchases(shop, { ...load, ...more }), finishDeferred);
      await checkBooks(gateway, "hot", { held: UNPAID, sold: buyers - UNPAID });
      return figures;
    });

/** The warm-up's purchases deferred work too, so the time to finish is shared among all. */
async function atFullSpeed(buy, finishDeferred) {
  const figures = await buy();
  const deferredSeconds = (await finishDeferred()) / 1000 / figures.calls;
  return { ...figures, finishedPerSecond: 1 / (1 / figures.perSecond + deferredSeconds) };
}

/** `feature` adds to the item's settings, and to each hold and payment. */
export const purchasesOf = (feature) => inShop({}, atFullSpeed, feature);
export const purchases = purchasesOf();
export const withoutRedis = inShop({ redis: null }, atFullSpeed);

/** Buyers arrive at a fixed rate, however slow the answers. The range in which the best rate lies is halved in turn. */
export const steadyArrivals = (database, load) =>
  inShop({}, async (buy, finishDeferred) => {
    const crowd = { callers: CALLERS_FOR_ARRIVALS };
    let [kept, missed] = [0, (await buy({ ...crowd, measureMs: load.measureMs / 2 })).perSecond];
    let best = { perSecond: 0 };
    for (let step = 0; step < HALVINGS; step++) {
      // Or a trial would pay for the one before it.
      await finishDeferred();
      const perSecond = (kept + missed) / 2;
      const figures = await buy({ ...crowd, perSecond });
      if (figures.count > 0 && figures.p99Ms < MOST_P99_MS) [kept, best] = [perSecond, { ...figures, perSecond }];
      else missed = perSecond;
    }
    return best;
  })(database, load);
