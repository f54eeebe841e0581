/** Orders again and again. Some orders are sent twice, at once or much later, and not by the same gateway. */
export async function buyer(shop) {
  const { dice } = shop;
  while (shop.isOpen) {
    const mood = dice.chance(0.9) ? "works" : dice.pick(["throws", "throws", "hangs"]);
    const order = shop.order(dice.chance(0.3) ? { writer: mood } : {});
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

/** A hold is amended, paid, released, several of these or none: at once, just as it lapses, or long after. */
export function settle(shop, id, holdMs) {
  const { dice, world } = shop;
  for (const op of dice.pick([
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
  ])) {
    const { key, lines } = op === "amend" ? shop.order() : {};
    const wish = { op, id, key, lines, waitMs: dice.pick([0, 500, 3000]) };
    world.scheduler.after(dice.pick([0, 0, holdMs]), () => later(shop, 600, () => shop.insist(wish)));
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
    const wish = { op: "reshard", id: dice.pick(shop.skus), shards: dice.pick([1, 2, 3, 8]), waitMs: 3000 };
    await later(shop, 3000, () => shop.call(wish));
    await shop.pause(50, 1000);
  }
}

/** Stands in for the queue of jobs, which holds one for each item. */
export function rebalancer(shop) {
  const queued = new Set();
  shop.world.onShardRanDry = async ({ sku }) => {
    if (queued.has(sku)) return;
    queued.add(sku);
    await later(shop, 500, () => shop.call({ op: "rebalance", id: sku, waitMs: 3000 }));
    queued.delete(sku);
  };
}
