import { expect, inject, test } from "vitest";
import { OPERATIONS as DECLARED } from "../../src/gateway/operations.js";
import { mix, shrinkFailure } from "./mix.js";
import { OPERATIONS } from "./operations.js";
import { describeFailure } from "./steps.js";

test("the mix has a step for every operation", () => {
  const lacking = [...DECLARED.keys()].filter((name) => !(name in OPERATIONS));
  expect(lacking, "Add these to test/mix/operations.ts.").toEqual([]);
});

test("a random mix of every operation breaks no rule", async () => {
  const servers = inject("servers");
  // Races change the choices, so a rare operation may need a few more shops for its first success.
  const isEnough = ({ calls, neverOk }) => calls >= (neverOk.length === 0 ? 500 : 4000);
  const { answers, failures } = await mix(servers, 1, isEnough);

  const [failure] = failures;
  if (failure) expect.fail(describeFailure(await shrinkFailure(servers, failure, 20_000)));
  expect(answers.neverOk).toEqual([]);
  expect(answers.shareOk).toBeGreaterThan(0.6);
});
