import { withDefaults } from "../../../src/features/queues/settings.js";
import { ENTRIES, QUEUES } from "../../../src/features/queues/tables.js";
import { EPOCH } from "../scheduler.js";
import { settle } from "./actors.js";

/** A waiting room and a waiting list. The list's items share a pool with one that anybody may buy. */
export async function openQueues(shop) {
  const { dice, world } = shop;
  const few = () => dice.whole(2, 30);
  shop.addItem({ sku: "drop", stock: few() * 4, shards: dice.pick([1, 4]) });
  shop.addItem({ sku: "hall", stock: few(), shards: dice.pick([1, 3]), perUserLimit: dice.pick([null, 4]) });
  for (const sku of ["tier", "open"]) shop.addItem({ sku, stock: few(), shards: dice.pick([1, 2]), pools: ["hall"] });
  shop.addItem({ sku: "box", units: shop.seats(2, 4), pools: ["hall"] });
  shop.skus.push("drop", "tier", "open", "box");

  const timeIn = (chance, least, most) =>
    dice.chance(chance) ? new Date(EPOCH + dice.whole(least, most)).toISOString() : null;
  const common = () => ({
    drawAt: timeIn(0.3, 1000, 3000),
    endsAt: timeIn(0.2, 4000, 20_000),
    grantMs: dice.whole(200, 2000),
  });
  const queues = [
    {
      name: "room",
      skus: ["drop"],
      grants: "turn",
      maxActive: dice.whole(1, 5),
      absentAfterMs: dice.pick([0, 400]),
      ...common(),
    },
    { name: "list", skus: ["tier", "box"], grants: "hold", strict: dice.chance(0.3), ...common() },
  ];
  for (const { name, skus, grants, ...input } of queues) {
    const settings = { name, skus, grants, ...withDefaults(grants, input) };
    await shop.submit({ kind: "createQueue", skus, settings, seed: `seed of ${name}` });
  }
  world.hasQueues = true;
  for (let count = dice.whole(3, 10); count > 0; count--) void fan(shop, dice.pick(queues));
  for (const queue of queues) void keeper(shop, queue);
}

/** Changes a queue's settings, now and then ends it, and prunes it once it has finished. */
async function keeper(shop, { name: queue, skus, grants }) {
  const { dice, world } = shop;
  for (await shop.pause(500, 3000); shop.isOpen; await shop.pause(500, 3000)) {
    const [{ isFinished } = {}] = world.mysql.peek(QUEUES, [{ name: queue }]);
    // The others are left for the checker to count.
    if (isFinished) return dice.chance(0.7) && shop.submit({ kind: "shrinkQueue", skus: [], queue });
    const setting = dice.pick([
      { maxActive: dice.whole(1, 8) },
      { grantMs: dice.whole(200, 2000) },
      grants === "hold" ? { strict: dice.chance(0.5) } : { absentAfterMs: dice.pick([0, 400]) },
    ]);
    const changes = dice.chance(0.1) ? { endsAt: shop.timeIn(0, 2000) } : setting;
    await shop.submit({ kind: "updateQueue", skus, queue, changes }, ["invalid_request", "unknown_queue"]);
  }
}

/** Joins, and then waits, leaves or walks away. Some are erased, and half come back under the same name. */
async function fan(shop, { name, grants, skus, grantMs }) {
  const { dice, world } = shop;
  while (shop.isOpen) {
    const userId = `fan-${dice.whole(1, 30)}`;
    const line = () => ({ sku: dice.pick(skus), quantity: dice.whole(1, 3), together: false });
    const choice = () => ({ anyOf: dice.pick([skus, skus.toReversed()]), quantity: dice.whole(1, 3), together: false });
    const wish = { id: name, userId, waitMs: 3000, mayBe: ["unknown_queue"] };
    await shop.insist({
      ...wish,
      op: "join",
      wanted: grants === "hold" ? [dice.chance(0.3) ? choice() : line(), ...(dice.chance(0.2) ? [line()] : [])] : null,
    });
    for (let polls = dice.pick([0, 5, 30]); polls > 0 && shop.isOpen; polls--) {
      await shop.pause(20, 300);
      const [entry] = world.mysql.peek(ENTRIES, [{ queue: name, userId }]);
      if (entry?.state !== "granted") {
        if (grants === "turn") await shop.call({ ...wish, op: "visit" });
        continue;
      }
      const id =
        entry.reservationId ??
        (await shop.insist(shop.order({ userId, lines: [line()], confirm: false, holdMs: grantMs }))).reservation?.id;
      if (id) settle(shop, id, grantMs);
      break;
    }
    if (dice.chance(0.4)) await shop.call({ ...wish, op: "leave" });
    if (dice.chance(0.1))
      await shop.submit({ kind: "eraseEntry", skus: [], queue: name, userId, alias: shop.newKey().reason });
    await shop.pause(20, 500);
  }
}
