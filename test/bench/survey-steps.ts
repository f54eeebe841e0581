// What the survey calls, in an order in which each step finds what the earlier ones have left.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const LATER = "2999-01-01T00:00:00Z";
const key = () => ({ idempotencyKey: randomUUID() });
const seatsOf = (count, first = 0) =>
  Array.from({ length: count }, (_, at) => ({
    id: `S${first + at}`,
    row: `${Math.floor((first + at) / 50)}`,
    place: (first + at) % 50,
  }));

/** The nth call of each step has names of its own, all of which begin with `shop`. */
function stepsIn(shop, { cartLength, seats, moved, page }) {
  const [made, entries] = [[], []];
  const [hot, drop, room] = ["hot", "drop", "room"].map((name) => `${shop}-${name}`);
  const [user, item, hall, house] = ["user", "item", "hall", "house"].map((name) => (n) => `${shop}-${name}-${n}`);
  const goods = Array.from({ length: cartLength }, (_, at) => (at === 0 ? hot : `${hot}-${at}`));
  const cart = (quantity) => ({ lines: goods.map((sku) => ({ sku, quantity })) });
  const reserve = (n) => [{ userId: user(n), ...key(), ...cart(1) }];
  const keep = (list, pick) => (n, result) => {
    list[n] = pick(result);
  };
  const keepId = keep(made, (result) => (result.reservation ?? result).id);
  return {
    async prepare({ items, queues }) {
      await Promise.all([...goods, drop].map((sku) => items.create({ sku, stock: 1e9 })));
      await queues.create({ name: room, skus: [drop], grants: "turn", maxActive: 10_000 });
    },
    async awaitTurns({ queues }) {
      while ((await queues.get(room)).counts.waiting > 0) await sleep(10);
    },
    steps: [
      ["items.create", (n) => [{ sku: item(n), stock: 1000 }]],
      ["items.create", (n) => [{ sku: hall(n), units: seatsOf(seats) }], null, "with seats"],
      ["items.get", (n) => [item(n)]],
      ["items.getMany", () => [goods]],
      ["items.list", () => [{ limit: page }]],
      ["items.update", (n) => [item(n), { perUserLimit: 5 }]],
      ["items.adjust", (n) => [item(n), { ...key(), delta: 5 }]],
      ["items.adjust", (n) => [hall(n), { ...key(), add: seatsOf(moved, seats) }], null, "with seats"],
      ["items.setStock", (n) => [item(n), { ...key(), stock: 900 }]],
      ["items.allocate", (n) => [hall(n), { sku: house(n), quantity: moved }]],
      ["items.move", (n) => [{ ...key(), from: house(n), to: hall(n), quantity: moved }]],
      ["items.units", (n) => [hall(n)]],
      ["items.availability", (n) => [hall(n)]],
      ["items.rebalance", (n) => [item(n)]],
      ["reserve", reserve, keepId],
      ["release", (n) => [made[n]]],
      ["reserve", reserve, keepId, "again"],
      ["extend", (n) => [made[n], { holdMs: 900_000 }]],
      ["amend", (n) => [made[n], { ...key(), ...cart(2) }]],
      ["confirm", (n) => [made[n], { paymentId: `pay-${user(n)}` }]],
      ["exchange", (n) => [made[n], { ...key(), ...cart(3) }]],
      ["transfer", (n) => [made[n], { ...key(), toUserId: `${user(n)}-friend`, ...cart(1) }]],
      ["refund", (n) => [made[n], { ...key(), ...cart(1) }]],
      ["reservations.get", (n) => [made[n]]],
      ["reservations.list", () => [{ sku: hot, limit: page }]],
      ["reservations.history", (n) => [made[n]]],
      ["reservations.find", (n) => [`pay-${user(n)}`]],
      ["events.list", () => [{ limit: page }]],
      ["sales.summary", () => [{ from: new Date(Date.now() - 3_600_000).toISOString(), to: LATER, skus: [hot] }]],
      ["items.audit", (n) => [hall(n)]],
      ["queues.create", (n) => [{ name: item(n), skus: [item(n)], grants: "hold" }]],
      ["queues.update", (n) => [item(n), { grantMs: 60_000 }]],
      ["queues.join", (n) => [room, { userId: user(n) }], keep(entries, (result) => result.entry ?? result)],
      ["queues.get", () => [room]],
      ["queues.list", () => [{ limit: page }]],
      ["queues.entries", () => [room, { limit: page }]],
      ["queues.entry", (n) => [room, user(n)]],
      ["queues.entryByToken", (n) => [entries[n].token]],
      ["queues.audit", () => [room]],
      ["reserve", (n) => [{ userId: user(n), ...key(), lines: [{ sku: drop, quantity: 1 }] }], null, "in a turn"],
      ["queues.leave", (n) => [room, user(n)]],
      ["items.cancel", (n) => [hall(n)]],
      ["items.reopen", (n) => [hall(n)]],
      ["items.archive", (n) => [house(n)]],
      ["reservations.toPayBack", () => [{ limit: page }]],
      ["consumers.list", () => []],
      ["users.erase", (n) => [`${user(n)}-friend`]],
      ["prune", () => [{ before: "2000-01-01T00:00:00Z" }]],
    ],
  };
}

export const SIZES = {
  small: {
    calls: 64,
    callers: 32,
    stepsIn: (shop) => stepsIn(shop, { cartLength: 1, seats: 100, moved: 2, page: 10 }),
  },
  large: {
    calls: 1,
    callers: 1,
    stepsIn: (shop) => stepsIn(shop, { cartLength: 100, seats: 20_000, moved: 2000, page: 1000 }),
  },
};
