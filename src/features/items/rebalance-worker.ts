import { setTimeout as sleep } from "node:timers/promises";
import { type Job, Worker } from "bullmq";
import { codeOf } from "../../ledger/errors.js";
import type { Logger } from "../../platform/logger.js";
import type { RedisLink } from "../../platform/redis/link.js";
import { startSweep } from "../../platform/repeat.js";
import {
  JOB_WAIT_SECONDS,
  jobOptions,
  openJobClient,
  QUEUE_NAME,
  type RebalanceJob,
  type RebalanceQueue,
} from "./rebalance-queue.js";
import type { RebalanceResult } from "./types.js";

const SCHEDULE_CHECK_PAUSE_MS = 2000;
const PREFIX_CHECK_PAUSE_MS = 500;
const RESTART_PAUSE_MS = 1000;
/** A healthy worker that has no job asks for one each second. */
const PARKED_AFTER_MS = 6000;

export type RebalanceWork = {
  findSkusRunningLow(): Promise<string[]>;
  rebalance(sku: string): Promise<RebalanceResult>;
};

/** A worker that is closed while Redis is away keeps its process alive until its wait for a job is up. */
class BrieflyWaitingWorker extends Worker<RebalanceJob> {
  /** When it last asked for a job, or ended one. */
  activeAt = performance.now();

  protected override getBlockTimeout(blockUntil: number): number {
    this.activeAt = performance.now();
    return Math.min(super.getBlockTimeout(blockUntil), JOB_WAIT_SECONDS);
  }
}

type Redis = { link: RedisLink; queue: RebalanceQueue };

/**
 * A job names an item and carries no figures, so one that runs twice or late is harmless. Returns its stopper.
 * BullMQ asks again at once when Redis refuses a command, so a worker is closed at its first error, and another is
 * opened after a pause. So is one that has stopped asking: after a Cluster's master froze, it can wait for ever to
 * reconnect, and reports nothing.
 */
export function startRebalanceWorker(redis: Redis, work: RebalanceWork, logger: Logger): () => Promise<void> {
  const { link, queue } = redis;
  const runJob = async ({ data: { sku } }: Job<RebalanceJob>): Promise<void> => {
    if (sku === undefined) {
      for (const low of await work.findSkusRunningLow()) queue.request(low);
      return;
    }
    const result = await work.rebalance(sku);
    if (result.ok && result.moved > 0) logger.info({ sku, moved: result.moved }, "Rebalanced an item's shards.");
    if (!result.ok && result.code === "busy") throw new Error(result.message);
  };

  const runWorker = async (stopping: AbortSignal): Promise<void> => {
    const [client, prefix] = [openJobClient(link.target), link.keys.jobsPrefix];
    let running = 0;
    const runCounted = (job: Job<RebalanceJob>): Promise<void> => {
      running += 1;
      return runJob(job).finally(() => {
        running -= 1;
        worker.activeAt = performance.now();
      });
    };
    const isParked = (): boolean => running === 0 && performance.now() - worker.activeAt > PARKED_AFTER_MS;
    const worker: BrieflyWaitingWorker = new BrieflyWaitingWorker(QUEUE_NAME, runCounted, {
      ...jobOptions(client, prefix),
      // Jobs mostly wait for a round that they share, and a blocked item must not take the only place.
      concurrency: 32,
      // A dead worker's jobs come back in seconds, not BullMQ's default minute.
      lockDuration: 3000,
      stalledInterval: 1000,
      runRetryDelay: 500,
    });
    const ended = new AbortController();
    const end = (error?: unknown): void => {
      link.reportJobError(error);
      ended.abort();
    };
    stopping.addEventListener("abort", end, { signal: ended.signal });
    worker.on("error", end).on("failed", (job, error) => {
      // A closing gateway refuses calls before it stops its jobs, and an outage of MySQL is logged elsewhere.
      if (codeOf(error) !== "unavailable" && !stopping.aborted)
        logger.warn({ sku: job?.data.sku }, `A rebalance job failed: ${error.message}`);
    });

    while (!ended.signal.aborted && prefix === link.keys.jobsPrefix && !isParked()) {
      await sleep(PREFIX_CHECK_PAUSE_MS, undefined, { signal: ended.signal }).catch(() => {});
    }
    ended.abort();
    // Forced, because a graceful close waits for Redis. Another worker takes over a job that was running.
    await worker.close(true).finally(() => client.disconnect());
  };

  // While the breaker is open, its probe is the only one to ask.
  const runWhileRedisWorks = async (stopping: AbortSignal): Promise<void> => {
    if (!link.breaker.open) await runWorker(stopping);
  };
  const stopWorker = startSweep(runWhileRedisWorks, { name: "The rebalancer", pauseMs: RESTART_PAUSE_MS, logger });
  const schedule = (): Promise<void> => queue.restoreSchedule().catch((error: unknown) => link.reportJobError(error));
  const stopSchedule = startSweep(schedule, {
    name: "Scheduling the rebalancer",
    pauseMs: SCHEDULE_CHECK_PAUSE_MS,
    logger,
  });
  return () => {
    // Not awaited, since it waits for as long as Redis is away.
    void stopSchedule();
    return stopWorker();
  };
}
