import { toNewItem } from "../../../src/features/items/new-item.js";
import { moveSome } from "./moves.js";

const BALCONY_SEATS = 24;

/** A flash sale and house seats. Both close in mid-sale, after which the jobs hand their units back. */
export function openAllocations(shop) {
  const { dice, world } = shop;
  shop.addItem({ sku: "tv", stock: dice.whole(20, 200), shards: dice.pick([1, 4]) });
  shop.addItem({ sku: "balcony", units: shop.seats(3, BALCONY_SEATS / 3) });
  for (const [source, own] of [
    ["tv", { sku: "flash", stock: 0, shards: 2, perUserLimit: dice.pick([null, 2]) }],
    ["balcony", { sku: "house", units: [] }],
  ]) {
    const item = toNewItem({ ...own, closesAt: shop.timeIn(2000, 8000) });
    world.mysql.addItem({ ...item, source: { itemId: shop.items.get(source).id, sku: source } });
    shop.familySkus.push(source, own.sku);
  }
  shop.skus.push(...shop.familySkus);
  void runFlashSale(shop);
  void keepHouseSeats(shop);
}

async function runFlashSale(shop) {
  const { dice } = shop;
  const also = [shop.items.get("flash").id];
  for (; shop.isOpen; await shop.pause(100, 2000)) {
    await moveSome(shop, "tv", "flash");
    if (!shop.isOpen || dice.chance(0.7)) continue;
    const count = { figure: dice.pick(["stock", "unsold"]), count: dice.whole(0, 100) };
    await shop.submit({ kind: "setStock", sku: "tv", also, ...count, actor: null, ...shop.newKey() });
  }
}

/** Archives them once they have closed, and keeps trying to add a seat that the family has. */
async function keepHouseSeats(shop) {
  const { dice } = shop;
  const { id: itemId, closesAt, source } = shop.items.get("house");
  const archive = { kind: "endItem", how: "archived", sku: "house", also: [source.itemId], itemId, queues: [] };
  for (; shop.isOpen; await shop.pause(100, 1500)) {
    if (shop.timeIn(0, 0) < closesAt) await moveSome(shop, "balcony", "house");
    else await shop.submit(archive);
    const add = [{ id: `s${dice.whole(0, BALCONY_SEATS - 1)}` }];
    const adjust = { kind: "adjustUnits", sku: "balcony", also: [itemId], add, remove: [], ...shop.newKey() };
    if (shop.isOpen) await shop.submit(adjust, ["invalid_request"]);
  }
}
