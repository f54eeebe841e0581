import { hash } from "node:crypto";
import { Queue, type QueueOptions } from "bullmq";
import pTimeout from "p-timeout";
import type { Logger } from "../../platform/logger.js";
import type { RedisLink } from "../../platform/redis/link.js";
import { openClient, type RedisClient, type RedisTarget } from "../../platform/redis/target.js";
import { repeat } from "../../platform/repeat.js";

export const QUEUE_NAME = "rebalance";
const SCAN_JOB = "scan";
const ITEM_JOB = "item";
const SCAN_EVERY_MS = 15_000;
const SEND_PAUSE_MS = 200;
const LAST_SEND_MS = 200;
/** The longest that a worker's blocking read lasts. */
export const JOB_WAIT_SECONDS = 1;
const DEAD_SOCKET_MS = JOB_WAIT_SECONDS * 1000 + 3000;

export type RebalanceJob = { sku?: string };

/** BullMQ's connections wait for Redis to come back, which is why nothing on the request path awaits them. */
export function openJobClient(target: RedisTarget): RedisClient {
  return openClient(target, {
    maxRetriesPerRequest: null,
    enableOfflineQueue: true,
    autoResendUnfulfilledCommands: true,
    commandTimeout: undefined,
    socketTimeout: DEAD_SOCKET_MS,
    // It needs INFO, and writes to the console at each connection that is denied that.
    enableReadyCheck: false,
  });
}

/** BullMQ's check of the version needs INFO, which hosted services often deny. */
export function jobOptions(
  connection: RedisClient,
  prefix: string,
): Pick<QueueOptions, "connection" | "prefix" | "skipVersionCheck"> {
  return { connection, prefix, skipVersionCheck: true };
}

/** The sending side of the rebalancer. Every gateway has one, whether or not it runs the jobs. */
export class RebalanceQueue {
  private readonly client: RedisClient;
  private queue: Queue<RebalanceJob>;
  private readonly requested = new Set<string>();
  private readonly stop = new AbortController();

  constructor(
    private readonly link: RedisLink,
    logger: Logger,
  ) {
    this.client = openJobClient(link.target);
    this.queue = this.openQueue();
    const { signal } = this.stop;
    void repeat(() => this.send(), { name: "Queueing a rebalance", pauseMs: SEND_PAUSE_MS, signal, logger });
  }

  /** Returns at once. Requests for one item are merged, here and in Redis. */
  request(sku: string): void {
    this.requested.add(sku);
  }

  /**
   * A flush or a failover can lose the schedule, and a worker whose clock is ahead puts it off by as much.
   * A new one starts with a scan, which makes up for lost jobs.
   */
  async restoreSchedule(): Promise<void> {
    this.followServer();
    const [schedule, [seconds]] = await Promise.all([this.queue.getJobScheduler(SCAN_JOB), this.client.time()]);
    if (schedule?.next && schedule.next < Number(seconds) * 1000 + 2 * SCAN_EVERY_MS) return;
    if (schedule) await this.queue.removeJobScheduler(SCAN_JOB);
    await this.queue.upsertJobScheduler(SCAN_JOB, { every: SCAN_EVERY_MS }, { name: SCAN_JOB, opts: { attempts: 1 } });
  }

  async close(): Promise<void> {
    this.stop.abort();
    await pTimeout(this.send(), { milliseconds: LAST_SEND_MS, message: false });
    this.client.disconnect();
    await this.queue.close();
  }

  private openQueue(): Queue<RebalanceJob> {
    const queue = new Queue<RebalanceJob>(QUEUE_NAME, {
      ...jobOptions(this.client, this.link.keys.jobsPrefix),
      streams: { events: { maxLen: 100 } },
      defaultJobOptions: {
        removeOnComplete: true,
        removeOnFail: true,
        attempts: 3,
        backoff: { type: "fixed", delay: 500 },
      },
    });
    // The commands that fail report for themselves.
    return queue.on("error", () => {});
  }

  /** The old queue's keys would never lapse. A gateway that still uses them takes their loss for a flush. */
  private followServer(): void {
    const old = this.queue;
    if (old.opts.prefix === this.link.keys.jobsPrefix) return;
    this.queue = this.openQueue();
    old
      .obliterate({ force: true })
      .finally(() => old.close())
      .catch((error: unknown) => this.link.reportJobError(error));
  }

  private async send(): Promise<void> {
    this.followServer();
    if (this.requested.size === 0) return;
    const skus = [...this.requested];
    this.requested.clear();
    const jobs = skus.map((sku) => {
      // A digest, since the id becomes part of a key. A running job may have read the shards too early to count.
      const deduplication = { id: hash("sha256", sku), keepLastIfActive: true };
      return { name: ITEM_JOB, data: { sku }, opts: { deduplication } };
    });
    try {
      await this.queue.addBulk(jobs);
    } catch (error) {
      for (const sku of skus) this.requested.add(sku);
      this.link.reportJobError(error);
    }
  }
}
