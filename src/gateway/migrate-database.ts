import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import type { PoolOptions } from "mysql2";
import { installation, secrets } from "../features/feed/tables.js";
import { codeOf, StockgateError } from "../ledger/errors.js";
import type { Logger } from "../platform/logger.js";
import { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { toStartupError } from "../platform/mysql/failure.js";
import {
  applyMigrations,
  type MigrationProgress,
  pendingMigrations,
  readProgress,
  refuseLaterRelease,
} from "../platform/mysql/migrator.js";
import { select, write } from "../platform/mysql/query.js";
import { MIGRATIONS } from "./migrations.js";
import { createPushGuard } from "./push-guard.js";

const TIMEOUT_MS = 24 * 60 * 60 * 1000;
/** For each statement that another connection keeps from its table. */
const PATIENCE_MS = 60_000;

/** Without the key for messages, gateways would take turns for good and nobody would know why. */
const readInstallationId = select(
  sql`select id from ${installation}, ${secrets} where name = 'messages'`,
  (row: { id: string }) => row.id,
);

/** Returns how many migrations it applied. */
export async function migrateDatabase(
  options: PoolOptions,
  logger: Logger,
  onProgress?: (progress: MigrationProgress) => void,
): Promise<number> {
  const pool = new ConnectionPool(options, 1);
  const patience = { forMs: PATIENCE_MS, warn: (message: string) => logger.warn({}, message) };
  try {
    return await pool.use(TIMEOUT_MS, async (session) => {
      const applied = await applyMigrations(session, options.database ?? "", MIGRATIONS, patience, onProgress);
      await createPushGuard(session, patience);
      await session.one(write(sql`insert ignore into ${secrets} values ('messages', ${randomBytes(32)})`));
      await session.one(write(sql`insert ignore into ${installation} values (1, ${randomBytes(8).toString("hex")})`));
      return applied;
    });
  } catch (error) {
    throw toStartupError(error);
  } finally {
    await pool.close();
  }
}

/** Returns the installation id. */
export async function requireMigrated(pool: ConnectionPool): Promise<string> {
  try {
    const [recorded, [id]] = await pool.read((session) => session.all([readProgress, readInstallationId]));
    refuseLaterRelease(MIGRATIONS, recorded);
    if (id !== undefined && pendingMigrations(MIGRATIONS, recorded).length === 0) return id;
  } catch (error) {
    if (codeOf(error) !== "ER_NO_SUCH_TABLE") throw toStartupError(error);
  }
  const message = "The database is not migrated. Run `stockgate migrate`, or call migrate({ mysql }).";
  throw new StockgateError("not_migrated", message);
}
