import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Receiver } from "../../src/engine/owners/receiver.js";
import { serveAlone } from "../../src/engine/shared-lane.js";
import { systemClock } from "../../src/gateway/system-ports.js";
import { times } from "../support/world.js";

/** An owner whose rounds do nothing but answer, on a clock that only the test moves. */
function startOwner() {
  const [timers, queued] = [new Map(), []];
  let now = 0;
  const clock = {
    ...systemClock,
    now: () => now,
    setTimer: (callback, inMs) => timers.set(callback, inMs) && callback,
    clearTimer: (callback) => timers.delete(callback),
  };
  const receiver = new Receiver(clock, { send: () => true }, (_, settle) => queued.push(settle));
  return {
    receiver,
    timers,
    hear: (sender, count) => receiver.hear(sender, { calls: times(count, (tag) => [tag, { kind: "reserve" }]) }, true),
    /** Answers the first calls. Gives the test of whether the lane is free for its next round. */
    async playRound(count, { tookMs = 20, waiting = 0 } = {}) {
      const retries = {
        play: async () => {
          now += tookMs;
        },
        deliver: () => queued.splice(0, count).map((settle) => settle({ ok: true })),
      };
      const [calls, lane] = [times(count, () => ({})), { waiting: Array(waiting) }];
      const ended = serveAlone({ clock, owners: { receiver } }, retries, calls, lane).then(() => true);
      await setImmediate();
      return () => Promise.race([ended, setImmediate().then(() => setImmediate(false))]);
    },
  };
}

test("the next round waits until each busy gateway has sent more", async () => {
  const { hear, playRound, timers } = startOwner();
  for (const sender of ["a", "b"]) hear(sender, 4);
  const isFree = await playRound(8);
  for (const sender of ["a", "a", "c"]) hear(sender, 1);
  expect(await isFree()).toBe(false);
  hear("b", 1);
  expect([await isFree(), timers.size]).toEqual([true, 0]);
});

test.each([
  ["had few calls", 3, 3, 0],
  ["has more calls here already", 9, 8, 1],
  ["had fewer calls than are waiting", 8, 8, 9],
])("it does not wait for a gateway that %s", async (_, sent, answered, waiting) => {
  const { hear, playRound } = startOwner();
  hear("a", sent);
  const isFree = await playRound(answered, { waiting });
  expect(await isFree()).toBe(true);
});

test.each([
  [20, 20],
  [3000, 100],
])("after a round of %i ms, a silent gateway is given %i ms", async (tookMs, waitMs) => {
  const { hear, playRound, timers } = startOwner();
  hear("a", 4);
  const isFree = await playRound(4, { tookMs });
  expect([await isFree(), [...timers.values()]]).toEqual([false, [waitMs]]);
  for (const fire of timers.keys()) fire();
  expect(await isFree()).toBe(true);
});

test("an owner that is closing waits for nobody", async () => {
  const { hear, playRound, receiver } = startOwner();
  for (const sender of ["a", "b"]) hear(sender, 4);
  const isFree = await playRound(4);
  expect(await isFree()).toBe(false);
  const closed = receiver.close();
  expect(await isFree()).toBe(true);
  expect(await (await playRound(4))()).toBe(true);
  await closed;
});
