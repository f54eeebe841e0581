import { createConnection } from "mysql2/promise";
import { expect, onTestFinished } from "vitest";
import { ConnectionPool } from "../../src/platform/mysql/connection-pool.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";

export function poolOn(url) {
  const pool = new ConnectionPool(toDriverOptions(url), 2);
  onTestFinished(() => pool.close());
  return pool;
}

/** Somebody else's connection, ended with the test. */
export async function clientOn(url, ...statements) {
  const connection = await createConnection(toDriverOptions(url));
  connection.on("error", () => {});
  const id = connection.threadId;
  const run = async (text, values?) => (await connection.query(text, values))[0];
  onTestFinished(async () => {
    connection.destroy();
    // A connection that is waiting for a lock does not notice that its client has gone.
    const killer = await createConnection(toDriverOptions(url));
    await killer.query(`kill ${id}`).catch(() => {});
    await killer.end();
  });
  for (const statement of statements) await run(statement);

  /** Sends a statement, and resolves once it is waiting for a lock. `outcome` is its error code, or "done". */
  async function block(statement, sql) {
    const outcome = run(statement).then(
      () => "done",
      (error) => error.code,
    );
    const waiting = `select 1 from performance_schema.threads where processlist_id = ${id}
      and (processlist_state regexp '^(Waiting for (table|global|commit|backup)|User lock)'
        or thread_id in (select requesting_thread_id from performance_schema.data_lock_waits))`;
    await expect.poll(() => sql(waiting)).toHaveLength(1);
    return { outcome };
  }
  return { id, connection, run, block };
}

export const inTransaction = (url, ...statements) =>
  clientOn(url, "set transaction isolation level repeatable read", "begin", ...statements);

export const countTo = (count) =>
  `select n from json_table(concat('[', repeat('0,', ${count - 1}), '0]'), '$[*]' columns (n for ordinality)) as numbers`;
