// Sales beside other work, all in this process.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { times } from "../chaos/helpers.js";
import { behindDelay, onFleet } from "./fleet.js";
import { checkBooks, order, STOCK, withGateway, won } from "./library.js";
import { measure, userOf } from "./measure.mjs";

const onHotItem = (database, work, { stock = STOCK, ...options } = {}) =>
  withGateway(database, options, async (gateway) => {
    await gateway.items.create({ sku: "hot", stock, perUserLimit: 1 });
    return work(gateway);
  });

const sell = (gateway, load) => measure(async (index) => won(await gateway.reserve(order(userOf(index)))), load);

function unlessBusy(error) {
  if (error.code !== "busy") throw error;
}

/** Holds, while `callers` others each do what `prepare` returns, again and again. */
export const salesBeside = (callers, prepare) => (database, load) =>
  onHotItem(database, async (gateway) => {
    const other = await prepare(gateway);
    const [sales, others] = await Promise.all([
      sell(gateway, load),
      measure((index) => other(index).catch(unlessBusy), { ...load, callers }),
    ]);
    await checkBooks(gateway, "hot", { held: sales.calls });
    return { ...sales, othersPerSecond: others.perSecond };
  });

export const besidePollers = salesBeside(2000, (gateway) => () => gateway.items.get("hot"));
export const besideLists = salesBeside(50, (gateway) => () => gateway.reservations.list({ limit: 1000 }));
export const besideFeed = salesBeside(20, (gateway) => () => gateway.events.list({ limit: 1000 }));

export const besideHeavyCarts = salesBeside(32, async (gateway) => {
  const skus = times(100, (line) => `line-${line}`);
  for (const sku of skus) {
    const pools = times(8, (pool) => `${sku}-pool-${pool}`);
    await Promise.all(pools.map((pool) => gateway.items.create({ sku: pool, stock: STOCK })));
    await gateway.items.create({ sku, stock: STOCK, pools });
  }
  return (index) => gateway.reserve(order(userOf(index), skus));
});

export const itemReads = (database, load) =>
  onHotItem(database, (gateway) => measure(async () => assert(await gateway.items.get("hot")), load));

/** Buyers who all come at once, and ask again a second after each `busy`, whatever it says. */
export const stampede = (database) =>
  onHotItem(
    database,
    async (gateway) => {
      const startedAt = performance.now();
      const soldAfterMs = [];
      const buyers = times(150_000, async (index) => {
        await sleep(index % 1000);
        const request = order(userOf(index));
        while (soldAfterMs.length < 5000) {
          const result = await gateway.reserve(request);
          if (result.ok) soldAfterMs.push(performance.now() - startedAt);
          if (result.code !== "busy") return;
          await sleep(1000);
        }
      });
      await Promise.all(buyers);
      await checkBooks(gateway, "hot", { held: 5000 });
      const [p50Ms, p90Ms, p99Ms] = [2500, 4500, 4950].map((place) => soldAfterMs[place]);
      return { perSecond: 5_000_000 / soldAfterMs.at(-1), p50Ms, p90Ms, p99Ms };
    },
    { stock: 5000 },
  );

/** 200 buyers a second, who go to the gateways in turn. */
export const steadyFleet = (shape) => (database, load) =>
  onFleet(database, shape, async (gateways) => {
    let wins = 0;
    const figures = await measure(
      async (index) => {
        const { ok } = await gateways[index % gateways.length].reserve(order(userOf(index)));
        if (ok) wins += 1;
      },
      { ...load, callers: 1000, perSecond: 200 },
    );
    return { ...figures, wins, busyShare: 1 - wins / figures.calls };
  });

export const withDistantRedis = (database, load) =>
  behindDelay({ redis: database.urls.redis }, 30, ({ redis }) =>
    onHotItem(database, async (gateway) => ({ ...(await sell(gateway, load)), trips: gateway.stats().breaker.trips }), {
      redis,
      logger: { info() {}, warn() {}, error: console.error },
    }),
  );
