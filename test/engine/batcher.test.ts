import { expect, test } from "vitest";
import { Batcher } from "../../src/engine/batcher.js";
import { systemClock } from "../../src/gateway/system-ports.js";

test.each([
  [
    "throws",
    (error) => {
      throw error;
    },
  ],
  ["rejects", (error) => Promise.reject(error)],
])("a batch whose server %s fails alone, and the next is served", async (_, fail) => {
  const [served, failed] = [[], []];
  const serve = (batch) => (batch[0].isBad ? fail(new Error("broken")) : Promise.resolve(served.push(...batch)));
  const batcher = new Batcher(systemClock, serve, (batch, error) => failed.push([batch.length, error.message]));
  batcher.push({ weight: 1000, isBad: true });
  batcher.push({ weight: 1000, isBad: false });
  await expect.poll(() => served).toHaveLength(1);
  expect(failed).toEqual([[1, "broken"]]);
});
