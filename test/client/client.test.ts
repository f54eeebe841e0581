import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../src/client/index.js";
import { ROOT, start } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { serveGateway } from "../support/service.js";
import { order, tally, times, together, useWorld } from "../support/world.js";

const world = useWorld();
const KEYS = { apiKey: "shop-secret", adminKey: "admin-secret" };

async function open(key = KEYS.adminKey, more = {}) {
  const service = await serveGateway(world.gateway, KEYS);
  const proxy = await startProxy(service.address);
  return { ...service, proxy, client: createClient({ url: proxy.url, key, ...more }) };
}

/** A stand-in service that gives these replies in turn, and the last one from then on. */
async function replying(...replies) {
  const requests = [];
  const server = createServer(async (request, reply) => {
    requests.push({ at: performance.now(), body: await text(request) });
    const [status, headers, body] = replies[requests.length - 1] ?? replies.at(-1);
    reply.writeHead(status, headers).end(body && `${JSON.stringify(body)}\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { requests, url: `http://127.0.0.1:${server.address().port}` };
}

test("it has the library's results and errors, and concurrent calls share requests", async () => {
  const { client, proxy } = await open();
  await client.items.create({ sku: "茶/壶", stock: 550 });
  proxy.forget();
  const results = await together(600, (user) => client.reserve(order("茶/壶", user)));
  expect([tally(results), proxy.count(/POST \/v1\/batch/)]).toEqual([{ won: 550, sold_out: 50 }, 2]);
  const { id } = results.find(({ ok }) => ok).reservation;
  expect(await client.confirm(id)).toEqual({
    ok: true,
    replayed: false,
    reservation: await world.gateway.reservations.get(id),
  });
  expect(await client.items.getMany(["none", "茶/壶"])).toEqual(await world.gateway.items.getMany(["none", "茶/壶"]));
  expect(await client.items.get("none")).toBeNull();
  await expect(client.release(id, { write: "saveOrders" })).rejects.toMatchObject({ field: "options" });
  expect(await together(5, () => client.items.units("none"))).toEqual(times(5, () => null));
  await expect(client.extend(id, { holdMs: 1 })).rejects.toMatchObject({ name: "StockgateError", field: "holdMs" });
});

test("each call of a batch is authorised and answered alone", async () => {
  const { client } = await open(KEYS.apiKey);
  const [locked, free] = await together(2, () => world.item(5));
  const unlock = await world.lockRows(locked);
  const waiting = client.reserve(order(locked, 1));
  const others = [client.items.update(free, { paused: true }), client.reserve({}), client.reserve(order(free, 1))];
  expect(await Promise.allSettled(others)).toMatchObject([
    { reason: { code: "forbidden" } },
    { reason: { code: "invalid_request" } },
    { value: { ok: true } },
  ]);
  await unlock();
  expect(await waiting).toMatchObject({ ok: true });
  await expect((await open("wrong")).client.items.get(free)).rejects.toMatchObject({ code: "unauthorized" });
});

test("a batch has a limit, and reaches only the listed calls, without their options", async () => {
  const { address } = await open();
  const headers = { "content-type": "application/json", authorization: `Bearer ${KEYS.adminKey}` };
  const post = (calls) => fetch(`${address}/v1/batch`, { method: "POST", headers, body: JSON.stringify({ calls }) });
  expect((await post(times(501, () => ({ call: "items.get", args: ["a"] })))).status).toBe(400);
  const calls = [
    { call: "close", args: [] },
    { call: "constructor", args: [] },
    { call: "release", args: ["a", {}] },
    7,
  ];
  const lines = (await (await post(calls)).text()).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).error.field)).toEqual(["call", "call", "args", "call"]);
});

test("after a lost reply it sends the same key, and the buyer has one reservation", async () => {
  const { client, proxy } = await open();
  const sku = await world.item(5);
  const cut = proxy.cutAfter(/"reserve"/);
  expect(await client.reserve(order(sku, 1))).toMatchObject({ ok: true, replayed: true });
  await cut;
  await world.expectBooks(sku, { held: 1 });
});

const BUSY = [200, {}, { index: 0, result: { ok: false, code: "busy", message: "Busy." } }];

test("it stays away for as long as it is told to", async () => {
  const overloaded = [200, {}, { index: 0, result: { ...BUSY[2].result, retryAfterMs: 400 } }];
  const { url, requests } = await replying([503, { "retry-after": "1" }], overloaded, [
    200,
    {},
    { index: 0, result: 7 },
  ]);
  expect(await createClient({ url }).release("id")).toBe(7);
  expect(new Set(requests.map(({ body }) => body)).size).toBe(1);
  expect(requests[1].at - requests[0].at).toBeGreaterThan(1000);
  expect(requests[2].at - requests[1].at).toBeGreaterThan(400);
});

test("at its deadline it says busy, unless an attempt may have made the change", async () => {
  const call = async (...replies) =>
    createClient({ url: (await replying(...replies)).url, deadlineMs: 700 }).release("id");
  expect(await call(BUSY)).toMatchObject({ ok: false, code: "busy" });
  await expect(call([504, {}], BUSY)).rejects.toMatchObject({ code: "outcome_unknown" });
  await expect(call([503, {}])).rejects.toMatchObject({ code: "unavailable" });
  await expect(call([302, { location: "/elsewhere" }])).rejects.toMatchObject({ code: "invalid_request" });
});

test("it loads no driver", async () => {
  const program = `require("stockgate/client"); console.log(Object.keys(require.cache).join("\\n"))`;
  const { stdout } = await start(process.execPath, ["--eval", program], {}, { cwd: ROOT }).ended;
  expect(stdout).toContain("client/batches.js");
  expect(stdout).not.toMatch(/mysql2|ioredis|drizzle|bullmq/);
});
