import type { Fleet } from "../platform/metrics/fleet.js";
import type { Stats } from "../platform/metrics/stats.js";
import type { AnySchema, NoSchema } from "../platform/mysql/user/user-drizzle.js";
import type { CurrentWaits } from "../tools/lock-waits/current-waits.js";
import type { NoWriters } from "./call-options.js";
import type { LockCalls } from "./lock-calls.js";
import type { Methods } from "./methods.js";
import type { Consume } from "./start-feed.js";

/**
 * An ordinary "no" is a value with `ok: false`, and means that the call moved no stock. Bad input and a MySQL that
 * is away reject with a `StockgateError`; after `unavailable` or `outcome_unknown`, make the same call again.
 */
export interface Gateway<Schema extends AnySchema = NoSchema, Data = NoWriters>
  extends LockCalls<Schema>,
    Methods<Data> {
  readonly events: Methods<Data>["events"] & Consume<Schema>;

  /** This gateway's metrics, in Prometheus's text format. They hold no sku, user id or lock key. */
  metrics(): Promise<string>;
  /** This gateway's outcomes and health lines, and whether each lock in `observe` or `probe` is ready to move on. */
  stats(): Stats;
  /** The `stats` of every gateway on this database and Redis. Callers within 800 ms share one reading. */
  fleet(sku?: string | null): Promise<Fleet>;
  /** Who waits for whom in this database, in any process, and the transactions open over 1 s. Literals are hidden. */
  lockWaits(): Promise<CurrentWaits>;
  /** Whether MySQL commits a write. Redis does not count, since sales go on without it. */
  isReady(): Promise<boolean>;
  /** Refuses new calls, answers those under way, stops the jobs and closes every connection. */
  close(): Promise<void>;
}
