import { sql } from "drizzle-orm";
import { select } from "../../platform/mysql/query.js";
import { queues } from "./tables.js";

/**
 * The names of the open queues, less those that plainly have nothing to do. It looks at how the tally's text begins,
 * since parsing it would cost MySQL several times as much. A tally that is written otherwise counts as active.
 */
export const findActiveQueues = select(
  sql`select name from ${queues} where is_finished = false and if(
      draw_at is not null and not is_drawn,
      draw_at <= utc_timestamp(3),
      ends_at <= utc_timestamp(3)
        or tally not like if(grants = 'turn', '{"counts":{"waiting":0,"absent":0,"granted":0,%', '{"counts":{"waiting":0,%'))`,
  ({ name }: { name: string }) => name,
);
