import { RebalanceQueue } from "../features/items/rebalance-queue.js";
import type { CleanUp } from "../platform/clean-up.js";
import type { Logger } from "../platform/logger.js";
import { toStartupError } from "../platform/mysql/failure.js";
import type { MysqlPresence } from "../platform/mysql/presence.js";
import { Keys } from "../platform/redis/keys.js";
import { RedisLink } from "../platform/redis/link.js";
import type { RedisTarget } from "../platform/redis/target.js";
import { startSweep } from "../platform/repeat.js";

const RENEW_PAUSE_MS = 1000;

export type RedisParts = { link: RedisLink; queue: RebalanceQueue };

type Surroundings = { installationId: string; presence: MysqlPresence; logger: Logger; cleanUp: CleanUp };

/** Connects to Redis, under keys that follow the MySQL server through restarts and failovers. */
export async function startRedis(
  target: RedisTarget,
  { installationId, presence, logger, cleanUp }: Surroundings,
): Promise<RedisParts> {
  const serverRun = await presence.renew().catch((error: unknown) => Promise.reject(toStartupError(error)));
  const keys = new Keys(target, installationId, serverRun);
  const link = new RedisLink(target, keys, logger);
  cleanUp.add(() => link.close());
  await link.start();
  const queue = new RebalanceQueue(link, logger);
  cleanUp.add(() => queue.close());

  const follow = async (): Promise<void> => {
    // While MySQL is away, the calls and the readiness check say so.
    keys.serverRun = await presence.renew().catch(() => keys.serverRun);
  };
  const stop = startSweep(follow, { name: "Following MySQL", pauseMs: RENEW_PAUSE_MS, logger });
  // Not awaited: closing the pool ends a query that hangs.
  cleanUp.add(() => void stop());
  return { link, queue };
}
