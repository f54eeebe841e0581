import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { PlanCache } from "../../../src/features/seats/plan-cache.js";
import { PlanLoader } from "../../../src/features/seats/plan-loader.js";

const UNIT = { id: "code", section: null, row: null, place: null, rank: 0, accessible: false };
const itemOf = (id) => ({ id, planToken: id, unitCount: 250_000 });
const isKnown = (plans) => (id) => plans.isKnownFor(itemOf(id));

test("plans are loaded ahead one at a time, again after a failure, and only while there is room", async () => {
  const reads = [];
  const plans = new PlanCache({ read: () => new Promise((resolve, reject) => reads.push({ resolve, reject })) });
  const catalog = { settingsOf: async (ids) => new Map(ids.map((id) => [id, itemOf(id)])) };
  const loader = new PlanLoader(catalog, plans, { run: (read) => read() });
  async function lookAtAll() {
    await setImmediate();
    for (const ids of [[1, 2, 3], [2], [3]]) loader.expectSalesOf(ids);
    await setImmediate();
    return reads.length;
  }
  async function answerAll() {
    for (let read = reads.pop(); read; read = reads.pop()) {
      read.resolve({ found: [{ rows: Array(50_000).fill(UNIT) }] });
      await setImmediate();
    }
  }

  expect([await lookAtAll(), await lookAtAll()]).toEqual([1, 1]);
  reads.pop().reject(new Error("MySQL is away."));
  for (const known of [[1], [1, 2]]) {
    expect(await lookAtAll()).toBe(1);
    await answerAll();
    expect([1, 2, 3].filter(isKnown(plans))).toEqual(known);
  }
  plans.learn(itemOf(3), Array(250_000).fill(UNIT));
  expect([await lookAtAll(), isKnown(plans)(3)]).toEqual([0, false]);
});
