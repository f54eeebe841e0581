import { toRefund } from "../../../src/features/sales/commands/refund.js";
import { toTransfer } from "../../../src/features/sales/commands/transfer.js";
import { identitiesOf } from "../calls.js";

/** Orders again and again. Some orders are sent twice, at once or much later, and not by the same gateway. */
export async function buyer(shop) {
  const { dice } = shop;
  while (shop.isOpen) {
    const mood = dice.chance(0.9) ? "works" : dice.pick(["throws", "throws", "hangs"]);
    const order = shop.order(dice.chance(0.3) ? { writer: mood } : {});
    order.lines = shop.withChoice(order.lines);
    if (dice.chance(0.2)) void later(shop, dice.pick([1, 2000]), () => shop.call(order));
    const { reservation } = await shop.insist(order);
    if (reservation?.status === "held") settle(shop, reservation.id, order.holdMs);
    await shop.pause(5, 300);
  }
}

/**
 * A few users who keep reaching their limit and being freed from it, so that a call which runs twice gets two answers.
 * They come in bursts, which gives their item an owner.
 */
export async function regulars(shop) {
  const { dice } = shop;
  const sku = "contested";
  shop.addItem({ sku, stock: 100_000, shards: 1, perUserLimit: 1 });
  const order = () =>
    shop.order({ userId: `regular-${dice.whole(1, 6)}`, lines: [{ sku, quantity: 1 }], confirm: false, holdMs: 100 });
  while (shop.isOpen) {
    for (let count = 0; count < 6; count++) void shop.call(order());
    await shop.pause(20, 300);
  }
}

function replaceCart(shop, id, op) {
  const { key, lines, mayBe, override } = shop.order();
  return shop.insist({
    op,
    id,
    key,
    lines: shop.withChoice(lines),
    override,
    mayBe,
    waitMs: shop.dice.pick([0, 500, 3000]),
  });
}

/** What can be asked of a reservation. */
const CHANGES = {
  confirm(shop, id) {
    const card = shop.cardOf(shop.world.mysql.reservations.get(id)?.first.userId ?? "");
    return shop.change(id, { kind: "confirm", paymentId: `pay-${id}`, identities: identitiesOf(card) }, [], card);
  },
  release: (shop, id) => shop.change(id, { kind: "release" }),
  settle: (shop, id) => shop.change(id, { kind: "settle", paymentId: null }),
  amend: (shop, id) => replaceCart(shop, id, "amend"),
  exchange: (shop, id) => replaceCart(shop, id, "exchange"),
  async transfer(shop, id) {
    const { dice, world } = shop;
    const [toUserId, bought] = [shop.user(), world.mysql.reservations.get(id)?.last.lines ?? []];
    const lines = dice.chance(0.5) ? bought.slice(0, 1).map(({ sku }) => ({ sku, quantity: 1 })) : undefined;
    const card = shop.cardOf(toUserId);
    const change = toTransfer({ ...shop.newKey(), toUserId, lines, override: shop.override() }, identitiesOf(card));
    // The user may happen to be the giver.
    const { receivedId } = await shop.change(id, change, ["over_refund", "invalid_request"], card);
    if (receivedId && shop.isOpen) await CHANGES[dice.pick(["refund", "exchange", "transfer"])](shop, receivedId);
  },
  extend(shop, id) {
    const [holdMs, revive] = [shop.dice.whole(20, 1500), shop.dice.chance(0.7)];
    return shop.change(id, { kind: "extend", holdMs, revive }, ["unknown_unit"]);
  },
  refund(shop, id) {
    const { dice } = shop;
    const lines = dice.chance(0.5) ? [{ sku: dice.pick(shop.skus), quantity: 1 }] : undefined;
    return shop.change(id, toRefund({ ...shop.newKey(), lines, restock: dice.chance(0.7) }), ["over_refund"]);
  },
};

/** The changes of each story race each other. Those after `then` wait for the one before. */
const STORIES = [
  [],
  [],
  ["confirm"],
  ["release"],
  ["release"],
  ["confirm", "release"],
  ["confirm", "confirm"],
  ["amend"],
  ["amend", "amend", "confirm"],
  ["amend", "release"],
  ["extend"],
  ["extend", "extend", "confirm"],
  ["confirm then refund", "refund"],
  ["release then confirm then settle"],
];

const BOX_OFFICE_STORIES = [
  ...STORIES,
  ["confirm then exchange"],
  ["confirm then transfer"],
  ["confirm then transfer then exchange", "confirm then refund"],
  ["confirm then exchange", "confirm then transfer", "confirm then transfer"],
];

/** A hold meets one of the stories: at once, just as it lapses, or long after. */
export function settle(shop, id, holdMs) {
  const { dice, world } = shop;
  for (const steps of dice.pick(shop.hasBoxOffice ? BOX_OFFICE_STORIES : STORIES)) {
    const act = async () => {
      for (const name of steps.split(" then ")) if (shop.isOpen) await CHANGES[name](shop, id);
    };
    world.scheduler.after(dice.pick([0, 0, holdMs]), () => later(shop, 600, act));
  }
}

async function later(shop, withinMs, act) {
  await shop.pause(0.1, withinMs);
  if (shop.isOpen) await act();
}

/** Changes the number of shards under the buyers' feet. */
export async function operator(shop) {
  const { dice } = shop;
  while (shop.isOpen) {
    const command = { kind: "update", sku: dice.pick(shop.skus), changes: { shards: dice.pick([1, 2, 3, 8]) } };
    await later(shop, 3000, () => shop.submit(command));
    await shop.pause(50, 1000);
  }
}

/** Stands in for the queue of jobs, which holds one for each item. */
export function rebalancer(shop) {
  const queued = new Set();
  shop.world.onShardRanDry = async ({ sku }) => {
    if (queued.has(sku)) return;
    queued.add(sku);
    await later(shop, 500, () => shop.submit({ kind: "rebalance", sku }));
    queued.delete(sku);
  };
}
