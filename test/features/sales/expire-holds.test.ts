import { expect, test } from "vitest";
import { expireHolds } from "../../../src/features/sales/expire-holds.js";

const HOLD = { id: "h", userId: "1", lines: [{ sku: "a", quantity: 1 }], expiresAt: "2020-01-01T00:00:00.000Z" };

test.each([
  [0, 500],
  [100, 1100],
  [5000, 1500],
])("a sweep whose read took %i ms waits %i ms for its round", async (readMs, waitMs) => {
  let now = 0;
  const waits = [];
  async function findOverdueHolds({ since }) {
    now += readMs;
    return since === undefined ? [HOLD] : [];
  }
  const engine = {
    maxWaiting: 100,
    ports: { clock: { now: () => now }, store: { findOverdueHolds } },
    catalog: { settingsOf: async () => new Map() },
    submit: async (_command, ms) => ({ ok: waits.push(ms) > 0 }),
  };
  await expireHolds(engine, new AbortController().signal);
  expect(waits).toEqual([waitMs]);
});
