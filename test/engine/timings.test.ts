import { expect, test } from "vitest";
import * as ms from "../../src/engine/timings.js";

test.each([
  ["a callback can miss two heartbeats", 3 * ms.HEARTBEAT_EVERY_MS, ms.SILENCE_LIMIT_MS],
  ["a frozen owner loses its locks while its calls still wait", ms.SILENCE_LIMIT_MS, ms.DOUBT_WAIT_MS],
  ["a lost COMMIT's transaction ends while its outcome is still sought", ms.SILENCE_LIMIT_MS, ms.OUTCOME_WAIT_MS],
  ["a frozen process loses its gates before its locks", ms.LEASE_MS, ms.SILENCE_LIMIT_MS],
  ["a holder of gates can miss two renewals", 3 * ms.RENEW_EVERY_MS, ms.LEASE_MS],
  ["a dead waiter drops out within one lease", ms.PLACE_MS, ms.LEASE_MS],
  ["an owner may no longer decide a call that is taken back", ms.FENCE_MS, ms.TAKE_BACK_AFTER_MS],
  ["a dead owner is forgotten before its calls are taken back", ms.BELIEVE_FOR_MS, ms.TAKE_BACK_AFTER_MS],
  ["a silent owner is shunned until its calls are settled", ms.DOUBT_WAIT_MS, ms.SHUN_MS],
])("%s", (_, shorter, longer) => {
  expect(shorter).toBeLessThan(longer);
});
