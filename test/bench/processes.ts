// Stockgate in processes of its own.
import assert from "node:assert/strict";
import { fork, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Pool } from "undici";
import { checkBooks, order, STOCK, withGateway, won } from "./library.js";
import { measure, userOf } from "./measure.mjs";

const here = (path) => join(import.meta.dirname, path);

const onHotItem = (database, sku, work) =>
  withGateway(database, { jobs: false, redis: null }, async (gateway) => {
    await gateway.items.create({ sku, stock: STOCK, perUserLimit: 1 });
    const figures = await work();
    await checkBooks(gateway, sku, { held: figures.calls });
    return figures;
  });

async function startBuyer(task) {
  const child = fork(here("buyer-process.mjs"), { execArgv: [], env: { BENCH_TASK: JSON.stringify(task) } });
  const messages = on(child, "message", { close: ["exit"] });
  await messages.next();
  return async () => {
    child.send("go");
    const { value } = await messages.next();
    assert(value, "A buyer process failed.");
    return value[0];
  };
}

export const inProcesses = (count) => (database, load) => {
  const sku = randomUUID().slice(0, 8);
  return onHotItem(database, sku, async () => {
    // Each process has to compile its own code first.
    const share = { ...load, callers: load.callers / count, warmUpMs: load.warmUpMs * Math.sqrt(count) };
    const taskOf = (_, index) => ({
      build: database.build,
      urls: database.urls,
      sku,
      load: share,
      firstUser: index * 1_000_000,
    });
    const buyers = await Promise.all(Array.from({ length: count }, taskOf).map(startBuyer));
    const runs = await Promise.all(buyers.map((run) => run()));
    const all = (figure) => runs.map((run) => run[figure]);
    const sum = (figure) => all(figure).reduce((total, value) => total + value);
    const worst = ["p50Ms", "p90Ms", "p99Ms", "peakMegabytes"].map((figure) => [figure, Math.max(...all(figure))]);
    const spread = Math.max(...all("perSecond")) / Math.min(...all("perSecond")) - 1;
    return { ...Object.fromEntries(worst), calls: sum("calls"), perSecond: sum("perSecond"), spread };
  });
};

/** With no stream for the reply, since the load shares the server's cores. */
const postOrder = (client, index) =>
  new Promise((resolve, reject) => {
    const request = {
      method: "POST",
      path: "/v1/reservations",
      headers: {
        "content-type": "application/json",
        "idempotency-key": randomUUID(),
        authorization: "Bearer key-of-the-bench",
      },
      body: JSON.stringify({ userId: userOf(index), lines: [{ sku: "hot", quantity: 1 }] }),
    };
    client.dispatch(request, {
      onRequestStart() {},
      onResponseStart(_controller, status) {
        if (status !== 201) reject(new Error(`An order was answered with ${status}.`));
      },
      onResponseEnd: resolve,
      onResponseError: (_controller, error) => reject(error),
    });
  });

export function withPlainRequests(address, { callers }, work) {
  const pool = new Pool(address, { connections: callers });
  return work((index) => postOrder(pool, index)).finally(() => pool.close());
}

const plainRequests = (address, load) => withPlainRequests(address, load, (post) => measure(post, load));

const clientOf = (build) => async (url, load) => {
  const { createClient } = await import(join(build, "dist/client/index.js"));
  const client = createClient({ url, key: "key-of-the-bench" });
  return measure(async (index) => won(await client.reserve(order(userOf(index)))), load);
};

async function loadOverHttp(args, env, load, send = plainRequests) {
  const server = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  try {
    let address = null;
    for await (const line of createInterface(server.stdout)) {
      address = /http:\/\/[\d.:]+/.exec(line)?.[0];
      if (address) break;
    }
    server.stdout.resume();
    return await send(address, load);
  } finally {
    server.kill();
    await exited;
  }
}

export const emptyRoute = (_database, load) => loadOverHttp([here("empty-route.mjs")], {}, load);

export const served = (send) => (database, load) =>
  onHotItem(database, "hot", () => {
    const env = {
      MYSQL_URL: database.urls.mysql,
      REDIS_URL: database.urls.redis,
      PORT: "0",
      STOCKGATE_API_KEY: "key-of-the-bench",
      STOCKGATE_ADMIN_KEY: "key-of-the-console",
    };
    return loadOverHttp([join(database.build, "dist/cli/main.js"), "serve"], env, load, send);
  });

export const overHttp = served(plainRequests);
export const throughClient = (database, load) => served(clientOf(database.build))(database, load);

export const inOwnProcess =
  (file, name) =>
  async ({ build, urls }, load) => {
    const env = { BENCH_TASK: JSON.stringify({ build, urls, load, file: here(file), name }) };
    const { value } = await on(fork(here("own-process.mjs"), { execArgv: [], env }), "message", {
      close: ["exit"],
    }).next();
    assert(value, "The design's process failed.");
    return value[0];
  };
