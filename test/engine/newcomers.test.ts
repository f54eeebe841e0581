import { describe, expect, test } from "vitest";
import { keyDigest } from "../support/digests.js";
import { cart, order, tally, together, useWorld } from "../support/world.js";

const world = useWorld();
const KEY_READ = /stored_row\.\*/;

/** Leaves a transaction open that has given ada's reservation another key. */
const moveKey = (id, key) =>
  world.holdOpen(`insert into sg_keys values (${keyDigest("'ada'", `'${key}'`)}, 0, uuid_to_bin(?), null)`, [id]);

/** A gateway that has seen only first-time buyers, and so takes the next for one too. */
async function afterNewcomers() {
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const sku = await world.item(10_000, { perUserLimit: 1 });
  await together(300, (user) => gateway.reserve(order(sku, `early-${user}`)));
  proxy.forget();
  expect(await gateway.reserve(order(sku, "last"))).toMatchObject({ ok: true });
  expect(proxy.count(/commit;/)).toBe(1);
  expect(proxy.count(KEY_READ)).toBe(0);
  /** Sends the order in one round with 20 first-time buyers, who must all win. */
  async function amongNewcomers(request) {
    const others = together(20, (user) => gateway.reserve(order(sku, `late-${user}`)));
    const result = await gateway.reserve(request);
    expect(tally(await others)).toEqual({ won: 20 });
    await world.expectBooks(sku, { held: 321 });
    return result;
  }
  return { gateway, proxy, amongNewcomers };
}

const seatedItem = () =>
  world.item(null, { units: [1, 2, 3, 4, 5, 6].map((place) => ({ id: `A${place}`, row: "A", place })) });

describe("a round that took its buyers for newcomers", () => {
  test.each([null, 1])("replays a key that won in another process, with a limit of %s", async (perUserLimit) => {
    const request = order(await world.item(10, { perUserLimit }), "ada");
    const first = await world.gateway.reserve(request);
    const { amongNewcomers, proxy } = await afterNewcomers();
    expect(await amongNewcomers(request)).toEqual({ ...first, replayed: true });
    expect(proxy.count(/rollback;/)).toBe(1);
    await world.expectBooks(request.lines[0].sku, { held: 1 });
  });

  test("replays the winner of the last unit, whom a counter that is too high lets in", async () => {
    const sku = await world.item(1);
    const request = order(sku, "ada");
    const first = await world.gateway.reserve(request);
    const { amongNewcomers, proxy } = await afterNewcomers();
    await world.redis.set(await world.counterKey(sku), 5);
    expect(await amongNewcomers(request)).toEqual({ ...first, replayed: true });
    expect(proxy.count(/rollback;/)).toBe(1);
  });

  test("keeps the limit of a user who has bought before, and sells to one who is under it", async () => {
    const sku = await world.item(10, { perUserLimit: 2 });
    await world.hold(sku, "ada");
    expect(await (await afterNewcomers()).amongNewcomers(order(sku, "ada"))).toMatchObject({ ok: true });
    expect(await (await afterNewcomers()).amongNewcomers(order(sku, "ada"))).toMatchObject({ code: "limit_reached" });
    await world.expectBooks(sku, { held: 2 });
  });

  test("keeps a pool's limit across its tiers", async () => {
    const venue = await world.item(10, { perUserLimit: 1 });
    const [stalls, balcony] = await together(2, () => world.item(10, { pools: [venue] }));
    await world.hold(stalls, "ada");
    await world.hold(balcony, "bo");
    const { amongNewcomers } = await afterNewcomers();
    expect(await amongNewcomers(order(balcony, "ada"))).toMatchObject({ code: "limit_reached", sku: venue });
  });

  test("refuses a key that has won other items", async () => {
    const skus = await together(2, () => world.item(10));
    await world.hold(skus[0], "ada", { idempotencyKey: "k" });
    const { amongNewcomers } = await afterNewcomers();
    const request = order(skus[0], "ada", { idempotencyKey: "k", ...cart(...skus) });
    expect(await amongNewcomers(request)).toMatchObject({ code: "key_reused" });
    await world.expectBooks(skus[1], { held: 0 });
  });

  test("adds to the total of a returning user where there is no limit yet", async () => {
    const sku = await world.item(10);
    await world.hold(sku, "ada");
    const { amongNewcomers, proxy } = await afterNewcomers();
    expect(await amongNewcomers(order(sku, "ada"))).toMatchObject({ ok: true });
    expect(proxy.count(KEY_READ)).toBe(0);
    await world.gateway.items.update(sku, { perUserLimit: 2 });
    expect(await world.gateway.reserve(order(sku, "ada"))).toMatchObject({ code: "limit_reached" });
  });

  test("seats a party without reading keys, and passes over seats that another process has sold", async () => {
    const sku = await seatedItem();
    await world.hold(sku, "ada", { lines: [{ sku, units: ["A1", "A2"] }] });
    const { amongNewcomers, proxy } = await afterNewcomers();
    const { reservation } = await amongNewcomers(order(sku, "bo", { lines: [{ sku, quantity: 2 }] }));
    expect(reservation.lines[0].units).toEqual(["A3", "A4"]);
    expect([proxy.count(/straight_join sg_keys/), proxy.count(/rollback;/)]).toEqual([0, 0]);
    await world.expectBooks(sku, { held: 4 });
  });

  test("gives a party that retries its first seats, and keeps no others for it", async () => {
    const request = order(await seatedItem(), "ada");
    const first = await world.gateway.reserve(request);
    const { amongNewcomers, proxy } = await afterNewcomers();
    expect(await amongNewcomers(request)).toEqual({ ...first, replayed: true });
    expect(proxy.count(/rollback;/)).toBe(1);
    await world.expectBooks(request.lines[0].sku, { held: 1 });
  });

  test("serves the others while one buyer's key is in an open transaction", async () => {
    const sku = await world.item(10);
    const id = await world.hold(sku, "ada");
    const { amongNewcomers } = await afterNewcomers();
    await moveKey(id, "open");
    const request = order(sku, "ada", { idempotencyKey: "open", waitMs: 1000 });
    expect(await amongNewcomers(request)).toMatchObject({ code: "busy" });
    await world.expectBooks(sku, { held: 1 });
  });

  test("does not guess again for an item whose rows were found locked, whoever buys other items", async () => {
    const [sku, other] = await together(2, () => world.item(10_000));
    const id = await world.hold(sku, "ada");
    const { gateway, proxy } = await afterNewcomers();
    await moveKey(id, "kept");
    const tryKey = () => gateway.reserve(order(sku, "ada", { idempotencyKey: "kept", waitMs: 100 }));
    expect(await tryKey()).toMatchObject({ code: "busy" });
    await together(200, (user) => gateway.reserve(order(other, user)));
    proxy.forget();
    expect(await tryKey()).toMatchObject({ code: "busy" });
    expect(proxy.count(/insert into/)).toBe(0);
  });

  test("routes its buyers again when their item has changed, with no second start", async () => {
    const sku = await world.item(10);
    const { gateway, proxy } = await afterNewcomers();
    await gateway.reserve(order(sku, "ada"));
    await world.gateway.items.update(sku, { perUserLimit: 1 });
    expect(await gateway.reserve(order(sku, "bo"))).toMatchObject({ ok: true });
    expect(proxy.count(/rollback;/)).toBe(0);
  });

  test("is followed by rounds that read first, once it was wrong", async () => {
    const request = order(await world.item(10), "ada");
    await world.gateway.reserve(request);
    const { gateway, proxy } = await afterNewcomers();
    for (let retry = 0; retry < 3; retry++) expect(await gateway.reserve(request)).toMatchObject({ replayed: true });
    expect(proxy.count(/rollback;/)).toBe(1);
  });
});
