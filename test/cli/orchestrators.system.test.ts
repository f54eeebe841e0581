import { writeFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { expect, test } from "vitest";
import { exampleIn } from "../support/docs.js";
import { envOf, httpClient, runCli, scratchFolder, start, startCli, startServe } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { order, together, useWorld } from "../support/world.js";

const world = useWorld();
const [SHOP, SUPPORT] = ["key-of-the-web-shop", "key-of-the-support"];
const STOCKGATE_KEYS = `web:shop:${SHOP},ana:support:${SUPPORT}`;
const bearer = (key) => (key ? { authorization: `Bearer ${key}` } : {});

test("a rolling restart behind the manual's HAProxy fails no request", async () => {
  const [front, ...ports] = await together(3, () => getPort({ host: "127.0.0.1" }));
  const serveOn = (port) => startServe(world.urls, { PORT: `${port}`, STOCKGATE_KEYS, STOCKGATE_DRAIN_MS: "3000" });
  const services = await Promise.all(ports.map(serveOn));
  const file = join(await scratchFolder(), "haproxy.cfg");
  const manual = exampleIn("docs/running.md", "haproxy").replace(/:808(\d)/g, (_, at) => `:${[front, ...ports][at]}`);
  // HAProxy's own retries would hide a refused connection.
  writeFileSync(file, `global\n  maxconn 100\n${manual}  retries 0\n`);
  const haproxy = start("haproxy", ["-db", "-f", file]);
  const balanced = httpClient(`http://127.0.0.1:${front}`);
  await expect.poll(() => balanced.request("GET", "/readyz")).toMatchObject({ status: 200 });

  const sku = await world.item(1_000_000);
  const outcomes = [];
  let [users, isOver] = [0, false];
  const buying = together(4, async () => {
    while (!isOver) {
      const reply = await balanced.reserve(order(sku, users++), bearer(SHOP)).catch((error) => ({ status: error }));
      outcomes.push(reply.status);
    }
  });
  try {
    for (const [at, name] of ["one", "two"].entries()) {
      const old = services[at];
      old.child.kill("SIGTERM");
      await old.waitFor(/Unready/);
      expect(await old.request("GET", "/readyz")).toMatchObject({ status: 503 });
      expect(await old.request("GET", "/healthz")).toMatchObject({ status: 200, headers: { connection: "close" } });
      expect(await old.ended).toMatchObject({ code: 0, stderr: "" });
      await serveOn(ports[at]);
      await expect.poll(() => haproxy.output.stderr).toContain(`stockgate/${name} is UP`);
    }
  } finally {
    isOver = true;
    await buying;
  }
  expect([...new Set(outcomes)]).toEqual([201]);
  await world.expectBooks(sku, { held: outcomes.length });
});

test("Ctrl-C does not wait for a load balancer, and a time that is no number is refused", async () => {
  const service = await startServe(world.urls, { STOCKGATE_DRAIN_MS: "600000" });
  service.child.kill("SIGINT");
  expect(await service.ended).toMatchObject({ code: 0 });
  expect(await runCli(["serve", "--no-keys"], { STOCKGATE_DRAIN_MS: "5s" })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("STOCKGATE_DRAIN_MS must be"),
  });
});

async function startWorker(env) {
  const port = await getPort();
  const worker = startCli(["worker"], { ...envOf(world.urls), PORT: `${port}`, ...env });
  await worker.waitFor(/Running the jobs/);
  const get = (path, key?) => fetch(`http://127.0.0.1:${port}${path}`, { headers: bearer(key) });
  return { ...worker, get, statusOf: async (path, key?) => (await get(path, key)).status };
}

test("a worker with a port serves its probes, its metrics to a support key, and nothing else", async () => {
  const mysql = await startProxy(world.urls.mysql);
  const { get, statusOf, child, ended } = await startWorker({ MYSQL_URL: mysql.url, STOCKGATE_KEYS });
  expect([await statusOf("/readyz"), await statusOf("/v1/items", SUPPORT)]).toEqual([200, 404]);
  expect([await statusOf("/metrics"), await statusOf("/metrics", SHOP)]).toEqual([401, 403]);
  expect(await (await get("/metrics", SUPPORT)).text()).toContain("# TYPE stockgate_");
  mysql.become("silent");
  await expect.poll(() => statusOf("/readyz")).toBe(503);
  expect(await statusOf("/healthz")).toBe(200);
  child.kill("SIGTERM");
  expect(await ended).toMatchObject({ code: 0 });
});

test.each([
  ["127.0.0.1", 200],
  ["0.0.0.0", 403],
])("a worker with no key on %s is ready, and answers /metrics with %i", async (HOST, status) => {
  const { statusOf } = await startWorker({ HOST });
  expect([await statusOf("/readyz"), await statusOf("/metrics")]).toEqual([200, status]);
});
