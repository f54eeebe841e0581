import { byOf } from "../../../src/ledger/events.js";

/** Items made of other items, and limits by card and by time. From then on buyers also choose, exchange and transfer. */
export function openBoxOffice(shop) {
  const { dice } = shop;
  const some = () => ({ stock: Math.round(dice.spread(10, 400)), shards: dice.pick([1, 2, 4]) });
  const windowOf = (by) => ({ by, max: dice.whole(2, 4), windowMs: dice.whole(200, 3000) });
  const items = [
    { sku: "run", unlimited: true, poolOnly: true, shards: 2, perUserLimit: dice.pick([null, 8]) },
    { sku: "east", ...some() },
    { sku: "west", ...some() },
    { sku: "night", ...some(), pools: ["run"] },
    { sku: "child", unlimited: true, shards: 2, pools: ["night"] },
    { sku: "family", ...some(), pools: [{ sku: "night", quantity: 2 }] },
    { sku: "bundle", ...some(), pools: ["family", "night", { sku: "east", quantity: 2 }] },
    { sku: "stalls", units: shop.seats(4, 8) },
    { sku: "circle", units: shop.seats(2, 8, "circle-") },
    { sku: "couple", unlimited: true, shards: 1, pools: [{ sku: "stalls", quantity: 2 }] },
    { sku: "by-card", ...some(), limits: [dice.pick([{ by: "card", max: dice.whole(2, 6) }, windowOf("card")])] },
    { sku: "by-time", ...some(), limits: [windowOf("user")] },
  ];
  for (const item of items) shop.addItem(item);
  shop.skus.push("by-card", "by-time", ...items.slice(1, -2).flatMap(({ sku }) => (dice.chance(0.6) ? sku : [])));
  shop.hasBoxOffice = true;
  void mover(shop);
}

/** Moves stock and seats to and fro under the buyers' feet. */
async function mover(shop) {
  const { dice } = shop;
  for (await shop.pause(50, 1500); shop.isOpen; await shop.pause(50, 1500)) {
    const pair = dice.pick([
      ["east", "west"],
      ["stalls", "circle"],
    ]);
    const [sku, to] = dice.chance(0.5) ? pair : pair.toReversed();
    const units = pair.includes("stalls") && dice.chance(0.3) ? [`s${dice.whole(0, 31)}`] : null;
    const key = shop.newKey();
    const move = {
      kind: "move",
      sku,
      also: [to],
      quantity: units?.length ?? dice.whole(1, 6),
      units,
      ...key,
      by: byOf(key),
    };
    await shop.submit(move, ["insufficient_stock", "unknown_unit"]);
  }
}
