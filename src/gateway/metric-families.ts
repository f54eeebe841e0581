import type { ConsumerStatus } from "../features/feed/consumers.js";
import type { QueueLevels } from "../features/queues/queue-levels.js";
import type { Histogram } from "../platform/metrics/histogram.js";
import type { Levels } from "../platform/metrics/meter.js";
import { nextStageFor, outcomesOf } from "../platform/metrics/stats.js";
import type { Tally } from "../platform/metrics/tally.js";

/** What one scrape is made from. `overdueMs` is null if MySQL did not say. */
export type Scrape = Levels & {
  tallies: Tally[];
  mysqlUp: boolean;
  overdueMs: number | null;
  consumers: ConsumerStatus[];
  queueLevels: QueueLevels[];
};

export type Sample = { suffix?: string; labels?: Record<string, string | number>; value: number };
export type Family = { type: "counter" | "gauge" | "histogram"; help: string; read(scrape: Scrape): Sample[] };

type Count = { [Field in keyof Tally]: Tally[Field] extends number ? Field : never }[keyof Tally];
type Spread = { [Field in keyof Tally]: Tally[Field] extends Histogram ? Field : never }[keyof Tally];
type Of = "items" | "items and locks";

function perSubject(type: Family["type"], help: string, of: Of, samplesOf: (tally: Tally) => Sample[]): Family {
  const read = ({ tallies }: Scrape): Sample[] =>
    tallies
      .filter(({ subject }) => of !== "items" || subject.kind === "item")
      .flatMap((tally) => samplesOf(tally).map((each) => ({ ...each, labels: { ...tally.subject, ...each.labels } })));
  return { type, help, read };
}

function counter(field: Count, of: Of, help: string): Family {
  return perSubject("counter", help, of, (tally) => [{ value: tally[field] }]);
}

function histogram(field: Spread, of: Of, help: string): Family {
  const divisor = field.endsWith("Ms") ? 1000 : 1;
  return perSubject("histogram", help, of, (tally) => {
    const { bounds, counts, count, sum } = tally[field];
    let upToHere = 0;
    const buckets = counts.map((inBucket, index): Sample => {
      const bound = bounds[index];
      upToHere += inBucket;
      return { suffix: "_bucket", labels: { le: bound === undefined ? "+Inf" : bound / divisor }, value: upToHere };
    });
    return [...buckets, { suffix: "_sum", value: sum / divisor }, { suffix: "_count", value: count }];
  });
}

function single(type: Family["type"], help: string, read: (scrape: Scrape) => number | boolean | null): Family {
  return { type, help, read: (scrape) => [read(scrape)].flatMap((value) => (value === null ? [] : { value: +value })) };
}

function perConsumer(help: string, read: (status: ConsumerStatus) => number): Family {
  const sampleOf = (status: ConsumerStatus): Sample => ({
    labels: { kind: status.kind, name: status.name },
    value: read(status),
  });
  return { type: "gauge", help, read: ({ consumers }) => consumers.map(sampleOf) };
}

/** Never by name: a queue's name is often a sku or an unannounced sale's, and there can be one for every item. */
function perKindOfQueue(help: string, samplesOf: (levels: QueueLevels) => Sample[]): Family {
  const labelled = (levels: QueueLevels): Sample[] =>
    samplesOf(levels).map(({ labels, value }) => ({ labels: { grants: levels.grants, ...labels }, value }));
  return { type: "gauge", help, read: ({ queueLevels }) => queueLevels.flatMap(labelled) };
}

const BOTH = "items and locks";

/** By name, less the prefix. */
export const FAMILIES: Record<string, Family> = {
  calls_total: perSubject("counter", "Answered calls, by call and code.", BOTH, (tally) =>
    outcomesOf(tally).map(({ call, code, count }) => ({ labels: { call, code }, value: count })),
  ),
  reserve_seconds: histogram("reserveMs", "items", "From a call of reserve to its answer."),
  lock_wait_seconds: histogram("waitMs", BOTH, "Until a round or a lock attempt had its locks, or gave up."),
  lock_hold_seconds: histogram("holdMs", BOTH, "From having the locks to the end of the transaction."),
  lock_timeouts_total: counter("timeouts", BOTH, "Calls that ended in busy or timeout."),
  version_conflicts_total: counter("versionConflicts", BOTH, "Callbacks that ended in version_conflict."),
  deadlocks_total: counter("deadlocks", BOTH, "Rounds and callbacks that MySQL rolled back to end a deadlock."),
  gate_refusals_total: counter("gateRefusals", BOTH, "Rounds and lock attempts that gave up at a Redis gate."),
  gate_losses_total: counter("gateLosses", BOTH, "Transactions rolled back because their gate was lost."),
  round_size: histogram("roundSize", "items", "Calls in each committed round."),
  redis_repairs_total: counter("counterRepairs", "items", "Times that a Redis counter was set from MySQL."),
  borrows_total: counter("borrows", "items", "Calls that won after their round went back for the other shards."),
  rebalances_total: counter("rebalances", "items", "Rebalances that moved stock."),
  expiry_lag_seconds: histogram("expiryLagMs", "items", "From a hold's deadline to its expiry."),
  lock_next_stage: perSubject("gauge", "1 for the verdict on a lock in observe or probe.", BOTH, (tally) => {
    const stage = nextStageFor(tally);
    return (stage ? ["ready", "not_ready", "too_few_attempts"] : []).map((verdict) => ({
      labels: { verdict },
      value: Number(verdict === stage?.verdict),
    }));
  }),
  queue_depth: {
    type: "gauge",
    help: "Calls that have no answer yet.",
    read: ({ queues }) => Object.entries(queues).map(([queue, value]) => ({ labels: { queue }, value })),
  },
  redis_breaker_open: single("gauge", "1 while sales go on without Redis.", ({ breaker }) => breaker?.open ?? null),
  redis_breaker_trips_total: single("counter", "Times that it opened.", ({ breaker }) => breaker?.trips ?? null),
  owned_items: single("gauge", "Items for which this gateway serves the others.", ({ ownedSkus }) => ownedSkus.length),
  forwarded_calls_total: single("counter", "Calls sent to an item's owner.", ({ forwardedCalls }) => forwardedCalls),
  consumer_behind_events: perConsumer("Events past a consumer's or webhook's cursor.", ({ behind }) => behind),
  consumer_lag_seconds: perConsumer("The age of the oldest of those events, or 0.", ({ lagMs }) => lagMs / 1000),
  consumer_stalled_seconds: perConsumer(
    "How long events have waited without the cursor moving, or 0.",
    ({ stalledMs }) => stalledMs / 1000,
  ),
  consumer_failures: perConsumer("Failures in a row.", ({ failures }) => failures),
  consumer_set_aside_events: perConsumer("Events that a webhook has given up on.", ({ setAside }) => setAside),
  open_queues: perKindOfQueue("Waiting rooms and waiting lists that have not finished.", ({ open }) => [
    { value: open },
  ]),
  entries: perKindOfQueue("Their live entries. Absent ones have been passed over, and keep their places.", (levels) =>
    (["waiting", "absent", "granted"] as const).map((state) => ({ labels: { state }, value: levels[state] })),
  ),
  oldest_overdue_grant_seconds: perKindOfQueue(
    "How long a draw, or the passing on of a turn, has been due, or 0.",
    ({ overdueMs }) => [{ value: overdueMs / 1000 }],
  ),
  mysql_up: single("gauge", "1 if MySQL answered during this scrape.", ({ mysqlUp }) => mysqlUp),
  oldest_overdue_hold_seconds: single(
    "gauge",
    "How long the oldest hold in the database is past its deadline, or 0.",
    ({ overdueMs }) => overdueMs && overdueMs / 1000,
  ),
};
