import { toUnits } from "../../../src/features/seats/new-units.js";
import { settle } from "./actors.js";

/** What the shop's staff do in mid-sale. Each is given an item that buyers want, as it was created. */
export const CHORES = {
  adjust(shop, item) {
    const { dice } = shop;
    if (item.unitCount !== null) return CHORES.changeUnits(shop, item);
    const delta = dice.pick([-1, 1, 1]) * dice.whole(1, 20);
    return shop.submit({ kind: "adjust", sku: item.sku, delta, ...shop.newKey() }, ["insufficient_stock"]);
  },

  changeUnits(shop, item) {
    const { dice } = shop;
    const { sku, unitCount } = item.unitCount === null ? shop.items.get("seats") : item;
    const key = shop.newKey();
    const add = shop.seats(1, dice.whole(1, 4), key.reason);
    if (dice.chance(0.4))
      return shop.call({ op: "importUnits", id: sku, units: toUnits(add, 0), waitMs: 3000, mayBe: ["unknown_item"] });
    const remove = dice.chance(0.5) ? [`s${dice.whole(0, unitCount - 1)}`] : [];
    return shop.submit({ kind: "adjustUnits", sku, add, remove, ...key }, ["unknown_unit"]);
  },

  /** Often fewer than have been promised, which leaves the item short. */
  count(shop, item) {
    const { dice } = shop;
    if (item.unitCount !== null) return CHORES.changeUnits(shop, item);
    const [figure, count] = [dice.pick(["stock", "unsold"]), Math.floor(dice.spread(0.5, 200))];
    return shop.submit({ kind: "setStock", sku: item.sku, figure, count, actor: null, ...shop.newKey() });
  },

  async interrupt(shop, { sku }) {
    const update = (changes) => shop.submit({ kind: "update", sku, changes });
    await update(shop.dice.pick([{ paused: true }, { opensAt: shop.timeIn(0, 200), closesAt: shop.timeIn(300, 800) }]));
    await shop.pause(100, 2000);
    await update({ paused: false, opensAt: null, closesAt: null });
  },

  /** Cancels the item, and then reopens it or, once in a run, archives it. */
  async cancel(shop, { sku, id: itemId }) {
    const { dice, world } = shop;
    const end = (how) => {
      const queues = sku === "drop" ? ["room"] : [];
      return shop.submit({ kind: "endItem", how, sku, itemId, queues }, ["still_live"]);
    };
    await end("cancelled");
    const live = world.mysql.shownReservations().filter(({ status, lines }) => {
      const drawsOnItem = lines.some(
        (line) => line.sku === sku || shop.items.get(line.sku).pools.some((pool) => pool.sku === sku),
      );
      return drawsOnItem && (status === "held" || status === "confirmed");
    });
    // The newest have the holds. What is left of the sales is as after a walk that was cut short.
    await Promise.all(live.slice(-10).map(({ id }) => shop.change(id, { kind: "cancel", itemId })));
    await shop.pause(50, 1000);
    const isPool = [...shop.items.values()].some(({ pools }) => pools.some((pool) => pool.sku === sku));
    if (!isPool && !shop.hasArchived && shop.skus.length > 2 && dice.chance(0.4)) {
      shop.hasArchived = true;
      await end("archived");
    }
    await shop.submit({ kind: "reopen", sku });
  },

  /** A user who comes only once, since their key and their limit are forgotten with them. */
  async forget(shop, { sku, id: itemId }) {
    const userId = `guest-${shop.newKey().reason}`;
    const order = shop.order({ userId, lines: [{ sku, quantity: 1 }], waitMs: 3000 });
    const { id } = (await shop.call(order)).reservation ?? {};
    if (!id) return;
    settle(shop, id, order.holdMs ?? 0);
    if (shop.dice.chance(0.5)) await shop.change(id, { kind: "release" });
    await shop.pause(10, 1000);
    await shop.change(id, { kind: "eraseReservation", of: userId, alias: `erased-${userId}` });
    await shop.submit({ kind: "eraseTotal", userId, lines: [{ sku, itemId, quantity: 0 }] });
    await shop.change(id, { kind: "pruneReservation", before: shop.timeIn(0, 0) });
  },
};

export async function staff(shop) {
  const { dice } = shop;
  for (await shop.pause(50, 1500); shop.isOpen; await shop.pause(50, 1500)) {
    const item = shop.items.get(dice.pick(shop.skus.filter((sku) => !shop.familySkus.includes(sku))));
    const subject = item.pools.length > 0 && dice.chance(0.3) ? shop.items.get(item.pools[0].sku) : item;
    const { adjust: _adjust, count: _count, ...forAny } = CHORES;
    await dice.pick(Object.values(subject.unlimited ? forAny : CHORES))(shop, subject);
  }
}
