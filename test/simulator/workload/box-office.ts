import { openAllocations } from "./allocations.js";
import { CHORES } from "./chores.js";
import { moveSome } from "./moves.js";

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
  if (dice.chance(0.6)) openAllocations(shop);
  if (dice.chance(0.6)) void sellSeason(shop);
  if (dice.chance(0.6)) void changePools(shop);
}

/** One of its nights is cancelled in mid-sale, which refunds only that share. */
async function sellSeason(shop) {
  const nights = ["fri", "sat", "sun"];
  for (const sku of nights) shop.addItem({ sku, units: shop.seats(6, 10) });
  shop.addItem({ sku: "season", unlimited: true, shards: 1, pools: nights });
  shop.skus.push("season", "season", "season", "sat");
  await shop.pause(2000, 5000);
  if (shop.isOpen) await CHORES.cancel(shop, shop.items.get(shop.dice.pick(nights)));
}

/** What a kit is made of keeps changing, and each sale keeps what it took. */
async function changePools(shop) {
  const { dice } = shop;
  shop.addItem({ sku: "depot", stock: dice.whole(20, 300), shards: 2 });
  shop.addItem({ sku: "annex", stock: dice.whole(20, 300), shards: 1, pools: ["run"] });
  shop.addItem({ sku: "kit", unlimited: true, shards: 2, pools: ["depot"] });
  shop.skus.push("kit", "kit");
  const also = ["depot", "annex", "run"].map((sku) => shop.items.get(sku).id);
  for (await shop.pause(200, 2000); shop.isOpen; await shop.pause(200, 2000)) {
    const pools = ["depot", "annex"].flatMap((sku) => (dice.chance(0.6) ? { sku, quantity: dice.whole(1, 2) } : []));
    await shop.submit({ kind: "update", sku: "kit", also, changes: { pools } });
  }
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
    await moveSome(shop, sku, to, units);
  }
}
