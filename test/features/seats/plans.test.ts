import { expect, test } from "vitest";
import { toUnits } from "../../../src/features/seats/new-units.js";
import { PlanCache } from "../../../src/features/seats/plan-cache.js";
import { withUnitsAdded } from "../../../src/features/seats/plan-token.js";

const UNITS = toUnits(
  ["a", "b", "c", "d"].map((id) => ({ id })),
  0,
);
const itemWith = (count) => withUnitsAdded({ id: 1, planToken: 2 ** 40 + 7, unitCount: 0 }, UNITS.slice(0, count));

test("no unit that is in hand is read again, in whatever order newer and older settings ask for their plans", async () => {
  const read = [];
  const plans = new PlanCache({
    async read(_skus, [{ scan }]) {
      const rows = UNITS.slice(scan.atLeast.ordinal).slice(0, scan.limit);
      read.push(...rows.map(({ id }) => id));
      return { found: [{ rows }] };
    },
  });
  const counts = [1, 3, 2, 4];
  const found = await Promise.all(counts.map((count) => plans.of(itemWith(count))));
  expect(found.map(({ size }) => size)).toEqual(counts);
  expect(read).toEqual(["a", "b", "c", "c", "d"]);
});
