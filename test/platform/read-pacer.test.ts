import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { ReadPacer } from "../../src/platform/read-pacer.js";
import { together } from "../support/world.js";

test.each([
  ["nobody waits", { waiting: 0, successes: 500 }, 3],
  ["buyers only wait for a locked row", { waiting: 500, successes: 0 }, 3],
  ["a crowd is buying", { waiting: 500, successes: 500 }, 1],
])("while %s, of three reads %o run at once: %i", async (_, { waiting, successes }, expected) => {
  const pacer = new ReadPacer({ waiting: { purchases: waiting, changes: 0 }, successes });
  let [running, most] = [0, 0];
  await together(3, () =>
    pacer.run(async () => {
      most = Math.max(most, ++running);
      await setImmediate();
      running -= 1;
    }),
  );
  expect(most).toBe(expected);
});
