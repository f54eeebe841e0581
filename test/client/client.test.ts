import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import getPort from "get-port";
import { expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../../src/client/index.js";
import { StockgateError } from "../../src/index.js";
import { ROOT, start } from "../support/processes.js";
import { signal, startProxy } from "../support/proxy.js";
import { serveGateway } from "../support/service.js";
import { order, tally, times, together, useWorld } from "../support/world.js";

const world = useWorld();
const KEYS = { apiKey: "shop-secret", adminKey: "admin-secret" };

async function open(key = KEYS.adminKey, more = {}) {
  const service = await serveGateway(world.gateway, KEYS);
  const proxy = await startProxy(service.address);
  return { ...service, proxy, client: createClient({ url: proxy.url, key, ...more }) };
}

async function listening(handle) {
  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A stand-in service that gives these replies in turn, and the last one from then on. */
async function replying(...replies) {
  const requests = [];
  const url = await listening(async (request, reply) => {
    requests.push({ at: performance.now(), body: await text(request) });
    const [status, headers, body] = replies[requests.length - 1] ?? replies.at(-1);
    reply.writeHead(status, headers).end(body && `${JSON.stringify(body)}\n`);
  });
  return { requests, url };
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
  await expect(call([429, {}])).rejects.toMatchObject({ code: "unavailable" });
  await expect(call([302, { location: "/elsewhere" }])).rejects.toMatchObject({ code: "invalid_request" });
});

/** Forwards each request, and answers with the next of these replies in place of the service's, while there is one. */
async function behindFailingProxy({ address }, replies) {
  const url = await listening(async (request, reply) => {
    const headers = { "content-type": "application/json" };
    const real = await (
      await fetch(address + request.url, { method: "POST", headers, body: await text(request) })
    ).text();
    const [status, body] = replies.shift() ?? [200, real];
    reply.writeHead(status).end(body);
  });
  return createClient({ url });
}

test("whatever a proxy answers after it has forwarded a sale, the sale is retried, or else is in doubt", async () => {
  const replies = [
    ...[202, 408, 499, 500, 502, 503, 504, 520, 524].map((status) => [status, "<h1>Sorry</h1>"]),
    [200, '{"index":0}\n'],
    [500, '{"detail":"Internal Server Error"}'],
    [503, '{"code":"unavailable","detail":"upstream reset"}'],
  ];
  const sku = await world.item(100);
  const service = await serveGateway(world.gateway);
  const attempts = replies.map(async (reply) => {
    const client = await behindFailingProxy(service, [reply]);
    expect(await client.reserve(order(sku, 1)), `${reply}`).toMatchObject({ ok: true, replayed: true });
    const hasty = createClient({
      url: await listening((_, sent) => sent.writeHead(reply[0]).end(reply[1])),
      deadlineMs: 500,
    });
    await expect(hasty.reserve(order(sku, 2)), `${reply}`).rejects.toMatchObject({ code: "outcome_unknown" });
  });
  await Promise.all(attempts);
  await world.expectBooks(sku, { held: replies.length });
});

test.each([
  ["a proxy's 404", [404, ""]],
  ["a withdrawn key", [401, '{"type":"about:blank","code":"unauthorized","detail":"Send a valid key."}']],
  ["a fault of the service", [200, '{"index":0,"error":{"code":"internal","message":"It failed."}}\n']],
])("%s does not end the doubt about an earlier attempt", async (_, refusal) => {
  const client = await behindFailingProxy(await serveGateway(world.gateway), [[502, ""], refusal]);
  await expect(client.reserve(order(await world.item(1), 1))).rejects.toMatchObject({ code: "outcome_unknown" });
});

test("each call of a batch has its own time limit", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => vi.useRealTimers());
  const [batches, first, second] = [[], signal(), signal()];
  const url = await listening(async (request, reply) => {
    batches.push(JSON.parse(await text(request)).calls.map(({ call }) => call));
    (batches.length === 1 ? first : second).fire(reply);
  });
  const line = (index, result) => `${JSON.stringify({ index, result })}\n`;
  const client = createClient({ url });
  const [confirm, cancel, release] = [client.confirm("a"), client.items.cancel("b"), client.release("c")];
  const slow = await first.fired;
  slow.write(line(0, "confirmed"));
  expect(await confirm).toBe("confirmed");
  await vi.advanceTimersByTimeAsync(15_000);
  (await second.fired).end(line(0, "released"));
  slow.end(line(1, "cancelled"));
  expect([await cancel, await release]).toEqual(["cancelled", "released"]);
  expect(batches).toEqual([["confirm", "items.cancel", "release"], ["release"]]);
});

test("an argument that a call does not take is refused, and nothing changes", async () => {
  const { client } = await open();
  const sku = await world.item(5);
  const id = await world.hold(sku, 1);
  for (const extra of [{ tx: {} }, "why", 7, true, ["a"], () => {}]) {
    const calls = [
      client.release(id, extra),
      client.confirm(id, extra),
      client.items.adjust(sku, { idempotencyKey: "k", delta: 1 }, extra),
      client.consumers.list(extra),
    ];
    expect(await Promise.allSettled(calls)).toMatchObject(times(4, () => ({ reason: { code: "invalid_request" } })));
  }
  await world.expectBooks(sku, { stock: 5, held: 1 });
  expect(await client.items.get(sku, undefined)).toMatchObject({ sku });
  expect(await Promise.all([id].map(client.release))).toMatchObject([{ ok: true }]);
});

test("it sends any idempotency key that the library takes", async () => {
  const { client } = await open();
  const sku = await world.item(5);
  for (const idempotencyKey of ["注文-1", "a, b", " a\r\n"]) {
    const id = await world.hold(sku, 1, { idempotencyKey });
    expect(await client.reserve(order(sku, 1, { idempotencyKey }))).toMatchObject({
      replayed: true,
      reservation: { id },
    });
  }
});

test.each([
  ["options", undefined],
  ["url", {}],
  ["url", { url: "ftp://127.0.0.1" }],
  ["url", { url: "http://user:secret@127.0.0.1" }],
  ["url", { url: "http://127.0.0.1:port" }],
  ["key", { url: "http://127.0.0.1", key: "a\nb" }],
  ["deadlineMs", { url: "http://127.0.0.1", deadlineMs: 0 }],
  ["apiKey", { url: "http://127.0.0.1", apiKey: "a" }],
])("it refuses a bad %s in %j", (field, options) => {
  expect(() => createClient(options)).toThrow(expect.objectContaining({ code: "invalid_request", field }));
});

test("a refused connection leaves no doubt about a change", async () => {
  const client = createClient({ url: `http://127.0.0.1:${await getPort()}`, deadlineMs: 200 });
  await expect(client.release("id")).rejects.toMatchObject({ code: "unavailable" });
});

test("it loads no driver", async () => {
  const program = `require("stockgate/client"); console.log(Object.keys(require.cache).join("\\n"))`;
  const { stdout } = await start(process.execPath, ["--eval", program], {}, { cwd: ROOT }).ended;
  expect(stdout).toContain("client/batches.js");
  expect(stdout).not.toMatch(/mysql2|ioredis|drizzle|bullmq/);
});

test("an audit that was stopped is a 504, and the client does not ask again", async () => {
  const audit = vi.fn().mockRejectedValue(new StockgateError("timeout", "It was stopped."));
  const service = await serveGateway({ ...world.gateway, items: { ...world.gateway.items, audit } });
  await expect(createClient({ url: service.address }).items.audit("any")).rejects.toMatchObject({ code: "timeout" });
  expect(audit).toHaveBeenCalledTimes(1);
  expect(await service.request("GET", "/v1/items/any/audit")).toMatchObject({ status: 504, body: { code: "timeout" } });
});
