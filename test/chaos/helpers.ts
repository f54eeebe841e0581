import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** Far beyond any limit that is judged: reaching it means "never". */
const NEVER_MS = 40_000;

/** Waits for `isMet`, and returns the milliseconds that it took. */
export async function until(what, isMet, everyMs = 20) {
  const startedAt = Date.now();
  while (!(await isMet())) {
    if (Date.now() - startedAt > NEVER_MS) throw new Error(`Waited in vain until ${what}.`);
    await sleep(everyMs);
  }
  return Date.now() - startedAt;
}

export async function eventually(what, promise) {
  let settled = false;
  const result = promise.finally(() => {
    settled = true;
  });
  return Promise.race([result, until(what, () => settled, 250).then(() => result)]);
}

export function insist(condition, what) {
  if (!condition) throw new Error(what);
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

/** The same seed gives the same choices. */
export function seeded(seed) {
  let draws = 0;
  const next = () => hash("sha1", `${seed}/${draws++}`, "buffer").readUInt32BE() / 2 ** 32;
  return {
    below: (count) => Math.floor(next() * count),
    chance: (share) => next() < share,
    pick: (list) => list[Math.floor(next() * list.length)],
    shuffle: (list) =>
      list
        .map((entry) => [next(), entry])
        .sort(([a], [b]) => a - b)
        .map(([, entry]) => entry),
  };
}
