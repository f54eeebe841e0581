import { LONG_MS } from "./choices.js";
import { OPERATIONS } from "./operations.js";

const TRIES_AT_ONCE = 4;
const DEADLINES = ["holdMs", "grantMs", "maxHoldMs"];

/** Most of these are reads. */
const isRare = (call) => OPERATIONS[call] && !OPERATIONS[call].weight;
const keeping = (waves, keeps) => waves.map((wave) => wave.filter(keeps));
const changing = (waves, change) => waves.map((wave) => wave.map((step) => ({ ...step, ...change(step) })));
const oneByOne = (order) => (waves) => waves.flatMap(order).map((step) => [step]);
const edited = (args, keys, edit) =>
  JSON.parse(JSON.stringify(args), (key, value) => (keys.includes(key) ? edit(value) : value));

/**
 * Makes a failure's steps fewer and plainer, for as long as `replay` still gives a failure. fast-check's shrinkers start
 * over after each success and try one list at a time, which takes too long where a try takes a second.
 */
export async function shrink(failure, replay, giveUpAt) {
  let best = failure;
  const stepCount = () => best.waves.flat().length;

  /** Tries a few edits side by side. Of those that still fail it takes the first, and tries the others again. */
  async function tryEdits(edits) {
    for (let left = edits; left.length > 0 && Date.now() < giveUpAt; ) {
      const some = left.slice(0, TRIES_AT_ONCE);
      const failures = await Promise.all(some.map((edit) => replay(edit(best.waves))));
      best = failures.find(Boolean) ?? best;
      left = [...some.filter((_, at) => failures[at]).slice(1), ...left.slice(TRIES_AT_ONCE)];
    }
  }

  // A fault that needs no deadline comes back far more reliably without them.
  await tryEdits([(waves) => changing(waves, ({ args }) => ({ args: edited(args, DEADLINES, () => LONG_MS) }))]);
  for (let before = Infinity; stepCount() < before; ) {
    before = stepCount();
    await tryEdits([(waves) => keeping(waves, ({ call }) => !isRare(call))]);
    // So does one that needs no race, in whichever order was the one that failed.
    if (best.waves.some((wave) => wave.length > 1))
      await tryEdits([oneByOne((wave) => wave), oneByOne((wave) => wave.toReversed())]);
    const calls = [...new Set(best.waves.flat().map(({ call }) => call))];
    await tryEdits(calls.map((gone) => (waves) => keeping(waves, ({ call }) => call !== gone)));
    for (let size = before; size > 1; ) {
      size = Math.ceil(size / 2);
      const numbers = best.waves.flat().map(({ number }) => number);
      const stretches = numbers.flatMap((_, at) => (at % size === 0 ? [numbers.slice(at, at + size)] : [])).reverse();
      await tryEdits(stretches.map((gone) => (waves) => keeping(waves, ({ number }) => !gone.includes(number))));
      size = Math.min(size, stepCount());
    }
  }
  await tryEdits([
    (waves) => changing(waves, () => ({ via: undefined })),
    (waves) => changing(waves, () => ({ gateway: 0 })),
    (waves) => changing(waves, ({ args }) => ({ args: edited(args, ["units"], (units) => units.slice(0, 3)) })),
  ]);
  return best;
}
