import { expect, test } from "vitest";
import { expireHolds } from "../../../src/features/sales/expire-holds.js";
import { systemClock } from "../../../src/gateway/system-ports.js";

const HOLD = { id: "h", userId: "1", lines: [{ sku: "a", quantity: 1 }], expiresAt: "2020-01-01T00:00:00.000Z" };

test.each([
  [0, 500],
  [100, 1100],
  [5000, 1500],
])("in a flood, a sweep whose read took %i ms waits %i ms for its round", async (readMs, waitMs) => {
  let now = 0;
  const waits = [];
  async function findOverdueHolds({ since, after }) {
    now += readMs;
    return since === undefined && !after ? [HOLD] : [];
  }
  const engine = {
    maxWaiting: 1,
    ports: { clock: { now: () => now }, store: { findOverdueHolds } },
    catalog: { settingsOf: async () => new Map() },
    submit: async (_command, ms) => ({ ok: waits.push(ms) > 0 }),
  };
  await expireHolds(engine, new AbortController().signal);
  expect(waits).toEqual([waitMs]);
});

test("a hold that lapses while another waits for its round does not wait behind it, and each is sent once", async () => {
  const [overdue, sent] = [[HOLD], []];
  let answerFirst = null;
  const engine = {
    maxWaiting: 100,
    ports: { clock: systemClock, store: { findOverdueHolds: async () => [...overdue] } },
    catalog: { settingsOf: async () => new Map() },
    async submit({ reservationId }) {
      if (sent.push(reservationId) > 1) answerFirst();
      else {
        overdue.push({ ...HOLD, id: "later" });
        await new Promise((resolve) => {
          answerFirst = resolve;
        });
      }
      return { ok: true };
    },
  };
  await expireHolds(engine, new AbortController().signal);
  expect(sent).toEqual(["h", "later"]);
});
