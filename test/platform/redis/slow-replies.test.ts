import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { idleClock, SLOW_MS, SlowReplies } from "../../../src/platform/redis/slow-replies.js";

async function slowTrip() {
  const sentAt = idleClock();
  while (idleClock() - sentAt <= SLOW_MS) await sleep(20);
  return sentAt;
}

test("one hiccup does not make Redis slow, however many replies it delays, but two round trips running do", async () => {
  const replies = new SlowReplies();
  const together = await slowTrip();
  expect([replies.note(together), replies.note(together), replies.note(idleClock())]).toEqual([false, false, false]);
  expect([replies.note(await slowTrip()), replies.note(await slowTrip())]).toEqual([false, true]);
});

test("time for which the process is busy does not count", () => {
  const replies = new SlowReplies();
  const busyTrip = () => {
    const sentAt = idleClock();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, SLOW_MS * 1.5);
    return replies.note(sentAt);
  };
  expect([busyTrip(), busyTrip()]).toEqual([false, false]);
});
