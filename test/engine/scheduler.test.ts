import { expect, test } from "vitest";
import { Scheduler } from "../../src/engine/scheduler.js";

/** Its lanes never get their turn, so calls stay where they were put. */
function stillScheduler() {
  const clock = { time: 0, now: () => clock.time, nextTurn: () => new Promise(() => {}) };
  return { clock, scheduler: new Scheduler({ clock }, true, null) };
}

const callOn = (itemIds) => ({
  claims: itemIds.map((id) => ({ item: { id } })),
  weight: itemIds.length,
  refuseIfBehind: (backlogMs) => backlogMs > 0,
});
const largeCart = (firstId) => callOn(Array.from({ length: 60 }, (_, index) => firstId + index));

test("the pace of large carts turns no other item's buyer away", () => {
  const { scheduler } = stillScheduler();
  scheduler.push([largeCart(100), callOn([1])]);
  scheduler.bulky.msPerEntry = 80;
  expect([largeCart(100), callOn([1])].map((call) => scheduler.refuseIfBehind(call))).toEqual([true, false]);
});

test("an item leaves the lane of large carts once none has had it for a while", () => {
  const { scheduler, clock } = stillScheduler();
  const [early, late] = [callOn([100]), callOn([100])];
  scheduler.push([largeCart(100), early]);
  clock.time = 5000;
  scheduler.push([largeCart(200), late]);
  expect([scheduler.bulky.waiting[1], scheduler.shared.waiting]).toEqual([early, [late]]);
});
