import { Engine } from "../engine/engine.js";
import type { Ports } from "../engine/ports.js";
import { readSalt } from "../features/feed/salt.js";
import { PlanCache } from "../features/seats/plan-cache.js";
import { CleanUp } from "../platform/clean-up.js";
import { RollCall } from "../platform/metrics/fleet.js";
import { Meter } from "../platform/metrics/meter.js";
import { statsOf, watchItem } from "../platform/metrics/stats.js";
import { MysqlPresence } from "../platform/mysql/presence.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import { type AnySchema, UserDrizzle } from "../platform/mysql/user/user-drizzle.js";
import { Writers } from "../platform/mysql/user/writers.js";
import type { Context } from "../platform/operations/operation.js";
import { redisPorts } from "../platform/redis/ports.js";
import { checkRedisTarget } from "../platform/redis/target.js";
import { engineTracer } from "../platform/tracing/engine-tracer.js";
import { createContext } from "./create-context.js";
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
import { startJobs } from "./start-jobs.js";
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
    const salt = await pools.general.one(readSalt);
    const store = mysqlStore(
      pools,
      new Writers(new Map(Object.entries(options.writers ?? {})), drizzle, pools.control),
      salt,
    );
    const ports: Ports = {
      clock: systemClock,
      random: systemRandom,
      store,
      plans: new PlanCache(store),
      presence,
      redis: redis && redisPorts(redis.link),
      observer: meter,
      tracer: engineTracer,
      onShardRanDry: ({ sku }) => redis?.queue.request(sku),
    };
    const rollCall = new RollCall(ports, (skus) => ({
      ...statsOf(meter),
      ordersShed: meter.ordersShed,
      items: skus.map((sku) => watchItem(meter, sku)),
    }));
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

    if (options.jobs ?? true) startJobs({ engine, pools, redis, calls, logger, cleanUp });
    const feed = await startFeed<Schema>(options, { pools, installationId, logger, calls, cleanUp });
    // Closing must not wait for work that takes minutes.
    const closing = new AbortController();
    const context = await createContext(engine, pools, closing.signal, cleanUp);
    // One step, so that no call gets in once `close` has been called.
    cleanUp.add(() => {
      closing.abort();
      return calls.drain();
    });
    const isReady = checkReadiness(pools.readiness, pools.rounds.server, salt, logger);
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
