import fc from "fast-check";
import { expect, test } from "vitest";
import { planRebalance } from "../../../src/features/items/commands/rebalance.js";

const shardsOf = (available, demand = []) =>
  available.map((units, shard) => ({ shard, available: units, demand: demand[shard] ?? 0 }));
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

const amount = fc.oneof(fc.constant(0), fc.nat(3), fc.nat(100), fc.nat(2 ** 31 - 1));
const anyShards = fc.array(fc.tuple(amount, amount), { minLength: 1, maxLength: 256 }).map((pairs) =>
  shardsOf(
    pairs.map(([units]) => units),
    pairs.map(([, demand]) => demand),
  ),
);

test("a plan keeps the total, refills a shard that demand emptied, and leaves nothing for a second run", () => {
  let plans = 0;
  const property = fc.property(anyShards, (shards) => {
    const total = sum(shards.map((shard) => shard.available));
    const emptied = shards.filter((shard) => shard.available === 0 && shard.demand > 0);
    const plan = planRebalance(shards);
    if (!plan) return void expect(Math.min(total, emptied.length)).toBe(0);
    plans += 1;
    expect(sum(plan)).toBe(total);
    expect(plan.every((units) => Number.isInteger(units) && units >= 0)).toBe(true);
    expect(emptied.filter(({ shard }) => plan[shard] > 0)).toHaveLength(Math.min(total, emptied.length));
    expect(planRebalance(shardsOf(plan))).toBeNull();
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(plans).toBeGreaterThan(1000);
});

test.each([
  ["no shard is low", [10, 40, 40, 40], [30], null],
  ["there is nothing to move", [0, 0], [5, 5], null],
  ["few units are left and nobody wants the empty shards", [1, 1, 0, 0], [3], null],
  ["half goes evenly and half by demand", [0, 0, 40, 40], [3, 1], [40, 20, 10, 10]],
  ["with no demand on record, all goes evenly", [0, 9, 1], [], [4, 3, 3]],
  ["the last unit goes to the buyers", [1, 0, 0], [0, 1, 2], [0, 0, 1]],
])("%s", (_, available, demand, expected) => {
  expect(planRebalance(shardsOf(available, demand))).toEqual(expected);
});
