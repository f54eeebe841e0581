import { checkCalls, checkOrderRows } from "./check-calls.js";
import { checkState } from "./check-state.js";
import { OPERATIONS } from "./operations.js";
import { planWaves } from "./plan.js";
import { Shop } from "./shop.js";
import { shrink } from "./shrink.js";
import { openStage } from "./stage.js";

const SHOPS_AT_ONCE = 4;
/** Shops leave their queues open, and the jobs look at every one. */
const SHOPS_IN_A_DATABASE = 40;

/** What the calls were answered, by operation. */
export class Answers {
  calls = 0;
  byOperation = Object.fromEntries(Object.keys(OPERATIONS).map((call) => [call, { ok: 0 }]));

  add({ call, outcome }) {
    const counts = this.byOperation[call];
    if (!counts) return;
    counts[outcome] = (counts[outcome] ?? 0) + 1;
    this.calls += 1;
  }

  get shareOk() {
    return Object.values(this.byOperation).reduce((sum, { ok }) => sum + ok, 0) / this.calls;
  }

  get neverOk() {
    return Object.keys(this.byOperation).filter((call) => this.byOperation[call].ok === 0);
  }
}

async function onStage(servers, work) {
  const stage = await openStage(servers);
  return work(stage).finally(stage.close);
}

async function runShop(stage, wavesFor, onStep = (_step) => {}) {
  const shop = new Shop(stage);
  for (const wave of wavesFor(shop)) {
    for (const step of await shop.play(wave)) onStep(step);
    checkCalls(shop);
    if (shop.problems.length > 0) break;
  }
  await checkState(shop);
  checkCalls(shop);
  await checkOrderRows(shop);
  shop.close();
  return shop;
}

/** Runs shop after shop until `isEnough(answers)`. Returns the answers, and the shortest failure of each rule. */
export async function mix(servers, seed, isEnough) {
  const answers = new Answers();
  const failures = new Map();
  let shopCount = 0;

  async function runShops(stage, lastShop) {
    while (shopCount < lastShop && !isEnough(answers)) {
      const shop = ++shopCount;
      const plan = (each) => planWaves((seed * 1_000_003 + shop) % 2 ** 31, each);
      const { problems, waves } = await runShop(stage, plan, (step) => answers.add(step));
      // Later problems are mostly the first one's wake.
      const [problem] = problems;
      const known = failures.get(problem?.rule);
      if (problem && !(known?.waves.length <= waves.length)) failures.set(problem.rule, { seed, shop, problem, waves });
    }
  }

  while (!isEnough(answers)) {
    const lastShop = shopCount + SHOPS_IN_A_DATABASE;
    await onStage(servers, (stage) =>
      Promise.all(Array.from({ length: SHOPS_AT_ONCE }, () => runShops(stage, lastShop))),
    );
  }
  return { answers, failures: [...failures.values()] };
}

/** The fewest of its steps that were found, within the time, to break the same rule. */
export function shrinkFailure(servers, failure, withinMs) {
  return onStage(servers, (stage) => {
    async function replay(steps) {
      const { problems, waves } = await runShop(stage, () => steps);
      const problem = problems.find(({ rule }) => rule === failure.problem.rule);
      return problem && { ...failure, problem, waves };
    }
    return shrink(failure, replay, Date.now() + withinMs);
  });
}
