import { Worker } from "bullmq";
import type { Logger } from "../domain/logger.js";
import type { RebalanceResult } from "../domain/types.js";
import type { Keys } from "../redis/keys.js";
import type { RedisTarget } from "../redis/target.js";
import { openJobClient, QUEUE_NAME, type RebalanceJob, type RebalanceQueue } from "./rebalance-queue.js";
import { repeat } from "./repeat.js";

const SCHEDULE_CHECK_PAUSE_MS = 2000;

export type RebalanceWork = {
  findSkusRunningLow(): Promise<string[]>;
  rebalance(sku: string): Promise<RebalanceResult>;
};

/** A job names an item and carries no figures, so one that runs twice or late is harmless. Returns its stopper. */
export function startRebalanceWorker(
  redis: { target: RedisTarget; keys: Keys; queue: RebalanceQueue },
  work: RebalanceWork,
  logger: Logger,
): () => Promise<void> {
  const stop = new AbortController();
  const { signal } = stop;
  const client = openJobClient(redis.target);
  const worker = new Worker<RebalanceJob>(
    QUEUE_NAME,
    async ({ data: { sku } }) => {
      if (sku === undefined) {
        for (const low of await work.findSkusRunningLow()) redis.queue.request(low);
        return;
      }
      const result = await work.rebalance(sku);
      if (result.ok && result.moved > 0) logger.info({ sku, moved: result.moved }, "Rebalanced an item's shards.");
      if (!result.ok && result.code === "busy") throw new Error(result.message);
    },
    {
      connection: client,
      prefix: redis.keys.jobsPrefix,
      // Jobs mostly wait for a round that they share, and a blocked item must not take the only place.
      concurrency: 32,
      // A dead worker's jobs come back in seconds, not BullMQ's default minute.
      lockDuration: 3000,
      stalledInterval: 1000,
      runRetryDelay: 500,
    },
  );
  worker.on("error", () => {});
  worker.on("failed", (job, error) => {
    if (!signal.aborted) logger.warn({ sku: job?.data.sku }, `A rebalance job failed: ${error.message}`);
  });

  const schedule = { name: "Scheduling the rebalancer", pauseMs: SCHEDULE_CHECK_PAUSE_MS, signal, logger };
  void repeat(() => redis.queue.restoreSchedule(), schedule);

  return async () => {
    stop.abort();
    // Forced, because a graceful close waits for Redis. Another worker takes over a job that was running.
    await worker.close(true);
    client.disconnect();
  };
}
