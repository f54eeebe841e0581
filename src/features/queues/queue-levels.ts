import { type SQL, sql } from "drizzle-orm";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { select } from "../../platform/mysql/query.js";
import { entries, queues } from "./tables.js";
import type { QueueSettings } from "./types.js";

/** The sums over all unfinished queues of one kind. */
export type QueueLevels = Pick<QueueSettings, "grants"> &
  Record<"open" | "waiting" | "absent" | "granted", number> & {
    /** How long a draw, or the end of a turn, has been due. */
    overdueMs: number;
  };

const sumOf = (state: string): SQL => sql`sum(json_extract(tally, ${`$.counts.${state}`}))`;

const findLevels = select(
  sql`select grants, count(*) as open,
      ${sumOf("waiting")} as waiting, ${sumOf("absent")} as absent, ${sumOf("granted")} as granted,
      timestampdiff(microsecond, min(case
        when draw_at is not null and not is_drawn then draw_at
        when grants = 'turn' then (select min(due_at) from ${entries} where queue = name and state = 'granted')
      end), utc_timestamp(3)) as overdue
    from ${queues} where is_finished = false group by grants`,
  ({ overdue, ...sums }: Omit<QueueLevels, "overdueMs"> & { overdue: number | null }): QueueLevels => {
    return { ...sums, overdueMs: Math.max(0, Number(overdue) / 1000) };
  },
);

/** Both kinds are always there, so that a chart shows 0 and not a gap. */
export async function readQueueLevels(pool: ConnectionPool, timeoutMs: number): Promise<QueueLevels[]> {
  const found = await pool.read((session) => session.one(findLevels), timeoutMs);
  const none = { open: 0, waiting: 0, absent: 0, granted: 0, overdueMs: 0 };
  return (["turn", "hold"] as const).map(
    (grants) => found.find((each) => each.grants === grants) ?? { grants, ...none },
  );
}
