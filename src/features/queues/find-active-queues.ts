import { sql } from "drizzle-orm";
import { select } from "../../platform/mysql/query.js";
import { queues } from "./tables.js";

/** The names of the open queues, less those that plainly have nothing to do. */
export const findActiveQueues = select(
  sql`select name from ${queues} force index (sg_queues_wakes) where wakes_at <= utc_timestamp(3)`,
  ({ name }: { name: string }) => name,
);
