import { sql } from "drizzle-orm";
import type { Logger } from "../platform/logger.js";
import type { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { select } from "../platform/mysql/query.js";

const findRelaxedSettings = select(
  sql`select @@innodb_flush_log_at_trx_commit as innodb_flush_log_at_trx_commit,
    if(@@log_bin, @@sync_binlog, 1) as sync_binlog`,
  (row: Record<string, number>) => Object.keys(row).filter((name) => Number(row[name]) !== 1),
);

/** No client can make its own commits durable, and not everybody runs `doctor`. */
export async function warnOfDurability(pool: ConnectionPool, logger: Logger): Promise<void> {
  const relaxed = (await pool.one(findRelaxedSettings)).flat();
  if (relaxed.length > 0)
    logger.warn({}, `A crash of MySQL can lose sales that were answered. Set ${relaxed.join(" and ")} to 1.`);
}
