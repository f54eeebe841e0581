import { randomUUID } from "node:crypto";
import { type SQL, sql } from "drizzle-orm";
import type { PoolConnection } from "mysql2";
import pTimeout from "p-timeout";
import type { ConnectionPool } from "../connection-pool.js";
import { write } from "../query.js";

const KILL_WAIT_MS = 250;

/** A named lock that the connection holds for life. A thread id could be somebody else's after a restart. */
const tags = new WeakMap<PoolConnection, string>();

/** An assignment for a SET statement, after which `killTagged` can find the connection. */
export function takeTag(connection: PoolConnection): SQL {
  const tag = tags.get(connection) ?? `stockgate:${randomUUID()}`;
  tags.set(connection, tag);
  return sql`@stockgate_tag = coalesce(is_used_lock(${tag}), get_lock(${tag}, 0))`;
}

/** MySQL does not notice a dropped connection while its statement runs, and keeps its locks until then. */
export async function killTagged(control: ConnectionPool, connection: PoolConnection): Promise<void> {
  // It fails if the connection has already gone, or the server has. Either way the locks are free, or will be.
  const killing = control.one(write(sql`kill is_used_lock(${tags.get(connection) ?? null})`)).catch(() => {});
  await pTimeout(killing, { milliseconds: KILL_WAIT_MS, message: false });
}
