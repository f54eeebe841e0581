import { sql } from "drizzle-orm";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { type Query, select } from "../../platform/mysql/query.js";
import { transact } from "../../platform/mysql/transaction.js";
import { findItems } from "../items/item-queries.js";
import { reservations } from "../sales/storage/tables.js";
import { findQueues } from "./queue-reads.js";
import { unknownQueue } from "./refusals.js";
import { entries } from "./tables.js";
import type { QueueAudit, StoredQueue, StoredState } from "./types.js";

const AUDIT_TIMEOUT_MS = 120_000;
const MAX_USERS_LISTED = 10;

type Counts = Record<string, number>;

function countBy(queue: string, column: "state" | "bucket" | "cart", state?: StoredState): Query<Counts> {
  const rows = select(
    sql`select ${sql.raw(column)} as value, count(*) as count from ${entries}
      where queue = ${queue} ${state && sql`and state = ${state}`} group by value`,
    ({ value, count }: { value: string; count: number }) => [value, count] as const,
  );
  return { sql: rows.sql, read: (result) => Object.fromEntries(rows.read(result)) };
}

function findGrantsWithoutHold(queue: string): Query<string[]> {
  return select(
    sql`select entry.user_id from ${entries} as entry left join ${reservations} as hold on hold.id = entry.reservation_id
      where queue = ${queue} and state = 'granted' and reservation_id is not null and not hold.status <=> 'held'
      limit ${MAX_USERS_LISTED}`,
    (row: { user_id: string }) => row.user_id,
  );
}

function* differences(what: string, tallied: Counts, counted: Counts): Generator<QueueAudit["problems"][number]> {
  for (const key of new Set([...Object.keys(tallied), ...Object.keys(counted)])) {
    const [said, found] = [tallied[key] ?? 0, counted[key] ?? 0];
    if (said !== found)
      yield { check: "counts", message: `The queue counts ${said} entries in ${what} ${key}, but has ${found}.` };
  }
}

const waitingByCart = ({ tally }: StoredQueue): Counts =>
  Object.fromEntries(Object.entries(tally.carts).map(([cart, { waiting }]) => [cart, waiting]));

/** Checks a queue against its entries, their holds and its items, in one snapshot and without locks. */
export function auditQueue(pool: ConnectionPool, name: string): Promise<QueueAudit> {
  return transact(pool, { timeoutMs: AUDIT_TIMEOUT_MS, isolation: "repeatable read" }, async (session) => {
    const [queue] = await session.one(findQueues([name]));
    if (!queue) return { ...unknownQueue(name), problems: [{ check: "exists", message: unknownQueue(name).message }] };
    const [states, buckets, carts, unheld, items] = await session.all([
      countBy(name, "state"),
      countBy(name, "bucket", "waiting"),
      countBy(name, "cart", "waiting"),
      findGrantsWithoutHold(name),
      findItems(queue.skus),
    ]);
    const problems = [
      ...differences("the state", queue.tally.counts, states),
      ...differences("the stretch of places", queue.tally.buckets, buckets),
      ...(queue.grants === "hold" ? differences("wait for cart", waitingByCart(queue), carts) : []),
    ];
    for (const userId of unheld)
      problems.push({ check: "holds", message: `User "${userId}" has a grant, but not its hold.` });
    for (const { settings } of queue.isFinished ? [] : items) {
      if (!settings.queues.includes(name))
        problems.push({ check: "items", message: `"${settings.sku}" is not guarded by the queue.` });
    }
    return { ok: problems.length === 0, problems };
  });
}
