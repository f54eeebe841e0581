import { Dice } from "../simulator/dice.js";
import { Choices, LEVELS, NOTHING_TO_CHOOSE } from "./choices.js";
import { OPERATIONS } from "./operations.js";
import { WAYS } from "./shop.js";
import { GATEWAYS } from "./stage.js";

const CALLS_IN_A_SHOP = 150;
const BY_WEIGHT = Object.entries(OPERATIONS).flatMap(([call, { weight = 1 }]) => Array(weight).fill(call));

/** Each wave is chosen when the one before has been played. Each step has its own dice, so a race changes few others. */
export function* planWaves(seed, shop) {
  const dice = new Dice(seed);
  const keyed = [];
  let stepCount = 0;
  const nextChoices = () => new Choices(dice.whole(0, 2 ** 24), shop, ++stepCount);
  const create = (sku) => ({ call: "items.create", args: [nextChoices().newItem(sku)], gateway: 0 });

  for (const level of LEVELS) yield Object.keys(level).map(create);
  while (stepCount < CALLS_IN_A_SHOP) {
    yield Array.from({ length: dice.whole(2, 10) }, () => planStep(nextChoices(), keyed));
    if (dice.chance(0.08)) yield [{ call: "wait", args: [], gateway: 0 }];
  }
}

function planStep(choose, keyed) {
  const isRetry = choose.chance(0.06) && keyed.length > 0;
  const { call, args } = isRetry ? choose.pick(keyed.slice(-choose.pick([1, 3, 30]))) : planCall(choose);
  if (args.some((arg) => arg.idempotencyKey)) keyed.push({ call, args });
  const via = OPERATIONS[call].takesOptions && choose.chance(0.3) ? choose.pick(Object.keys(WAYS)) : undefined;
  return { call, args, gateway: choose.whole(0, GATEWAYS - 1), via };
}

function planCall(choose) {
  for (;;) {
    const call = choose.pick(BY_WEIGHT);
    try {
      return { call, args: OPERATIONS[call].args(choose) };
    } catch (error) {
      if (error !== NOTHING_TO_CHOOSE) throw error;
    }
  }
}
