import { once } from "node:events";
import { request as rawRequest } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { dereference, validate } from "@readme/openapi-parser";
import { describe, expect, test } from "vitest";
import { idempotencyHeaders } from "../../src/http/routes/schemas.js";
import { key as keyRule, name as nameRule } from "../../src/ledger/values.js";
import { serveGateway } from "../support/service.js";
import { cart, order, useWorld } from "../support/world.js";

const world = useWorld();
const KEYS = { apiKey: "shop-secret", adminKey: "admin-secret" };
const bearer = (key) => ({ authorization: `Bearer ${key}` });

const serve = ({ gateway = world.gateway, ...keys } = {}) => serveGateway(gateway, keys);

describe("routes", () => {
  test("a sale from creation to audit", async () => {
    const { request, reserve } = await serve();
    const sku = "50% off/☃ ?#".padEnd(128, "é");
    const path = `/v1/items/${encodeURIComponent(sku)}`;
    expect(await request("POST", "/v1/items", { sku, stock: 3 })).toMatchObject({
      status: 201,
      body: { sku, available: 3 },
    });

    const purchase = order(sku, 1);
    const won = await reserve(purchase);
    expect(won).toMatchObject({ status: 201, body: { status: "held" } });
    expect(won.headers).not.toHaveProperty("idempotent-replayed");
    expect(await reserve(purchase)).toMatchObject({
      status: 201,
      body: won.body,
      headers: { "idempotent-replayed": "true" },
    });

    const reservation = `/v1/reservations/${won.body.id}`;
    expect(await request("POST", `${reservation}/confirm`, { paymentId: "p" })).toMatchObject({
      status: 200,
      body: { status: "confirmed" },
    });
    expect(await request("POST", `${reservation}/confirm`)).toMatchObject({
      status: 200,
      headers: { "idempotent-replayed": "true" },
    });
    expect(await request("GET", reservation)).toMatchObject({ status: 200, body: { paymentId: "p" } });
    const dropped = await reserve(order(sku, 2));
    expect(await request("POST", `/v1/reservations/${dropped.body.id}/release`, "")).toMatchObject({
      body: { status: "released" },
    });

    expect(await request("GET", path)).toMatchObject({ status: 200, body: { available: 2, sold: 1 } });
    expect(await request("GET", "/v1/items?limit=1")).toMatchObject({ body: { items: [{ sku }], next: null } });
    expect((await request("GET", `${path}/audit`)).body).toEqual({ ok: true, problems: [] });
  });

  test("items are read by name, in the order asked", async () => {
    const { request } = await serve();
    const sku = await world.item(3);
    const items = [null, expect.objectContaining({ sku, sellable: 3, state: "on_sale" })];
    expect((await request("GET", `/v1/items?sku=none&sku=${sku}`)).body).toEqual({ items });
    expect((await request("GET", `/v1/items?sku=${sku}`)).body).toEqual({ items: items.slice(1) });
    expect(await request("GET", `/v1/items?sku=${sku}&limit=5`)).toMatchObject({ status: 400 });
  });

  test("a sale is changed, extended, refunded and looked up, and a shop key may not change items, refund or read the feed", async () => {
    const { request } = await serve(KEYS);
    const sku = await world.item(5);
    const id = await world.hold(sku, "route user", { quantity: 2, paymentId: "a+b c" });
    const asAdmin = async (method, path, body?, key = "k") => {
      const send = (bearerKey) => request(method, path, body, { ...bearer(bearerKey), "idempotency-key": key });
      expect((await send(KEYS.apiKey)).code).toBe("forbidden");
      return send(KEYS.adminKey);
    };
    const replayed = { status: 200, headers: { "idempotent-replayed": "true" } };

    const extended = await request("POST", `/v1/reservations/${id}/extend`, { holdMs: 900_000 }, bearer(KEYS.apiKey));
    expect(Date.parse(extended.body.expiresAt) - Date.parse(extended.body.updatedAt)).toBe(900_000);
    expect(await asAdmin("PATCH", `/v1/items/${sku}`, { shards: 2 })).toMatchObject({
      status: 200,
      body: { shards: 2 },
    });

    const adjust = (delta, key?) => asAdmin("POST", `/v1/items/${sku}/adjustments`, { delta }, key);
    expect(await adjust(-4)).toMatchObject({ status: 409, code: "insufficient_stock", body: { available: 3 } });
    expect(await adjust(4)).toMatchObject({ status: 200, body: { stock: 9 } });
    expect(await adjust(4)).toMatchObject(replayed);
    expect(await adjust(5)).toMatchObject({ status: 422, code: "key_reused" });
    expect(await adjust(5, "")).toMatchObject({ status: 400, body: { field: "idempotency-key" } });

    await world.gateway.confirm(id);
    const refund = (body, key?) => asAdmin("POST", `/v1/reservations/${id}/refunds`, body, key);
    expect(await refund({})).toMatchObject({ status: 400, body: { field: "lines" } });
    expect(await refund({ all: true })).toMatchObject({ status: 200, body: { status: "refunded" } });
    expect(await refund({ all: true })).toMatchObject(replayed);
    expect(await refund({ all: true }, "new")).toMatchObject({
      status: 409,
      code: "over_refund",
      body: { reservation: { id } },
    });

    const query = new URLSearchParams({
      userId: "route user",
      paymentId: "a+b c",
      sku,
      status: "refunded",
      limit: "1",
    });
    expect((await request("GET", `/v1/reservations?${query}`, undefined, bearer(KEYS.apiKey))).body).toMatchObject({
      reservations: [{ id }],
      next: null,
    });
    expect((await asAdmin("GET", "/v1/events?after=1&limit=1")).body).toMatchObject({
      events: [{ id: "2" }],
      next: "2",
    });
  });

  test("a refusal is a problem document with the library's code and details", async () => {
    const { reserve } = await serve();
    const sku = await world.item(1);
    await world.hold(sku, 1);
    const { body, headers } = await reserve(order(sku, 2));
    expect(headers["content-type"]).toMatch(/^application\/problem\+json/);
    expect(body).toEqual({
      ...{ type: "about:blank", title: "Conflict", status: 409, detail: `"${sku}" is sold out.` },
      ...{ code: "sold_out", sku, available: 0, held: 1 },
    });
  });

  test("each refusal has its status", async () => {
    const { request, reserve } = await serve();
    const sku = await world.item(5, { perUserLimit: 1 });
    const purchase = order(sku, 1, { confirm: true, paymentId: "p" });
    const reservation = `/v1/reservations/${(await reserve(purchase)).body.id}`;
    const replies = [
      await reserve(order(sku, 1)),
      await reserve({ ...purchase, confirm: false }),
      await reserve(order("nothing", 1)),
      await request("GET", "/v1/items/nothing"),
      await request("GET", "/v1/items/nothing/audit"),
      await request("GET", "/v1/reservations/nothing"),
      await request("POST", "/v1/items", { sku, stock: 1 }),
      await request("POST", `${reservation}/release`),
      await request("POST", `${reservation}/confirm`, { paymentId: "q" }),
      await request("DELETE", reservation),
    ];
    expect(replies.map(({ status, code }) => `${status} ${code}`)).toEqual([
      "409 limit_reached",
      "422 key_reused",
      "404 unknown_item",
      "404 unknown_item",
      "404 unknown_item",
      "404 unknown_reservation",
      "409 item_exists",
      "409 invalid_state",
      "409 already_paid",
      "404 not_found",
    ]);
    await world.lockRows(sku);
    expect(await reserve(order(sku, 2, { waitMs: 50 }))).toMatchObject({
      status: 503,
      code: "busy",
      headers: { "retry-after": "1" },
    });
  });

  test("while MySQL is away it is alive, not ready, and says to retry", async () => {
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const { request, reserve } = await serve({ gateway });
    expect(await request("GET", "/readyz")).toMatchObject({ status: 200 });
    proxy.become("refusing");
    expect(await request("GET", "/healthz")).toMatchObject({ status: 200 });
    expect(await request("GET", "/readyz")).toMatchObject({ status: 503 });
    const reply = await reserve(order("any", 1));
    expect(reply).toMatchObject({ status: 503, code: "unavailable", headers: { "retry-after": "1" } });
    expect(JSON.stringify(reply.body)).not.toContain("127.0.0.1");
  });

  test("a fault inside shows no SQL, and is logged", async () => {
    const { request, log } = await serve();
    await world.sql("rename table sg_shards to sg_shards_away");
    const reply = await request("GET", "/v1/items").finally(() =>
      world.sql("rename table sg_shards_away to sg_shards"),
    );
    expect(reply).toMatchObject({ status: 500, code: "internal" });
    expect(JSON.stringify(reply.body)).not.toMatch(/select|sg_/i);
    expect(log.join("")).toContain("ER_NO_SUCH_TABLE");
  });

  test("the OpenAPI document is valid, and has the rules that are enforced", async () => {
    const { body } = await (await serve(KEYS)).request("GET", "/openapi.json");
    expect(await validate(structuredClone(body))).toMatchObject({ valid: true });
    const { requestBody, parameters, responses } = body.paths["/v1/reservations"].post;
    expect(requestBody.content["application/json"].schema).toMatchObject({
      additionalProperties: false,
      required: ["userId", "lines"],
      properties: {
        lines: {
          maxItems: 100,
          items: { properties: { quantity: { anyOf: [{ minimum: 1, maximum: 1_000_000 }, { type: "null" }] } } },
        },
      },
    });
    expect(parameters).toMatchObject([
      { in: "header", name: "idempotency-key", required: true },
      { $ref: "#/components/parameters/RequestId" },
    ]);
    expect(responses[409].description).toContain("sold_out");
    expect(body.paths["/v1/reservations/{id}/release"].post.requestBody.required).toBe(false);
  });
});

describe("the OpenAPI document", () => {
  const read = async () => (await (await serve()).request("GET", "/openapi.json")).body;

  test("has only patterns that Python, Go and Java read too", async () => {
    const patterns = [];
    JSON.stringify(await read(), (field, value) => (field === "pattern" ? void patterns.push(value) : value));
    expect(patterns.length).toBeGreaterThan(10);
    expect(patterns.filter((pattern) => /\\[^dx.]|\(\?[^:]/.test(pattern))).toEqual([]);
  });

  test("takes the same names and keys as the service", async () => {
    const { paths } = await read();
    const { sku } = paths["/v1/items"].post.requestBody.content["application/json"].schema.properties;
    const [{ schema: headerKey }] = paths["/v1/reservations"].post.parameters;
    const [{ schema: key }] = paths["/v1/support/search"].get.parameters;
    const characters = Array.from({ length: 0x10000 }, (_, code) => String.fromCharCode(code));
    const samples = [
      ...[
        "",
        ".",
        "..",
        "...",
        "a, b",
        ...[128, 129, 255, 256].flatMap((length) => ["a".repeat(length), "🎟".repeat(length)]),
      ],
      ...characters.filter((each) => each.isWellFormed()).flatMap((each) => [`${each}a`, `a${each}a`, `a${each}`]),
    ];
    for (const [{ pattern, minLength, maxLength, not }, rule] of [
      [sku, nameRule],
      [key, keyRule],
      [headerKey, idempotencyHeaders.shape["idempotency-key"]],
    ]) {
      const shape = new RegExp(pattern ?? "", "u");
      const isExcluded = (sample) => not?.enum?.includes(sample) || (not?.pattern && sample.match(not.pattern));
      const fits = (sample, { length } = [...sample]) =>
        shape.test(sample) && length >= minLength && length <= maxLength && !isExcluded(sample);
      expect(samples.filter((sample) => fits(sample) !== rule.safeParse(sample).success)).toEqual([]);
      expect(rule.safeParse("a\ud800").success).toBe(false);
    }
  });

  test("has the request id on every request and every reply", async () => {
    const { body, headers } = await (await serve()).request("GET", "/openapi.json");
    const operations = Object.values((await dereference(body)).paths).flatMap((methods) => Object.values(methods));
    expect(operations.length).toBeGreaterThan(40);
    for (const { parameters, responses } of operations) {
      expect(parameters.at(-1)).toMatchObject({ name: "X-Request-Id", in: "header", required: false });
      for (const reply of Object.values(responses))
        expect(headers["x-request-id"]).toMatch(new RegExp(reply.headers["X-Request-Id"].schema.pattern));
    }
  });

  test("lists each route's statuses and headers", async () => {
    const { paths } = await read();
    const listed = ({ responses }) =>
      Object.entries(responses)
        .flatMap(([status, { headers = {} }]) => [
          status,
          ...Object.keys(headers).filter((name) => name !== "X-Request-Id"),
        ])
        .join(" ");
    expect(listed(paths["/v1/reservations"].post)).toBe(
      "201 Idempotent-Replayed 400 401 WWW-Authenticate 403 404 408 409 413 415 417 422 431 500 503 Retry-After",
    );
    expect(listed(paths["/readyz"].get)).toBe("200 400 408 413 417 431 500 503 Retry-After");
    const replaying = Object.values(paths)
      .flatMap((methods) => Object.values(methods))
      .filter((operation) => listed(operation).includes("Idempotent-Replayed"))
      .map(({ operationId }) => operationId);
    expect(replaying.sort()).toEqual(
      expect.arrayContaining([
        "adjustItem",
        "amend",
        "confirm",
        "extend",
        "refund",
        "release",
        "reserve",
        "setStock",
        "updateItem",
      ]),
    );
    expect(replaying.filter((id) => /^(get|list|create)/.test(id))).toEqual([]);
  });
});

test("an Idempotency-Key is taken as it is written, quotes included", async () => {
  const { reserve } = await serve();
  const sku = await world.item(5);
  const idOf = async (idempotencyKey) => (await reserve(order(sku, "quoter", { idempotencyKey }))).body.id;
  const [quoted, bare] = [await idOf('"a"'), await idOf("a")];
  expect([await idOf('"a"'), await idOf("a")]).toEqual([quoted, bare]);
  await world.expectBooks(sku, { held: 2 });
});

test.each([
  ["sent twice", ["a", "a"]],
  ["sent twice, once empty", ["a", ""]],
  ["joined on the way", "a, b"],
  ["in Latin-1", "café"],
  ["in UTF-8", Buffer.from("注文").toString("latin1")],
])("an Idempotency-Key that is %s is refused", async (_, key) => {
  const sku = await world.item(5);
  const headers = { "content-type": "application/json", "idempotency-key": key };
  const sent = rawRequest(`${(await serve()).address}/v1/reservations`, { method: "POST", headers });
  const [reply] = await once(sent.end(Buffer.from(JSON.stringify({ userId: 1, ...cart(sku) }))), "response");
  expect(JSON.parse(await text(reply))).toMatchObject({ status: 400, field: "idempotency-key" });
  await world.expectBooks(sku, { held: 0 });
});

describe("a request that reaches no route gets a problem document", () => {
  const HOST = "Host: localhost\r\nConnection: close\r\n";
  const CHUNKED = `POST /v1/items HTTP/1.1\r\n${HOST}Transfer-Encoding: chunked\r\n\r\n`;

  async function expectProblem({ address }, sent, status, more) {
    const socket = connect(new URL(address).port, "127.0.0.1");
    socket.write(sent);
    const [head, body] = (await text(socket)).split("\r\n\r\n");
    expect(head).toMatch(new RegExp(`^HTTP/1.1 ${status} .*content-type: application/problem\\+json`, "is"));
    expect(JSON.parse(body)).toMatchObject({ type: "about:blank", status, code: "invalid_request", ...more });
  }

  test.each([
    ["not HTTP", 400, { field: "request" }, "hello\r\n\r\n"],
    ["a bad length", 400, { field: "request" }, `POST /v1/items HTTP/1.1\r\n${HOST}Content-Length: x\r\n\r\n`],
    ["a bad chunk", 400, { field: "request" }, `${CHUNKED}zz\r\n`],
    ["no Host", 400, { field: "Host" }, "GET /healthz HTTP/1.1\r\n\r\n"],
    ["a bad URL", 400, { field: "url" }, `GET /% HTTP/1.1\r\n${HOST}\r\n`],
    ["a rare method", 404, { code: "not_found" }, `PROPFIND /healthz HTTP/1.1\r\n${HOST}\r\n`],
    ["long chunk extensions", 413, { field: "body" }, `${CHUNKED}1;${"x".repeat(20_000)}\r\n`],
    ["an unknown Expect", 417, { field: "Expect" }, `GET /healthz HTTP/1.1\r\n${HOST}Expect: more\r\n\r\n`],
    ["long headers", 431, { field: "headers" }, `GET /healthz HTTP/1.1\r\n${HOST}X: ${"x".repeat(20_000)}\r\n\r\n`],
  ])("%s: %i", async (_, status, more, sent) => expectProblem(await serve(), sent, status, more));

  test("headers or a body that never end: 408", async () => {
    const service = await serve();
    Object.assign(service.app.server, { headersTimeout: 50, requestTimeout: 50 });
    const unfinished = ["GET /healthz HTTP/1.1\r\n", CHUNKED];
    await Promise.all(unfinished.map((sent) => expectProblem(service, sent, 408, { field: "request" })));
  });
});

describe("bad input", () => {
  const good = { userId: 1, lines: [{ sku: "any", quantity: 1 }] };
  const key = { "idempotency-key": "k" };

  test.each([
    [400, "idempotency-key", "/v1/reservations", good, {}],
    [400, "idempotency-key", "/v1/reservations", good, { "idempotency-key": "k".repeat(256) }],
    [400, "idempotencyKey", "/v1/reservations", { ...good, idempotencyKey: "k" }, key],
    [400, "lines[0].quantity", "/v1/reservations", { userId: 1, lines: [{ sku: "any", quantity: "1" }] }, key],
    [400, "userId", "/v1/reservations", '{"userId":9007199254740993,"lines":[{"sku":"a","quantity":1}]}', key],
    [400, "userId", "/v1/reservations", undefined, key],
    [400, "__proto__", "/v1/items", '{"sku":"a","stock":1,"__proto__":{}}', {}],
    [
      400,
      "metadata",
      "/v1/reservations",
      JSON.stringify(good).replace(/}$/, `,"metadata":${'{"a":'.repeat(99_999)}1${"}".repeat(100_000)}`),
      key,
    ],
    [400, "body", "/v1/items", '{"sku":', {}],
    [400, "body", "/v1/items", "[]", {}],
    [400, "body", "/v1/reservations/id/release", "null", {}],
    [400, "body", "/v1/items", Buffer.from('{"sku":"café","stock":1}', "latin1"), {}],
    [400, "why", "/v1/reservations/id/release", { why: "" }, {}],
    [400, "dryRun", "/v1/items?dryRun=1", { sku: "a", stock: 1 }, {}],
    [413, "body", "/v1/queues", { name: "x".repeat(1024 * 1024) }, {}],
    [415, "Content-Type", "/v1/items", '{"sku":"a","stock":1}', { "content-type": "text/plain" }],
    [415, "Content-Type", "/v1/items", "sku=a", { "content-type": "application/x-www-form-urlencoded" }],
  ])("POST: %i naming %s, case %#", async (status, field, path, body, headers) => {
    const before = await world.events();
    const reply = await (await serve()).request("POST", path, body, headers);
    expect(reply).toMatchObject({
      status,
      body: { code: "invalid_request", field, detail: expect.stringContaining(field) },
    });
    expect(await world.events()).toEqual(before);
  });

  test.each([
    ["limit", "/v1/items?limit=0"],
    ["limit", "/v1/items?limit=1e2"],
    ["limit", "/v1/items?limit=1&limit=2"],
    ["page", "/v1/items?page=2"],
    ["sku", `/v1/items/${"x".repeat(3000)}`],
    ["url", "/v1/items/%E9"],
  ])("GET: 400 naming %s, case %#", async (field, path) => {
    expect(await (await serve()).request("GET", path)).toMatchObject({
      status: 400,
      body: { code: "invalid_request", field },
    });
  });

  test("a body saved with a byte-order mark is read like any other", async () => {
    const reply = await (await serve()).request("POST", "/v1/items", '\ufeff{"sku":"bom",\r\n"stock":1}\r\n');
    expect(reply).toMatchObject({ status: 201, body: { sku: "bom" } });
  });
});

describe("with keys", () => {
  test.each([
    ["GET", "/v1/items", 200, 200],
    ["GET", "/%76%31/items", 200, 200],
    ["GET", "/v1/items/none", 404, 404],
    ["GET", "/v1/reservations/none", 404, 404],
    ["POST", "/v1/reservations", 400, 400],
    ["POST", "/v1/reservations/none/confirm", 404, 404],
    ["POST", "/v1/reservations/none/release", 404, 404],
    ["POST", "/v1/items", 403, 400],
    ["GET", "/v1/items/none/audit", 403, 404],
    ["GET", "/v1/nowhere", 404, 404],
  ])("%s %s is 401 without a valid key, %i for a shop and %i for an admin", async (method, path, shop, admin) => {
    const { request } = await serve(KEYS);
    const statuses = [];
    for (const headers of [
      {},
      bearer("wrong"),
      { authorization: KEYS.adminKey },
      bearer(KEYS.apiKey),
      bearer(KEYS.adminKey),
    ]) {
      statuses.push((await request(method, path, undefined, headers)).status);
    }
    expect(statuses).toEqual([401, 401, 401, shop, admin]);
  });

  test.each([{ apiKey: "only" }, { adminKey: "only" }])(
    "%j alone closes all of /v1, and no health route",
    async (keys) => {
      const { request } = await serve(keys);
      expect(await request("GET", "/v1/items")).toMatchObject({
        status: 401,
        headers: { "www-authenticate": "Bearer" },
      });
      expect(await request("GET", "/v1/items", undefined, bearer("only"))).toMatchObject({ status: 200 });
      for (const path of ["/healthz", "/readyz"]) expect(await request("GET", path)).toMatchObject({ status: 200 });
    },
  );

  test("no key reaches the log", async () => {
    const { request, log } = await serve(KEYS);
    await request("GET", `/v1/items?key=${KEYS.apiKey}`, undefined, bearer(KEYS.adminKey));
    await request("GET", `/${KEYS.apiKey}`, undefined, bearer("wrong-secret"));
    await expect.poll(() => log.filter((line) => line.includes("statusCode"))).toHaveLength(2);
    expect(log.join("")).not.toContain("secret");
  });
});

describe("with no key", () => {
  /** `fetch` would not send these headers as given. */
  async function release(address, id, headers) {
    const [reply] = await once(
      rawRequest(`${address}/v1/reservations/${id}/release`, { method: "POST", headers }).end(),
      "response",
    );
    reply.resume();
    return reply;
  }

  test.each([
    ["another site's form or fetch", { origin: "https://shop.example" }],
    ["a sandboxed frame", { origin: "null" }],
    ["a page on another local port", { origin: "http://127.0.0.1:1" }],
    ["a request that the browser marks cross-site", { "sec-fetch-site": "cross-site" }],
    ["a site whose name now points at loopback", { host: "rebound.example", origin: "http://rebound.example" }],
    ["a name that only starts like loopback", { host: "127.0.0.1.rebound.example" }],
    ["a caller behind Apache", { "x-forwarded-for": "203.0.113.7", "x-forwarded-host": "shop.example" }],
    ["a caller behind a proxy that sends Forwarded", { forwarded: "for=203.0.113.7" }],
    ["a caller behind a proxy that sends Via", { via: "1.1 varnish" }],
    ["a caller behind a proxy that sends X-Real-IP", { "x-real-ip": "203.0.113.7" }],
  ])("%s cannot drive the service", async (_, headers) => {
    const id = await world.hold(await world.item(1), 1);
    const reply = await release((await serve()).address, id, headers);
    expect(reply.statusCode).toBe(403);
    expect(reply.headers).not.toHaveProperty("access-control-allow-origin");
    expect(await world.statusOf(id)).toBe("held");
  });

  test("a caller behind nginx, which adds no header, cannot either", async () => {
    const { host, port } = new URL((await serve()).address);
    const socket = connect(port, "127.0.0.1");
    socket.write(`GET /v1/whoami HTTP/1.0\r\nHost: ${host}\r\nConnection: close\r\n\r\n`);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 403 .*STOCKGATE_KEYS/s);
  });

  test("local programs and the service's own pages can", async () => {
    const id = await world.hold(await world.item(1), 1);
    const { address } = await serve();
    for (const headers of [
      { host: "localhost:80" },
      { host: "[::1]:80" },
      { origin: address, "sec-fetch-site": "same-origin" },
    ]) {
      expect((await release(address, id, headers)).statusCode).toBe(200);
    }
  });
});
