// Faults that other shops, ticket systems and lock libraries have had in the field.
import { describe, expect, test } from "vitest";
import { startServe } from "../../support/processes.js";
import { startProxy } from "../../support/proxy.js";
import { cart, order, outcomeOf, tally, together, useWorld } from "../../support/world.js";

const world = useWorld();

/** Without Redis no gate keeps two gateways apart, so they meet on the row lock itself. */
const twoGateways = (options?) => together(2, () => world.open(options));
const WITH_AND_WITHOUT_REDIS = [
  ["with Redis", {}],
  ["without Redis", { redis: null }],
];

describe("two buyers want 2 each of a stock of 3", () => {
  test("one wins, and 1 is left", async () => {
    const sku = await world.item(3);
    const [a, b] = await twoGateways({ redis: null });
    const results = await world.race(
      sku,
      () => a.reserve(order(sku, 1, { quantity: 2 })),
      () => b.reserve(order(sku, 2, { quantity: 2 })),
    );
    expect(tally(results)).toEqual({ won: 1, sold_out: 1 });
    await world.expectBooks(sku, { available: 1, held: 2 });
  });

  /** A reads, then B is let in before A writes. The proxies may blank out FOR UPDATE on its way to MySQL. */
  async function interleave({ rowLock }) {
    const sku = await world.item(3);
    const [a, b] = await together(2, () => world.openBehindProxy("mysql", { redis: null }));
    const withoutLocks = (text) => text.replaceAll(/for update( of \w+)?/g, (lock) => " ".repeat(lock.length));
    if (!rowLock) for (const { proxy } of [a, b]) proxy.rewrite(withoutLocks);

    const aHasRead = a.proxy.hold(/insert into `sg_reservations`/);
    const first = a.gateway.reserve(order(sku, 1, { quantity: 2 }));
    const letAWrite = await aHasRead;
    const second = b.gateway.reserve(order(sku, 2, { quantity: 2 }));
    await (rowLock ? world.rowWaiters() : second);
    letAWrite();
    return { outcomes: tally([await first, await second]), audit: await world.gateway.items.audit(sku) };
  }

  test("the row lock stops the second from reading a stale figure", async () => {
    expect(await interleave({ rowLock: true })).toMatchObject({
      outcomes: { won: 1, sold_out: 1 },
      audit: { ok: true },
    });
  });

  test("control: with the row lock left out, 4 of the 3 are sold, and the audit says so", async () => {
    const { outcomes, audit } = await interleave({ rowLock: false });
    expect(outcomes).toEqual({ won: 2 });
    expect(audit.problems).toContainEqual({ check: "held", message: expect.stringContaining("reservations have 4") });
  });
});

describe.each(WITH_AND_WITHOUT_REDIS)("%s", (_, options) => {
  test("a request for too many never hides stock from one that fits", async () => {
    const [a, b] = await twoGateways(options);
    for (const [first, second] of [
      [a, a],
      [a, b],
      [b, a],
    ]) {
      const sku = await world.item(2, { shards: 2 });
      await world.redis.set(await world.counterKey(sku), 3);
      const results = await Promise.all([
        first.reserve(order(sku, 1, { quantity: 3 })),
        second.reserve(order(sku, 2, { quantity: 2 })),
      ]);
      expect(results.map(outcomeOf)).toEqual(["sold_out", "won"]);
    }
  });

  test("a buyer gets 4 from four shards that hold 1 each", async () => {
    const sku = await world.item(4, { shards: 4 });
    const gateway = await world.open(options);
    expect(await gateway.reserve(order(sku, 1, { quantity: 4 }))).toMatchObject({ ok: true });
    await world.expectBooks(sku, { shardStock: [0, 0, 0, 0], held: 4 });
  });

  test("the whole stock sells when every user id is a multiple of the shard count", async () => {
    const sku = await world.item(160, { shards: 16 });
    const gateways = await twoGateways(options);
    const results = await together(200, (index) => gateways[index % 2].reserve(order(sku, index * 16)));
    expect(tally(results)).toEqual({ won: 160, sold_out: 40 });
    await world.expectBooks(sku, { available: 0, held: 160 });
  });

  test("ten clicks with ten keys win once, and leave nine units for nine others", async () => {
    const sku = await world.item(10, { perUserLimit: 1 });
    const gateways = await twoGateways(options);
    const clicks = await together(10, (index) => gateways[index % 2].reserve(order(sku, "eager")));
    expect(tally(clicks)).toEqual({ won: 1, limit_reached: 9 });
    expect(tally(await together(9, (user) => gateways[0].reserve(order(sku, user))))).toEqual({ won: 9 });
    await world.expectBooks(sku, { available: 0, held: 10 });
  });

  test("the winner of the last unit gets the same reservation on a retry", async () => {
    const sku = await world.item(1);
    const [a, b] = await twoGateways(options);
    const request = order(sku, 1);
    const { reservation } = await a.reserve(request);
    expect(await a.reserve(request)).toEqual({ ok: true, reservation, replayed: true });
    await world.deleteRedisKeys();
    expect(await b.reserve(request)).toEqual({ ok: true, reservation, replayed: true });
    expect(await b.reserve(order(sku, 2))).toMatchObject({ code: "sold_out" });
  });

  test("carts [X, Y] and [Y, X] both finish", async () => {
    const [x, y] = [await world.item(200, { shards: 4 }), await world.item(200, { shards: 4 })];
    const [a, b] = await twoGateways(options);
    const buyAll = async (gateway, skus, user) => {
      const results = [];
      for (let turn = 0; turn < 20; turn++) results.push(await gateway.reserve(order(x, user + turn, cart(...skus))));
      return results;
    };
    const results = await together(10, (user) => (user % 2 ? buyAll(a, [x, y], user) : buyAll(b, [y, x], user)));
    expect(tally(results.flat())).toEqual({ won: 200 });
    for (const sku of [x, y]) await world.expectBooks(sku, { available: 0, held: 200 });
  });

  test("a cart whose second item is sold out holds nothing", async () => {
    const [first, second] = [await world.item(1), await world.item(0)];
    const gateway = await world.open(options);
    for (const counter of [0, 1]) {
      for (const sku of [first, second]) await world.redis.set(await world.counterKey(sku), counter);
      expect(await gateway.reserve(order(first, 1, cart(first, second)))).toMatchObject({
        code: "sold_out",
        sku: second,
      });
      await world.expectBooks(first, { available: 1, held: 0 });
    }
    expect(await gateway.reserve(order(first, 2))).toMatchObject({ ok: true });
  });

  test("held equals the live holds when repeated cancels race new reservations", async () => {
    const sku = await world.item(100, { shards: 4 });
    const ids = await together(60, (user) => world.hold(sku, user));
    const gateways = await twoGateways(options);
    const [releases, purchases] = await Promise.all([
      together(240, (index) => gateways[index % 2].release(ids[Math.floor(index / 4)])),
      together(120, (index) => gateways[index % 2].reserve(order(sku, 1000 + index))),
    ]);
    expect(tally(releases)).toEqual({ won: 240 });
    expect(releases.filter((result) => !result.replayed)).toHaveLength(60);
    const { won } = tally(purchases);
    expect(won).toBeGreaterThanOrEqual(40);
    await world.expectBooks(sku, { held: won, available: 100 - won });
  });
});

test("lines for one item are summed, for stock and for limits", async () => {
  const linesOf = (sku) => ({
    lines: [
      { sku, quantity: 40 },
      { sku, quantity: 20 },
    ],
  });
  const [scarce, limited] = [await world.item(50), await world.item(100, { perUserLimit: 50 })];
  expect(await world.gateway.reserve(order(scarce, 1, linesOf(scarce)))).toMatchObject({
    code: "sold_out",
    available: 50,
  });
  expect(await world.gateway.reserve(order(limited, 1, linesOf(limited)))).toMatchObject({
    code: "limit_reached",
    used: 0,
  });
});

test("with a limit of 1, one of a user's 64 requests through two processes wins", async () => {
  const sku = await world.item(1000, { perUserLimit: 1 });
  const services = await together(2, () => startServe(world.urls, {}, ["--no-jobs"]));
  const unlock = await world.lockRows(sku);
  const replies = together(64, (index) => services[index % 2].reserve(order(sku, 7)));
  // One process has the gate and waits for the row; the other waits for the gate.
  await expect.poll(() => world.lineLength(sku)).toBeGreaterThan(0);
  await unlock();
  expect(tally(await replies)).toEqual({ won: 1, limit_reached: 63 });
  await world.expectBooks(sku, { held: 1 });
});

describe("a payment races the expiry sweep", () => {
  const LOCK = /for update/;

  test("the sweep has picked the hold, but the payment locks it first: it never goes back", async () => {
    const sku = await world.item(1);
    const id = await world.hold(sku, 1);
    const { gateway: sweeper, proxy } = await world.openBehindProxy("mysql", { jobs: true, redis: null });
    const sweepIsAboutToLock = proxy.hold(LOCK);
    await world.lapse(id);
    const letSweepLock = await sweepIsAboutToLock;
    expect(await world.gateway.confirm(id)).toMatchObject({ ok: true, replayed: false });
    const sweepHasDecided = proxy.hold(/commit;/);
    letSweepLock();
    (await sweepHasDecided)();
    await sweeper.close();
    expect(await world.eventTypes(id)).toEqual(["held", "confirmed"]);
    await world.expectBooks(sku, { sold: 1, available: 0 });
  });

  test("the payment has read the hold, but the sweep locks it first: the stock is taken again", async () => {
    const sku = await world.item(1);
    const id = await world.hold(sku, 1);
    const { gateway, proxy } = await world.openBehindProxy("mysql");
    const paymentIsAboutToLock = proxy.hold(LOCK);
    const payment = gateway.confirm(id);
    const letPaymentLock = await paymentIsAboutToLock;
    await world.expire(id);
    letPaymentLock();
    expect(await payment).toMatchObject({ ok: true, reservation: { status: "confirmed" } });
    expect(await world.eventTypes(id)).toEqual(["held", "expired", "confirmed"]);
    await world.expectBooks(sku, { sold: 1, available: 0 });
  });
});

describe("A's hold expires, B buys, and A pays", () => {
  async function payLate(stock) {
    const sku = await world.item(stock, { shards: 2 });
    const id = await world.hold(sku, 1);
    await world.expire(id);
    const rival = await world.hold(sku, 3);
    const payments = [await world.gateway.confirm(id), await world.gateway.confirm(id)];
    expect(await world.statusOf(rival)).toBe("held");
    return { sku, outcomes: payments.map(outcomeOf), events: await world.eventTypes(id) };
  }

  test("B keeps the last unit, and A is refund_due with one event", async () => {
    const { sku, ...seen } = await payLate(1);
    expect(seen).toEqual({ outcomes: ["refund_due", "refund_due"], events: ["held", "expired", "refund_due"] });
    await world.expectBooks(sku, { held: 1, sold: 0 });
  });

  test("with stock left, even on another shard, A is confirmed", async () => {
    const { sku, ...seen } = await payLate(2);
    expect(seen).toEqual({ outcomes: ["won", "won"], events: ["held", "expired", "confirmed"] });
    await world.expectBooks(sku, { held: 1, sold: 1 });
  });
});

test("when webhook and redirect both confirm, there is one transition and one event", async () => {
  const sku = await world.item(5);
  const id = await world.hold(sku, 1);
  const gateways = await twoGateways();
  const results = await world.race(sku, ...gateways.map((gateway) => () => gateway.confirm(id, { paymentId: "pay" })));
  expect(results.map((result) => result.replayed).sort()).toEqual([false, true]);
  expect(await world.eventTypes(id)).toEqual(["held", "confirmed"]);
  await world.expectBooks(sku, { sold: 1, held: 0 });
});

test("cancelling a sold unit does not put it back", async () => {
  const sku = await world.item(100);
  const id = await world.hold(sku, 1, { confirm: true });
  expect(await world.gateway.release(id)).toMatchObject({ code: "invalid_state" });
  await world.expectBooks(sku, { available: 99, sold: 1 });
});

test.each([
  ["before", false],
  ["after", true],
])("a process dies just %s a confirm's COMMIT, and the callback comes again", async (_, committed) => {
  const sku = await world.item(5);
  const id = await world.hold(sku, 1);
  const proxy = await startProxy(world.urls.mysql);
  const service = await startServe({ ...world.urls, mysql: proxy.url }, {}, ["--no-jobs"]);
  const atCommit = proxy.strand(/commit;/);
  const lost = service.request("POST", `/v1/reservations/${id}/confirm`, { paymentId: "pay" }).catch(() => "no reply");
  const deliverCommit = await atCommit;
  service.child.kill("SIGKILL");
  expect(await lost).toBe("no reply");
  if (committed) deliverCommit();
  else proxy.become("refusing");

  const again = await world.gateway.confirm(id, { paymentId: "pay" });
  expect(again).toMatchObject({ ok: true, replayed: committed, reservation: { status: "confirmed" } });
  expect(await world.eventTypes(id)).toEqual(["held", "confirmed"]);
  await world.expectBooks(sku, { sold: 1, held: 0 });
});

test("when A's gate lapses and B takes it, A neither commits nor frees B's gate", async () => {
  const sku = await world.item(5);
  const gate = await world.gateKey(sku);
  const { gateway, proxy } = await world.openBehindProxy("mysql");
  const aboutToWrite = proxy.hold(/insert into `sg_reservations`/);
  const purchase = gateway.reserve(order(sku, 1));
  const letWrite = await aboutToWrite;

  await world.redis.set(gate, "B", "PX", 60_000);
  const ending = proxy.hold(/commit;|rollback;/);
  letWrite();
  (await ending)();
  expect(proxy.count(/commit;/)).toBe(0);
  await expect.poll(() => world.lineLength(sku)).toBe(1);
  expect(await world.redis.get(gate)).toBe("B");
  await world.expectBooks(sku, { available: 5 });

  await world.redis.del(gate);
  expect(await purchase).toMatchObject({ ok: true, replayed: false });
  await world.expectBooks(sku, { available: 4, held: 1 });
});
