import { Engine } from "../engine/engine.js";
import type { Ports } from "../engine/ports.js";
import { INDEX_PAUSE_MS, IndexJob } from "../features/feed/index-job.js";
import { HAND_BACK_PAUSE_MS, handBack } from "../features/items/allocations.js";
import { findSkusRunningLow, rebalanceItem } from "../features/items/rebalance.js";
import { type RebalanceWork, startRebalanceWorker } from "../features/items/rebalance-worker.js";
import { sweepKeys } from "../features/locks/named-keys.js";
import { findActiveQueues } from "../features/queues/find-active-queues.js";
import { QUEUES_PAUSE_MS, serveQueues } from "../features/queues/serve-queues.js";
import { expireHolds, SWEEP_PAUSE_MS } from "../features/sales/expire-holds.js";
import { PlanCache } from "../features/seats/plan-cache.js";
import { CleanUp } from "../platform/clean-up.js";
import { RollCall } from "../platform/metrics/fleet.js";
import { Meter } from "../platform/metrics/meter.js";
import { statsOf } from "../platform/metrics/stats.js";
import { MysqlPresence } from "../platform/mysql/presence.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import { type AnySchema, UserDrizzle } from "../platform/mysql/user/user-drizzle.js";
import { Writers } from "../platform/mysql/user/writers.js";
import type { Context } from "../platform/operations/operation.js";
import { redisPorts } from "../platform/redis/ports.js";
import { checkRedisTarget } from "../platform/redis/target.js";
import { startSweep } from "../platform/repeat.js";
import { createContext, INDEX_BUILDERS } from "./create-context.js";
import { guardLogger } from "./guard-logger.js";
import { InFlight } from "./in-flight.js";
import type { LockCalls } from "./lock-calls.js";
import { requireMigrated } from "./migrate-database.js";
import { mysqlStore } from "./mysql-store.js";
import { openPools, type Pools } from "./open-pools.js";
import { DEFAULT_MAX_WAITING, type GatewayOptions, standardErrorLogger } from "./options.js";
import { checkReadiness } from "./readiness.js";
import { RULEBOOK } from "./rulebook.js";
import type { Consume } from "./start-feed.js";
import { startFeed } from "./start-feed.js";
import { startLocks } from "./start-locks.js";
import { startRedis } from "./start-redis.js";
import { systemClock, systemRandom } from "./system-ports.js";
import { warnOfDurability } from "./warn-of-durability.js";

export type Parts<Schema extends AnySchema> = {
  calls: InFlight;
  locks: LockCalls<Schema>;
  feed: Consume<Schema>;
  pools: Pools;
  engine: Engine;
  context: Context;
  meter: Meter;
  rollCall: RollCall;
  isReady(): Promise<boolean>;
  stop(): Promise<void>;
};

const KEY_SWEEP_PAUSE_MS = 10_000;

/** Opens and wires everything behind a gateway. If a step fails, what was opened is closed again. */
export async function startParts<Schema extends AnySchema>(options: GatewayOptions): Promise<Parts<Schema>> {
  const logger = guardLogger(options.logger ?? standardErrorLogger);
  const maxWaiting = options.maxWaiting ?? DEFAULT_MAX_WAITING;
  const driverOptions = toDriverOptions(options.mysql);
  const redisTarget = options.redis ?? null;
  if (redisTarget !== null) checkRedisTarget(redisTarget);

  const [calls, cleanUp] = [new InFlight(), new CleanUp()];
  try {
    const pools = openPools(driverOptions, cleanUp);
    const installationId = await requireMigrated(pools.general);
    await warnOfDurability(pools.general, logger);
    // No sale uses that pool's one connection, so it is seldom lost, and the locks with it.
    const presence = new MysqlPresence(pools.readiness);
    const redis =
      redisTarget === null ? null : await startRedis(redisTarget, { installationId, presence, logger, cleanUp });

    const meter: Meter = new Meter(() => ({
      queues: { ...engine.waiting, locks: meter.lockCalls },
      breaker: redis?.link.breaker ?? null,
      ...engine.ownership,
    }));
    const drizzle = new UserDrizzle(options.locks?.schema ?? undefined, options.locks?.casing ?? undefined);
    const store = mysqlStore(
      pools,
      new Writers(new Map(Object.entries(options.writers ?? {})), drizzle, pools.control),
    );
    const ports: Ports = {
      clock: systemClock,
      random: systemRandom,
      store,
      plans: new PlanCache(store),
      presence,
      redis: redis && redisPorts(redis.link),
      observer: meter,
      onShardRanDry: ({ sku }) => redis?.queue.request(sku),
    };
    const rollCall = new RollCall(ports, () => ({ ...statsOf(meter), ordersShed: meter.ordersShed }));
    cleanUp.add(() => rollCall.close());
    const engine = new Engine(ports, RULEBOOK, maxWaiting);
    cleanUp.add(() => engine.close());
    const surroundings = {
      control: pools.control,
      gates: engine.gates,
      drizzle,
      maxWaiting,
      logger,
      calls,
      cleanUp,
      meter,
    };
    const locks = startLocks<Schema>(options.locks ?? {}, surroundings);

    if (options.jobs ?? true) {
      cleanUp.add(
        startSweep((signal) => expireHolds(engine, signal), {
          name: "The expiry sweep",
          pauseMs: SWEEP_PAUSE_MS,
          logger,
        }),
      );
      cleanUp.add(
        startSweep((signal) => sweepKeys(pools.reads, signal), {
          name: "The sweep of lock keys",
          pauseMs: KEY_SWEEP_PAUSE_MS,
          logger,
        }),
      );
      cleanUp.add(
        startSweep((signal) => serveQueues(engine, signal, () => pools.rounds.one(findActiveQueues)), {
          name: "The job of the queues",
          pauseMs: QUEUES_PAUSE_MS,
          logger,
        }),
      );
      const indexJob = new IndexJob(pools.reads, INDEX_BUILDERS, systemClock);
      cleanUp.add(
        startSweep((signal) => indexJob.run(signal), {
          name: "The job of the lookups",
          pauseMs: INDEX_PAUSE_MS,
          logger,
        }),
      );
      cleanUp.add(
        startSweep((signal) => handBack(pools.reads, engine, signal), {
          name: "The hand-back of allocations",
          pauseMs: HAND_BACK_PAUSE_MS,
          logger,
        }),
      );
      const work: RebalanceWork = {
        findSkusRunningLow: () => calls.read(() => findSkusRunningLow(pools.reads)),
        rebalance: (sku) => calls.write(() => rebalanceItem(pools.reads, engine, sku)),
      };
      if (redis) cleanUp.add(startRebalanceWorker(redis, work, logger));
    }
    const feed = await startFeed<Schema>(options, { pools, installationId, logger, calls, cleanUp });
    // Closing must not wait for work that takes minutes.
    const closing = new AbortController();
    const context = await createContext(engine, pools, closing.signal, cleanUp);
    // One step, so that no call gets in once `close` has been called.
    cleanUp.add(() => {
      closing.abort();
      return calls.drain();
    });
    const isReady = checkReadiness(pools.readiness, pools.rounds.server);
    return {
      calls,
      locks,
      feed,
      pools,
      engine,
      context,
      meter,
      rollCall,
      isReady,
      stop: () => cleanUp.run(),
    };
  } catch (error) {
    await cleanUp.run();
    throw error;
  }
}
