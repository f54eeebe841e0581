import { expect, test } from "vitest";
import { shrink } from "./shrink.js";
import { describeFailure } from "./steps.js";

test("a failure shrinks to the steps that it needs, and keeps those together that must race", async () => {
  const stepAt = (number) => ({
    call: "release",
    args: [`#order-${number}`],
    gateway: 2,
    via: "with a writer",
    number,
  });
  const waves = Array.from({ length: 30 }, (_, wave) => [1, 2, 3, 4].map((place) => stepAt(4 * wave + place)));
  const failure = { seed: 1, shop: 2, problem: { rule: "no race", detail: "Two steps met." }, waves };
  const has = (steps, ...numbers) => numbers.every((wanted) => steps.some(({ number }) => number === wanted));
  async function replay(steps) {
    const stillFails = has(steps.flat(), 7) && steps.some((wave) => has(wave, 90, 92));
    return stillFails && { ...failure, waves: steps.filter((wave) => wave.length > 0) };
  }

  expect(describeFailure(await shrink(failure, replay, Infinity)).split("\n")).toEqual([
    'Seed 1, shop 2 broke the rule "no race". Two steps met.',
    "   1. release('#order-7') on gateway 1",
    "   2. release('#order-90') on gateway 1",
    "  and release('#order-92') on gateway 1",
  ]);
});
