import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { startServe } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { cart, order, tally, times, together, useWorld } from "../support/world.js";

const world = useWorld();

test("more than a batch of calls stuck on one shard: the item's other shards sell", async () => {
  const sku = await world.item(10_000, { shards: 2 });
  const gateway = await world.open();
  const unlock = await world.lockRows(sku, 0);
  const stuck = together(2100, (user) => gateway.reserve(order(sku, user * 2)));
  await world.rowWaiters();
  for (const user of [1, 3, 5])
    expect(await gateway.reserve(order(sku, user, { waitMs: 10_000 }))).toMatchObject({ ok: true });
  await unlock();
  expect(tally(await stuck)).toEqual({ won: 2100 });
  await world.expectBooks(sku, { held: 2103 });
});

test("callers of a locked item give up their places to callers of other items", async () => {
  const [sku, other] = await together(2, () => world.item(50));
  const gateway = await world.open({ maxWaiting: 10 });
  const unlock = await world.lockRows(sku);
  const stuck = together(10, (user) => gateway.reserve(order(sku, user)));
  await world.rowWaiters();
  await expect.poll(() => gateway.reserve(order(other, 1))).toMatchObject({ ok: true });
  await unlock();
  expect(tally(await stuck)).toEqual({ won: 9, busy: 1 });
});

test("a queue that is too long for a buyer's waitMs refuses them before it runs out, and takes payments", async () => {
  const skus = await together(50, () => world.item(10_000, { shards: 1 }));
  const hold = await world.hold(await world.item(1), 1);
  const proxy = await startProxy(world.urls.mysql);
  const service = await startServe({ ...world.urls, mysql: proxy.url }, {}, ["--no-jobs"]);
  // Twenty carts make a round, which now takes 600 ms or more.
  proxy.delay(200);
  const carts = times(400, (user) => service.reserve(order("", user, { ...cart(...skus), waitMs: 6000 })));
  const refusal = await Promise.race(
    carts.map((reply) => reply.then((each) => (each.ok ? new Promise(() => {}) : each))),
  );
  expect(refusal).toMatchObject({
    status: 503,
    headers: { "retry-after": String(Math.ceil(refusal.body.retryAfterMs / 1000)) },
  });
  expect(refusal.body.detail).toContain("More buyers are waiting");
  expect(await service.request("POST", `/v1/reservations/${hold}/confirm`)).toMatchObject({ ok: true });
  proxy.delay(0);
  await world.expectBooks(skus[0], { held: tally(await Promise.all(carts)).won });
  await expect.poll(() => service.reserve(order(skus[0], 1))).toMatchObject({ ok: true });
});

test("large bodies that never end are refused beyond a limit, and free their room when their clients go", async () => {
  const sku = await world.item(5);
  const service = await startServe(world.urls, {}, ["--no-jobs"]);
  const head =
    "POST /v1/items HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 1000001\r\n\r\n";
  const sockets = times(20, () => connect(Number(new URL(service.address).port), "127.0.0.1").on("error", () => {}));
  const hangUp = () => sockets.map((socket) => socket.destroy());
  onTestFinished(hangUp);
  for (const socket of sockets) socket.write(head + " ".repeat(1_000_000));
  expect(String(await Promise.any(sockets.map((socket) => once(socket, "data"))))).toMatch(/^HTTP\/1.1 503/);
  expect(await service.reserve(order(sku, 1))).toMatchObject({ ok: true });
  hangUp();
  const large = `${" ".repeat(1_000_000)}{ "sku": "padded", "stock": 1 }`;
  await expect.poll(() => service.request("POST", "/v1/items", large)).toMatchObject({ status: 201 });
});

test("a Redis that comes up late with no such database is not used, and the log says why", async () => {
  const proxy = await startProxy(world.urls.redis);
  proxy.become("refusing");
  const errors = [];
  const logger = { info() {}, warn() {}, error: (_, line) => errors.push(line) };
  const gateway = await world.open({ redis: new URL("/99999", proxy.url).href, jobs: true, logger });
  proxy.become("open");
  await expect.poll(() => proxy.count(/99999/)).toBeGreaterThan(12);
  expect(errors).toEqual([expect.stringContaining("has no such database")]);
  expect(await gateway.reserve(order(await world.item(1), 1))).toMatchObject({ ok: true });
  expect(proxy.count(/\neval/)).toBe(0);
});
