import { type Metric, Registry } from "prom-client";
import { listConsumers } from "../features/feed/consumer-status.js";
import { readQueueLevels } from "../features/queues/queue-levels.js";
import type { Ask } from "../features/sales/storage/deadlines.js";
import { findOldestDeadline } from "../features/sales/storage/deadlines.js";
import type { Meter } from "../platform/metrics/meter.js";
import type { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { readClock } from "../platform/mysql/query.js";
import { FAMILIES, type Scrape } from "./metric-families.js";

/** Well inside Prometheus's default of 10 s for a scrape. */
const READ_TIMEOUT_MS = 2000;

/** Asked of MySQL, so that it also shows when no process is running the jobs. */
async function readOverdueMs(pool: ConnectionPool): Promise<number> {
  const ask: Ask = (statement) => pool.read((session) => session.one(statement), READ_TIMEOUT_MS);
  const oldest = await findOldestDeadline(ask);
  return oldest === null ? 0 : Date.parse(await ask(readClock)) - Date.parse(oldest);
}

/** Returns the function that gives Prometheus's text. Callers who ask at once share one scrape. */
export function exposeMetrics(
  meter: Meter,
  pool: ConnectionPool,
  isReady: () => Promise<boolean>,
): () => Promise<string> {
  const registry = new Registry();
  let scrape: Scrape;
  for (const [shortName, { type, help, read }] of Object.entries(FAMILIES)) {
    const name = `stockgate_${shortName}`;
    const get = (): object => {
      const values = read(scrape).map(({ suffix = "", ...sample }) => ({ metricName: name + suffix, ...sample }));
      return { name, help, type, values };
    };
    // A registry asks a metric only for this, and prom-client's classes cannot be given counts that exist already.
    registry.registerMetric({ name, get } as unknown as Metric);
  }

  const collect = async (): Promise<string> => {
    const [mysqlUp, overdueMs, consumers, queueLevels] = await Promise.all([
      isReady(),
      readOverdueMs(pool).catch(() => null),
      listConsumers(pool, READ_TIMEOUT_MS).catch(() => []),
      readQueueLevels(pool, READ_TIMEOUT_MS).catch(() => []),
    ]);
    scrape = { ...meter.levels(), tallies: meter.tallies, mysqlUp, overdueMs, consumers, queueLevels };
    return registry.metrics();
  };
  let underWay: Promise<string> | undefined;
  return () => {
    underWay ??= collect().finally(() => {
      underWay = undefined;
    });
    return underWay;
  };
}
