import { Meter } from "../diagnostics/meter.js";
import { CleanUp } from "../domain/clean-up.js";
import type { Logger } from "../domain/logger.js";
import { CallerRounds } from "../inventory/caller-rounds.js";
import type { Pools } from "../inventory/context.js";
import { expireHolds } from "../inventory/expire-holds.js";
import { rebalanceItem } from "../inventory/rebalance-item.js";
import { ReservationFinder } from "../inventory/reservation-finder.js";
import { Reservations } from "../inventory/reservations.js";
import { WritePath } from "../inventory/write-path.js";
import { startExpiry } from "../jobs/expiry.js";
import { startKeySweep } from "../jobs/key-sweep.js";
import { RebalanceQueue } from "../jobs/rebalance-queue.js";
import { type RebalanceWork, startRebalanceWorker } from "../jobs/rebalance-worker.js";
import { sweepKeys } from "../locks/named-keys.js";
import { findSkusRunningLow } from "../mysql/item-queries.js";
import { requireMigrated } from "../mysql/migrate.js";
import { Pool, PRIMARY_ONLY } from "../mysql/pool.js";
import { toDriverOptions } from "../mysql/target.js";
import type { AnySchema } from "../mysql/user-drizzle.js";
import { Counter } from "../redis/counter.js";
import { Gates } from "../redis/gates.js";
import { Keys } from "../redis/keys.js";
import { RedisLink } from "../redis/link.js";
import { checkRedisTarget, type RedisTarget } from "../redis/target.js";
import type { InFlight } from "./in-flight.js";
import type { LockCalls } from "./lock-calls.js";
import { DEFAULT_MAX_WAITING, type GatewayOptions, standardErrorLogger } from "./options.js";
import { checkReadiness } from "./readiness.js";
import { startLocks } from "./start-locks.js";

export type Parts<Schema extends AnySchema> = {
  locks: LockCalls<Schema>;
  pools: Pools;
  writePath: WritePath;
  reservations: Reservations;
  meter: Meter;
  isReady(): Promise<boolean>;
  stop(): Promise<void>;
};

type RedisParts = { target: RedisTarget; keys: Keys; link: RedisLink; queue: RebalanceQueue };

/** Opens and wires everything behind a gateway. If a step fails, what was opened is closed again. */
export async function startParts<Schema extends AnySchema>(
  options: GatewayOptions,
  calls: InFlight,
): Promise<Parts<Schema>> {
  const logger = options.logger ?? standardErrorLogger;
  const maxWaiting = options.maxWaiting ?? DEFAULT_MAX_WAITING;
  const driverOptions = toDriverOptions(options.mysql);
  const redisTarget = options.redis ?? null;
  if (redisTarget !== null) checkRedisTarget(redisTarget);

  const cleanUp = new CleanUp();
  try {
    // `rounds` never queues: three intakes, two rounds each of purchases and expiry, one of changes, finder and sweep.
    const pools: Pools = {
      rounds: new Pool(driverOptions, 10, PRIMARY_ONLY),
      sideRounds: new Pool(driverOptions, 4),
      general: new Pool(driverOptions, 6),
    };
    const readiness = new Pool(driverOptions, 1, PRIMARY_ONLY);
    cleanUp.add(() => Promise.all([...Object.values(pools), readiness].map((pool) => pool.close())));
    const installationId = await requireMigrated(pools.general);
    const redis = redisTarget === null ? null : await startRedis(redisTarget, installationId, logger, cleanUp);

    const link = redis?.link ?? null;
    const gates = new Gates(link);
    const meter: Meter = new Meter(() => ({
      queues: { ...writePath.queues, locks: meter.lockCalls },
      breaker: link?.breaker ?? null,
    }));
    const surroundings = { driverOptions, control: pools.general, gates, maxWaiting, logger, calls, cleanUp, meter };
    const locks = startLocks<Schema>(options.locks ?? {}, surroundings);
    const onShardRanDry = ({ sku }: { sku: string }): void => redis?.queue.request(sku);
    const context = { pools, counter: new Counter(link), gates, observer: meter, onShardRanDry };
    const writePath = new WritePath(context, maxWaiting);
    const reservations = new Reservations(
      writePath,
      new ReservationFinder(pools.rounds, maxWaiting),
      new CallerRounds(pools.general, writePath.catalog),
    );

    if (options.jobs ?? true) {
      cleanUp.add(startExpiry((signal) => expireHolds(pools.rounds, writePath, maxWaiting, signal), logger));
      cleanUp.add(startKeySweep((signal) => sweepKeys(pools.general, signal), logger));
      const work: RebalanceWork = {
        findSkusRunningLow: () => calls.read(() => pools.general.one(findSkusRunningLow())),
        rebalance: (sku) => calls.write(() => rebalanceItem(pools.general, writePath, sku)),
      };
      if (redis) cleanUp.add(startRebalanceWorker(redis, work, logger));
    }
    cleanUp.add(() => calls.drain());
    const isReady = checkReadiness(readiness);
    return { locks, pools, writePath, reservations, meter, isReady, stop: () => cleanUp.run() };
  } catch (error) {
    await cleanUp.run();
    throw error;
  }
}

async function startRedis(
  target: RedisTarget,
  installationId: string,
  logger: Logger,
  cleanUp: CleanUp,
): Promise<RedisParts> {
  const keys = new Keys(target, installationId);
  const link = new RedisLink(target, keys, logger);
  cleanUp.add(() => link.close());
  await link.start();
  const queue = new RebalanceQueue(target, keys, logger);
  cleanUp.add(() => queue.close());
  return { target, keys, link, queue };
}
