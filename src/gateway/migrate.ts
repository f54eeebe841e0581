import type { Given } from "../ledger/parse.js";
import { parse } from "../ledger/parse.js";
import type { MigrationProgress } from "../platform/mysql/migrator.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import { guardLogger } from "./guard-logger.js";
import { migrateDatabase } from "./migrate-database.js";
import { gatewayOptions, type MigrateOptions, standardErrorLogger } from "./options.js";

/**
 * Brings Stockgate's `sg_` tables up to date, and says how many migrations that took. Any number of processes may
 * call it at once, and a run that was killed is finished by the next. `onProgress` is called before each step, and
 * again between the chunks of a long one. If it throws, the run stops there.
 */
export async function migrate(
  options: Given<MigrateOptions>,
  onProgress?: (progress: MigrationProgress) => void,
): Promise<{ applied: number }> {
  // One options object can serve both this and `createGateway`.
  const { mysql, logger } = parse(gatewayOptions, options, "options");
  return {
    applied: await migrateDatabase(toDriverOptions(mysql), guardLogger(logger ?? standardErrorLogger), onProgress),
  };
}
