import { sql } from "drizzle-orm";
import { type Query, select } from "../../platform/mysql/query.js";
import { queues } from "./tables.js";

/** For each open waiting room, and each raffle before its draw, the skus that it keeps from the public now. */
export const findGuardedSkus: Query<string[][]> = select(
  sql`select skus from ${queues} where is_finished = false
    and (grants = 'turn' or (draw_at is not null and not is_drawn))
    and (starts_at is null or starts_at <= utc_timestamp(3))
    and (ends_at is null or ends_at > utc_timestamp(3))`,
  ({ skus }: { skus: string }): string[] => JSON.parse(skus),
);
