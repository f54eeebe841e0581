import { expect, test } from "vitest";
import { pauseAfter } from "../../../src/features/feed/follow.js";
import { Outbox } from "../../../src/features/feed/webhooks/outbox.js";
import { times } from "../../support/world.js";

const REFUSED = { reason: "", isRefusal: true, retryAfterMs: 0 };
const AWAY = { ...REFUSED, isRefusal: false };
const MINUTE = 60_000;

/** Plays an endpoint on a virtual clock. `lanes` has each event's reservation, and `arrive` adds one each second. */
function play(lanes, answer, untilMs, arrive = false, stepMs = 250) {
  const outbox = new Outbox(250);
  const played = { outbox, requests: 0, accepted: [], setAside: [] };
  let count = 0;
  const add = (reservationId) => outbox.add({ id: count++, reservationId }, false);
  lanes.forEach(add);
  for (let now = 0; now < untilMs; now += stepMs) {
    if (arrive && now % 1000 === 0) add(`new ${now}`);
    for (let next = outbox.take(now); next; next = outbox.take(now)) {
      played.requests += 1;
      const failure = answer(next.event.id, now);
      if (!failure) {
        outbox.accept(next, now);
        played.accepted.push(next.event.id);
      } else if (outbox.fail(next, failure, now)) played.setAside.push(next.event.id);
    }
  }
  return played;
}

test.each([REFUSED, AWAY])("an endpoint that dies for a day is asked once a minute, and loses nothing", (failure) => {
  const day = 1440 * MINUTE;
  const answer = (id, now) => (id >= 10 && now < day ? failure : null);
  const played = play(
    times(500, (index) => `r${index % 100}`),
    answer,
    day + 2 * MINUTE,
  );
  expect(played.setAside).toEqual([]);
  expect(played.accepted).toHaveLength(500);
  expect(played.requests).toBeLessThan(500 + 1500);
});

test("an endpoint that dies within one long lane loses one event at first, and then one an hour", () => {
  const played = play(Array(500).fill("r"), (id) => (id > 0 ? REFUSED : null), 150 * MINUTE);
  expect(played.setAside).toEqual([1, 2, 3]);
});

test.each([REFUSED, AWAY])("bad events among good ones are all set aside, however they fail", (failure) => {
  const played = play(times(50, String), (id) => (id < 50 ? failure : null), 120 * MINUTE, true);
  expect(played.setAside.toSorted((a, b) => a - b)).toEqual(times(50, Number));
  expect(played.outbox.isEmpty).toBe(true);
});

test("a lone event blocks nothing, and is tried for ever", () => {
  const played = play(["r"], () => REFUSED, 600 * MINUTE);
  expect([played.setAside, played.outbox.oldest.id]).toEqual([[], 0]);
});

const TOO_MANY = { ...AWAY, status: 429 };

test.each([2, 20, 200])("an endpoint that takes %i a second is seldom refused, and is kept busy", (limit) => {
  const seconds = [];
  function answer(_id, now) {
    const second = Math.floor(now / 1000);
    seconds[second] = (seconds[second] ?? 0) + 1;
    return seconds[second] > limit ? TOO_MANY : null;
  }
  const { requests, accepted, setAside } = play(times(60 * limit, String), answer, MINUTE, false, 25);
  expect(setAside).toEqual([]);
  expect(accepted.length).toBeGreaterThan(0.7 * 60 * limit);
  // About one a second finds the limit.
  expect(requests - accepted.length).toBeLessThan(90 + 0.05 * accepted.length);
});

test("the rate comes back once the endpoint takes more, though one event always gets 429", () => {
  const played = play(times(5000, String), (id) => (id === 0 ? TOO_MANY : null), MINUTE, false, 25);
  expect(played.accepted).toHaveLength(4999);
});

test("pauses differ, by up to a quarter", () => {
  const pauses = times(100, () => pauseAfter(3, 250));
  expect(new Set(pauses).size).toBeGreaterThan(20);
  expect(pauses.filter((ms) => ms < 1000 || ms > 1250)).toEqual([]);
});
