import type { Engine } from "../engine/engine.js";
import { INDEX_PAUSE_MS, IndexJob } from "../features/feed/index-job.js";
import { HAND_BACK_PAUSE_MS, handBack } from "../features/items/allocations.js";
import { findSkusRunningLow, rebalanceItem } from "../features/items/rebalance.js";
import { type RebalanceWork, startRebalanceWorker } from "../features/items/rebalance-worker.js";
import { sweepKeys } from "../features/locks/named-keys.js";
import { findActiveQueues } from "../features/queues/find-active-queues.js";
import { QUEUES_PAUSE_MS, serveQueues } from "../features/queues/serve-queues.js";
import { expireHolds, SWEEP_PAUSE_MS } from "../features/sales/expire-holds.js";
import type { CleanUp } from "../platform/clean-up.js";
import type { Logger } from "../platform/logger.js";
import { startSweep } from "../platform/repeat.js";
import { INDEX_BUILDERS } from "./create-context.js";
import type { InFlight } from "./in-flight.js";
import type { Pools } from "./open-pools.js";
import type { RedisParts } from "./start-redis.js";

const KEY_SWEEP_PAUSE_MS = 10_000;

type Surroundings = {
  engine: Engine;
  pools: Pools;
  redis: RedisParts | null;
  calls: InFlight;
  logger: Logger;
  cleanUp: CleanUp;
};

/** Starts the work that no caller asks for. */
export function startJobs({ engine, pools, redis, calls, logger, cleanUp }: Surroundings): void {
  const start = (name: string, pauseMs: number, sweep: (signal: AbortSignal) => Promise<void>): void =>
    cleanUp.add(startSweep(sweep, { name, pauseMs, logger }));
  const indexJob = new IndexJob(pools.reads, INDEX_BUILDERS, engine.ports.clock);
  const activeQueues = (): Promise<string[]> => pools.rounds.one(findActiveQueues);

  start("The expiry sweep", SWEEP_PAUSE_MS, (signal) => expireHolds(engine, signal));
  start("The sweep of lock keys", KEY_SWEEP_PAUSE_MS, (signal) => sweepKeys(pools.reads, signal));
  start("The job of the queues", QUEUES_PAUSE_MS, (signal) => serveQueues(engine, signal, activeQueues));
  start("The job of the lookups", INDEX_PAUSE_MS, (signal) => indexJob.run(signal));
  start("The hand-back of allocations", HAND_BACK_PAUSE_MS, (signal) => handBack(pools.reads, engine, signal));

  const work: RebalanceWork = {
    findSkusRunningLow: () => calls.read(() => findSkusRunningLow(pools.reads)),
    rebalance: (sku) => calls.write(() => rebalanceItem(pools.reads, engine, sku)),
  };
  if (redis) cleanUp.add(startRebalanceWorker(redis, work, logger));
}
