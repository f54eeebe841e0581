import type { CleanUp } from "../domain/clean-up.js";
import type { Logger } from "../domain/logger.js";
import { RebalanceQueue } from "../jobs/rebalance-queue.js";
import { startSweep } from "../jobs/repeat.js";
import { toStartupError } from "../mysql/failure.js";
import { Keys } from "../redis/keys.js";
import { RedisLink } from "../redis/link.js";
import type { RedisTarget } from "../redis/target.js";
import type { MysqlPresence } from "../store/presence.js";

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
