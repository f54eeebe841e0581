import { expect, test } from "vitest";
import { createClient } from "../../../src/client/index.js";
import { booksFrom, readFeed } from "../../support/books-from-events.js";
import { serveGateway } from "../../support/service.js";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();
const set = (sku, idempotencyKey, input) => world.gateway.items.setStock(sku, { idempotencyKey, ...input });

test("a count goes as low as holds and sales allow, and the feed can follow it", async () => {
  const sku = await world.item(10, { shards: 4 });
  await world.hold(sku, 1, { quantity: 3, confirm: true });
  await world.hold(sku, 2, { quantity: 2 });
  const notes = { actor: "depot", reason: "count" };
  expect(await set(sku, "a", { unsold: 9, ...notes })).toMatchObject({ short: 0, item: { stock: 12, available: 7 } });
  expect(await set(sku, "b", { stock: 6 })).toMatchObject({ short: 0, item: { stock: 6, available: 1 } });
  expect(await set(sku, "c", { stock: 1 })).toMatchObject({ short: 4, item: { stock: 5, available: 0 } });
  expect(await set(sku, "d", { unsold: 0 })).toMatchObject({ short: 2, item: { stock: 5 }, replayed: false });
  const { events } = await readFeed(world.gateway);
  const changes = events.filter((event) => event.sku === sku && event.type === "item.adjusted");
  expect(changes.map(({ data }) => [data.delta, data.short])).toEqual([
    [2, 0],
    [-6, 0],
    [-1, 4],
    [0, 2],
  ]);
  expect(changes[0].data).toEqual({ delta: 2, set: { unsold: 9 }, short: 0, ...notes });
  await world.expectBooks(sku, booksFrom(events)[sku]);
});

test("a late retry changes nothing and has its first answer's shortfall", async () => {
  const sku = await world.item(5);
  await set(sku, "same", { unsold: 5 });
  await world.hold(sku, 1, { quantity: 3, confirm: true });
  expect(await set(sku, "same", { unsold: 5 })).toMatchObject({ replayed: true, item: { available: 2 } });
  await set(sku, "low", { stock: 1 });
  await set(sku, "high", { stock: 9 });
  expect(await set(sku, "low", { stock: 1 })).toMatchObject({ replayed: true, short: 2, item: { stock: 9 } });
  expect(await set(sku, "low", { unsold: 1 })).toMatchObject({ code: "key_reused" });
  expect(await world.gateway.items.adjust(sku, { idempotencyKey: "high", delta: 6 })).toMatchObject({
    code: "key_reused",
  });
});

test("it is exact while another gateway sells", async () => {
  const [sku, other] = [await world.item(1000), await world.open()];
  const buy = (user) => other.reserve(order(sku, user, { confirm: true }));
  await together(20, buy);
  const [[counted]] = await Promise.all([
    world.race(
      sku,
      () => set(sku, "k", { unsold: 30 }),
      () => buy(20),
    ),
    together(100, (user) => buy(100 + user)),
  ]);
  expect(counted.item.available).toBe(30);
  await together(40, (user) => buy(300 + user));
  await world.expectBooks(sku, { available: 0, sold: counted.item.sold + 30 });
});

test("bad counts and items with units are refused", async () => {
  const sku = await world.item(1);
  await world.hold(sku, 1, { confirm: true });
  for (const [input, field] of [
    [{}, "stock"],
    [{ stock: 0, unsold: 0 }, "stock"],
    [{ unsold: -1 }, "unsold"],
    [{ unsold: 10 ** 12 }, "unsold"],
    [{ stock: 1, actor: "" }, "actor"],
  ]) {
    await expect(set(sku, "k", input)).rejects.toMatchObject({ code: "invalid_request", field });
  }
  await expect(set(await world.item(undefined, { units: [{ id: "a" }] }), "k", { stock: 1 })).rejects.toThrow(
    /named units/,
  );
  expect(await set("nothing", "k", { stock: 1 })).toMatchObject({ code: "unknown_item" });
});

test("over HTTP and through the client", async () => {
  const sku = await world.item(5);
  await world.hold(sku, 1, { quantity: 2 });
  const { address, request } = await serveGateway(world.gateway);
  const put = () => request("PUT", `/v1/items/${sku}/stock`, { stock: 0 }, { "idempotency-key": "k" });
  expect(await put()).toMatchObject({ status: 200, body: { short: 2, item: { stock: 2 } } });
  expect((await put()).headers["idempotent-replayed"]).toBe("true");
  const result = await createClient({ url: address }).items.setStock(sku, { idempotencyKey: "c", unsold: 8 });
  expect(result).toMatchObject({ ok: true, short: 0, item: { available: 6 } });
});
