import { expect, test } from "vitest";
import { CALLS } from "../../src/client/calls.js";
import { createClient } from "../../src/client/index.js";
import { readPage } from "../support/docs.js";
import { serveGateway } from "../support/service.js";
import { order, useWorld } from "../support/world.js";

const world = useWorld();
const KEYS = [
  { name: "web", role: "shop", key: "k3y-of-web" },
  { name: "ana", role: "support", key: "k3y-of-ana" },
  { name: "ops", role: "admin", key: "k3y-of-ops" },
  { name: "ops", role: "admin", key: "k3y-of-ops:next" },
  { name: "door", role: "staff", key: "k3y-of-door" },
];
const [SHOP, SUPPORT, ADMIN, , STAFF] = KEYS;
const RELEASED = [
  { name: "shop", role: "shop", key: "k3y-released-shop" },
  { name: "admin", role: "admin", key: "k3y-released-admin" },
];
const bearer = ({ key }) => ({ authorization: `Bearer ${key}` });
const serve = () => serveGateway(world.gateway, { keys: KEYS, apiKey: RELEASED[0].key, adminKey: RELEASED[1].key });

test("every route opens to the roles that the manual gives it, and no key reaches the log", async () => {
  const { request, log } = await serve();
  const { paths } = (await request("GET", "/openapi.json")).body;
  const rows = readPage("docs/http.md").matchAll(/^\| `([A-Z]+ \/\S+)` \| ([^|]+) \|/gm);
  const marks = new Map(Array.from(rows, ([, route, mark]) => [route, mark]));
  for (const path of Object.keys(paths).filter((each) => each.startsWith("/v1"))) {
    for (const method of Object.keys(paths[path]).map((each) => each.toUpperCase())) {
      const [route, url] = [`${method} ${path}`, path.replaceAll(/\{\w+\}/g, "none")];
      const isForAll = ["any", "each call's own"].includes(marks.get(route));
      const may = {
        shop: isForAll || marks.get(route) === "shop",
        support: isForAll || method === "GET",
        staff: marks.get(route) !== "admin",
        admin: true,
      };
      expect((await request(method, url, undefined, bearer({ key: "k3y-wrong" }))).status, route).toBe(401);
      for (const caller of [...KEYS, ...RELEASED]) {
        const { status } = await request(method, url, undefined, bearer(caller));
        expect(status, `${route} as ${caller.role}`).toBeOneOf(may[caller.role] ? [200, 400, 404] : [403]);
      }
    }
  }
  expect(log.length).toBeGreaterThan(100);
  expect(log.join()).not.toContain("k3y");
});

test.each([
  ["whole", (text) => text],
  ["in chunks", (text) => new Blob([text]).stream()],
])("only an admin may send a batch of over 1 MiB, %s", async (_, bodyOf) => {
  const { address } = await serve();
  const post = async (caller, bytes) => {
    const body = bodyOf(JSON.stringify({ calls: [{ call: "items.get", args: ["none"] }] }).padEnd(bytes));
    const headers = { ...bearer(caller), "content-type": "application/json" };
    const reply = await fetch(`${address}/v1/batch`, { method: "POST", headers, body, duplex: "half" });
    return [reply.status, await reply.json(), reply.headers.get("connection")];
  };
  const answered = [200, { index: 0, result: null }, "keep-alive"];
  expect([await post(SHOP, 2 ** 20), await post(ADMIN, 2 ** 20 + 1)]).toEqual([answered, answered]);
  for (const caller of [SHOP, SUPPORT])
    expect(await post(caller, 2 ** 20 + 1)).toMatchObject([413, { field: "body" }, "close"]);
});

test("every call of a batch opens to its roles", async () => {
  const { address } = await serve();
  const isRead =
    /\.(get|getMany|list|audit|units|availability|entries|entry|entryByToken|listSetAside|history|find|toPayBack|summary)$/;
  const isShops =
    /^(reserve|confirm|release|extend|amend|transfer|reservations\.get|items\.(get|getMany|list|units|availability)|queues\.(get|list|join|leave|entry|entryByToken))$/;
  const isStaffs = /^(refund|exchange|reservations\.settle)$/;
  for (const { key, role } of KEYS) {
    const client = createClient({ url: address, key });
    const attempts = Object.keys(CALLS).map(async (call) => {
      const method = call.split(".").reduce((part, name) => part[name], client);
      const outcome = await method().catch((error) => error);
      const may = {
        shop: isShops.test(call),
        support: isRead.test(call),
        staff: [isShops, isRead, isStaffs].some((calls) => calls.test(call)),
        admin: true,
      }[role];
      expect(outcome?.code, `${call} as ${role}`).toBeOneOf(may ? [undefined, "invalid_request"] : ["forbidden"]);
    });
    await Promise.all(attempts);
  }
});

test("the metrics need a support key", async () => {
  const { address } = await serve();
  const callers = [{}, ...[SHOP, SUPPORT, ADMIN].map(bearer)];
  const replies = await Promise.all(callers.map((headers) => fetch(`${address}/metrics`, { headers })));
  expect(replies.map(({ status }) => status)).toEqual([401, 403, 200, 200]);
  for (const reply of replies.slice(2)) {
    expect(reply.headers.get("content-type")).toMatch(/^text\/plain/);
    expect(await reply.text()).toMatch(/^# HELP stockgate_/);
  }
});

test("whoami names each key, and an admin where there is none", async () => {
  const { request } = await serve();
  for (const { key, ...caller } of [...KEYS, ...RELEASED]) {
    expect((await request("GET", "/v1/whoami", undefined, bearer({ key }))).body).toEqual(caller);
  }
  const open = await serveGateway(world.gateway);
  expect((await open.request("GET", "/v1/whoami")).body).toEqual({ name: "admin", role: "admin" });
});

test("the events of admin writes keep the key's name, whatever the body says", async () => {
  const { request, address } = await serve();
  const client = createClient({ url: address, key: ADMIN.key });
  const said = { actor: "somebody else", reason: "asked for" };
  const send = (method, path, body) =>
    request(method, path, { ...body, ...said }, { ...bearer(ADMIN), "idempotency-key": method });
  const before = (await world.events()).length;
  await send("POST", "/v1/items", { sku: "a", stock: 5 });
  await client.items.create({ sku: "b", stock: 5, ...said });
  await send("PATCH", "/v1/items/a", { shards: 2 });
  await client.items.update("b", { shards: 2, ...said });
  await send("POST", "/v1/items/a/adjustments", { delta: 1 });
  await client.items.adjust("b", { idempotencyKey: "k", delta: 1, ...said });
  await send("PUT", "/v1/items/a/stock", { stock: 9 });
  await client.items.setStock("b", { idempotencyKey: "set", stock: 9, ...said });
  await send("POST", `/v1/reservations/${await world.hold("a", 1, { confirm: true })}/refunds`, { all: true });
  await client.refund(await world.hold("b", 1, { confirm: true }), { idempotencyKey: "k", all: true, ...said });
  await send("POST", "/v1/queues", { name: "a", skus: ["a"], grants: "turn" });
  await client.queues.create({ name: "b", skus: ["b"], grants: "turn", ...said });
  await send("PATCH", "/v1/queues/a", { maxActive: 1 });
  await client.queues.update("b", { maxActive: 1, ...said });
  const events = (await world.events()).slice(before);
  const admins = events.filter(({ type }) => type !== "reservation.confirmed");
  expect(admins.map(({ data }) => [data.actor, data.reason])).toEqual(Array(14).fill(["ops", "asked for"]));
  expect(JSON.stringify(events)).not.toContain("k3y");
});

test("support sees no secret code", async () => {
  const { request, address } = await serve();
  const sku = await world.item(undefined, { units: [{ id: "GIFT-1" }], secret: true });
  const id = await world.hold(sku, "winner", { confirm: true });
  const seenBy = async (caller) => {
    const paths = [`/v1/reservations/${id}`, "/v1/reservations?userId=winner"];
    const replies = await Promise.all(paths.map((path) => request("GET", path, undefined, bearer(caller))));
    const inBatch = await createClient({ url: address, key: caller.key }).reservations.get(id);
    return [...replies.map(({ body }) => body), inBatch].map((body) => JSON.stringify(body));
  };
  for (const text of await seenBy(ADMIN)) expect(text).toContain("GIFT-1");
  for (const text of await seenBy(SUPPORT)) expect([text.includes(id), text.includes("GIFT-1")]).toEqual([true, false]);
});

test("support's look at an entry is no sign of life", async () => {
  const { request, address } = await serve();
  await world.gateway.queues.create({ name: "room", skus: [await world.item(1)], grants: "turn", maxActive: 0 });
  const { token } = (await world.gateway.queues.join("room", { userId: "fan" })).entry;
  await world.sql("update sg_entries set due_at = '2020-01-01'");
  const isPresent = async () =>
    (await world.sql("select 1 from sg_entries where due_at > utc_timestamp()")).length === 1;
  const look = (caller) => request("GET", "/v1/queues/room/entries/fan", undefined, bearer(caller));
  const { queues } = createClient({ url: address, key: SUPPORT.key });
  const seen = [(await look(SUPPORT)).body, await queues.entry("room", "fan", { peek: false })];
  expect(seen).toMatchObject(Array(2).fill({ state: "waiting", token: "" }));
  expect(await queues.entryByToken(token)).toMatchObject({ state: "waiting" });
  expect(await isPresent()).toBe(false);
  await look(SHOP);
  expect(await isPresent()).toBe(true);
});

test("only staff may override, by route or in a batch, and the event names the key", async () => {
  const { request, address } = await serve();
  const sku = await world.item(9, { perUserLimit: 1 });
  const [held, sold] = [await world.hold(sku, "a"), await world.hold(sku, "b", { confirm: true })];
  const [lines, forced] = [[{ sku, quantity: 2 }], { override: ["limits"], reason: "guest" }];
  const [shop, staff] = [SHOP, STAFF].map(({ key }) => createClient({ url: address, key }));
  const needsStaff = "This call needs at least a staff key.";
  for (const [call, path, ids, input] of [
    ["reserve", "", [], { userId: "c", lines }],
    ["amend", `/${held}/amendments`, [held], { lines }],
    ["transfer", `/${sold}/transfers`, [sold], { toUserId: "a" }],
  ]) {
    const headers = { ...bearer(SHOP), "idempotency-key": call };
    const reply = await request("POST", `/v1/reservations${path}`, { ...input, ...forced }, headers);
    expect(reply).toMatchObject({ status: 403, body: { detail: needsStaff } });
    const send = (client, more) => client[call](...ids, { idempotencyKey: call, ...input, ...more });
    await expect(send(shop, forced)).rejects.toMatchObject({ code: "forbidden", message: needsStaff });
    await expect(send(shop, { override: { 0: "limits" } })).rejects.toMatchObject({ code: "invalid_request" });
    expect(await send(shop, { override: [] })).toMatchObject({ code: "limit_reached" });
    expect(await send(staff, forced)).toMatchObject({ ok: true });
    expect((await world.events()).at(-1).data).toMatchObject({ ...forced, actor: "door" });
  }
});

test("a shop lists only one user's reservations, and a refusal names the least role that would do", async () => {
  const { request, address } = await serve();
  const id = await world.hold(await world.item(1), "lister");
  const list = (query) => request("GET", `/v1/reservations${query}`, undefined, bearer(SHOP));
  expect((await list("?userId=lister")).body.reservations).toMatchObject([{ id }]);
  expect((await list("?status=held")).body.detail).toBe("This call needs at least a support key.");
  const [shop, support, staff] = [SHOP, SUPPORT, STAFF].map(({ key }) => createClient({ url: address, key }));
  await expect(shop.reservations.list({ userId: null })).rejects.toThrow("at least a support key");
  await expect(support.reserve(order("none", 1))).rejects.toThrow("only read. This call needs at least a shop key.");
  await expect(shop.reservations.settle(id)).rejects.toThrow("at least a staff key");
  await expect(staff.items.cancel("none")).rejects.toThrow("an admin key");
});
