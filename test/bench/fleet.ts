// Many gateways in this process, some way from their servers.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { checkBooks, libraryOf, order, STOCK, withGateway } from "./library.js";
import { measure, userOf } from "./measure.mjs";

const DEFAULT_PORTS = { mysql: 3306, redis: 6379 };

/** Gives `work` URLs that lead to the same loopback servers, `delayMs` away. */
export async function behindDelay(urls, delayMs, work) {
  const entries = Object.entries(urls).map(([name, url]) => [name, new URL(url)]);
  if (entries.some(([, url]) => !["127.0.0.1", "localhost"].includes(url.hostname))) {
    throw new Error("The designs with a delay need servers on loopback.");
  }
  const ports = entries.map(([name, url]) => Number(url.port) || DEFAULT_PORTS[name]);
  const proxy = fork(join(import.meta.dirname, "delay-proxy.mjs"), [JSON.stringify({ ports, delayMs })], {
    execArgv: [],
  });
  try {
    const [delayedPorts] = await once(proxy, "message");
    for (const [index, [, url]] of entries.entries()) url.host = `127.0.0.1:${delayedPorts[index]}`;
    return await work(Object.fromEntries(entries.map(([name, url]) => [name, url.href])));
  } finally {
    proxy.disconnect();
  }
}

/** Runs `work` on that many gateways, and checks that the item holds a unit for each win that it reports. */
export const onFleet = (database, { gateways: count, delayMs, withRedis = true }, work) =>
  withGateway(database, { jobs: false, redis: null }, async (near) => {
    await near.items.create({ sku: "hot", stock: STOCK, perUserLimit: 1 });
    const { createGateway } = await libraryOf(database);
    const figures = await behindDelay(database.urls, delayMs, async (urls) => {
      const options = { ...urls, redis: withRedis ? urls.redis : null };
      // The docs ask for two that run the jobs.
      const gateways = await Promise.all(
        Array.from({ length: count }, (_, index) => createGateway({ ...options, jobs: index < 2 })),
      );
      return work(gateways, options).finally(() => Promise.all(gateways.map((gateway) => gateway.close())));
    });
    await checkBooks(near, "hot", { held: figures.wins });
    return figures;
  });

/** The callers are shared out evenly. One who is told `busy` asks again, and that time counts as their latency. */
export const fleet = (shape) => (database, load) =>
  onFleet(database, shape, async (gateways) => {
    let users = 0;
    const share = { ...load, callers: load.callers / gateways.length };
    const runs = await Promise.all(
      gateways.map((gateway) =>
        measure(async () => {
          const request = order(userOf(users++));
          let result = await gateway.reserve(request);
          while (result.code === "busy") result = await gateway.reserve(request);
          if (!result.ok) throw new Error(result.message);
        }, share),
      ),
    );
    const all = (figure) => runs.map((run) => run[figure]);
    const worst = ["p50Ms", "p90Ms", "p99Ms"].map((figure) => [figure, Math.max(...all(figure))]);
    const spread = Math.max(...all("perSecond")) / Math.min(...all("perSecond")) - 1;
    return { ...Object.fromEntries(worst), wins: users, perSecond: all("perSecond").reduce((a, b) => a + b), spread };
  });

/** Eight gateways sell. Three times in a row the owner closes, and its callers move to the others. */
export const ownersClosing = (database, load) =>
  onFleet(database, { gateways: 8, delayMs: 1 }, async (gateways) => {
    const open = [...gateways];
    let [lastSaleAt, stallMs] = [0, 0];
    const selling = measure(async (index) => {
      const request = order(userOf(index));
      while (!(await open[index % open.length].reserve(request)).ok);
      stallMs = Math.max(stallMs, performance.now() - lastSaleAt);
      lastSaleAt = performance.now();
    }, load);
    await sleep(load.warmUpMs);
    const stalls = [];
    while (stalls.length < 3) {
      const owner = open.find((gateway) => gateway.stats().ownedSkus?.length > 0) ?? open[0];
      open.splice(open.indexOf(owner), 1);
      stallMs = 0;
      await Promise.all([owner.close(), sleep(load.measureMs / 4)]);
      stalls.push(stallMs);
    }
    const figures = await selling;
    return { ...figures, wins: figures.calls, stallMs: Math.max(...stalls) };
  });
