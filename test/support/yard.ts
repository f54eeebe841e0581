import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { check } from "../chaos/checker/check.js";
import { openServerYard } from "./own-servers.js";

/** Servers for one test. */
export async function yardForTest() {
  const yard = await openServerYard();
  onTestFinished(yard.close);
  return yard;
}

/** Servers for one test file. What `start` returns is added to the result. */
export function useYard(start) {
  const shared = {};
  beforeAll(async () => {
    shared.yard = await openServerYard();
    Object.assign(shared, await start(shared.yard));
  });
  afterAll(() => shared.yard?.close());
  return shared;
}

/** Ends the sale, and has the checker judge all that does not depend on speed. */
export async function expectPromisesKept(stage) {
  const ledger = await stage.finish();
  expect(check(stage.history, ledger, { timed: false })).toEqual({});
  expect(new Set(ledger.reservations.map(({ status }) => status)).size).toBeGreaterThanOrEqual(3);
}
