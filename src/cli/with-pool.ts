import { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { toStartupError } from "../platform/mysql/failure.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import { mysqlUrl } from "./settings.js";

/** For commands that must work where a gateway would not start, such as on an unmigrated database. */
export async function withPool<Result>(
  work: (pool: ConnectionPool, database: string) => Promise<Result>,
): Promise<Result> {
  const options = toDriverOptions(mysqlUrl());
  const pool = new ConnectionPool(options, 2);
  try {
    return await work(pool, options.database ?? "");
  } catch (error) {
    throw toStartupError(error);
  } finally {
    await pool.close();
  }
}
