import { setImmediate } from "node:timers/promises";
import { Gateway } from "./gateway.js";
import { judge } from "./judge.js";
import { buyer, operator, rebalancer, regulars } from "./workload/actors.js";
import { openBoxOffice } from "./workload/box-office.js";
import { staff } from "./workload/chores.js";
import { Crowd } from "./workload/crowd.js";
import { openQueues } from "./workload/fans.js";
import { Shop } from "./workload/shop.js";
import { createWorld } from "./world.js";

/** Past every bound of the checker's, so it is that which judges what is late. */
const SETTLE_WITHIN_MS = 60_000;
/** Far more than a sound run takes. It ends one that spins while its clock stands still. */
const MAX_STEPS = 5_000_000;

/** One seed: a sale under faults, a calm in which everything has to end, and the verdict. */
export async function runSeed(seed, trace = null) {
  const world = createWorld(seed, trace);
  const { history, scheduler, storm } = world;
  const noteError = (error) => history.errors.push(error);
  process.on("unhandledRejection", noteError);
  // Most faults make an error, and stacks are dear. A seed that fails is played again with its trace.
  const { stackTraceLimit } = Error;
  if (!trace) Error.stackTraceLimit = 0;
  await scheduler.run(play(world), MAX_STEPS).catch(noteError);
  // Node reports a rejection that nobody has handled only once it has nothing else to do.
  await setImmediate();
  Error.stackTraceLimit = stackTraceLimit;
  process.off("unhandledRejection", noteError);
  return {
    broken: judge(world),
    decided: world.decided,
    struck: storm.struck,
    calls: history.calls,
    digest: history.digest(),
  };
}

async function play(world) {
  const { dice, scheduler, storm, history, mysql } = world;
  const shop = new Shop(world);
  const crowd = dice.chance(0.3);
  const maxWaiting = !crowd && dice.chance(0.15) ? dice.whole(4, 12) : 1000;
  for (let count = dice.whole(2, 4); count > 0; count--) {
    world.gateways.push(
      new Gateway(world, `gateway-${count}`, {
        maxWaiting,
        hasRedis: dice.chance(0.95),
        hasWriter: count === 1 || dice.chance(0.7),
      }),
    );
  }

  if (!crowd && dice.chance(0.4)) await openQueues(shop);
  if (!crowd && dice.chance(0.4)) openBoxOffice(shop);
  if (crowd) {
    const newcomers = new Crowd(shop);
    await newcomers.warmUp();
    void newcomers.rush();
    // A fault at the counter keeps a crowd from being split, so the storm may break in mid-round instead.
    await scheduler.sleep(dice.spread(1, 60));
  }
  // Some runs are mild, since a round has to get far before the subtler faults can meet it.
  const intensity = dice.chance(0.15) ? dice.spread(0.002, 0.03) : dice.between(0.04, 0.15);
  // Few calls are forwarded while everything fails, so in some runs only owners and their messages do.
  const isAboutOwners = !crowd && dice.chance(0.2);
  storm.start(intensity, isAboutOwners ? /redis.(message|renew)/ : /./);
  if (crowd) await scheduler.sleep(dice.spread(1, 300));
  for (let count = Math.round(dice.spread(2, 16)); count > 0; count--) void buyer(shop);
  if (dice.chance(0.5)) void operator(shop);
  for (let count = dice.pick([0, 1, 3]); count > 0; count--) void staff(shop);
  if (isAboutOwners) void regulars(shop);
  rebalancer(shop);
  await scheduler.sleep(dice.between(5000, 20_000));

  storm.stop();
  shop.isOpen = false;
  const giveUpAt = scheduler.now + SETTLE_WITHIN_MS;
  // An open transaction may be a COMMIT that is still on its way, and a waiting call one that a dead gateway forwarded.
  const isBusy = () =>
    history.areJobsExcused ||
    history.open.size + mysql.holds.size + mysql.findDueAllocations().length > 0 ||
    world.gateways.some(({ engine }) => engine.waiting.purchases + engine.waiting.changes > 0) ||
    [...mysql.open].some((tx) => tx.locks.held.size > 0);
  // A queue makes its next grant a moment after the last has ended.
  for (let calmMs = 0; calmMs < (world.hasQueues ? 1500 : 100) && scheduler.now < giveUpAt; ) {
    await scheduler.sleep(100);
    calmMs = isBusy() ? 0 : calmMs + 100;
  }
}
