import type { Given } from "../domain/given.js";
import { parse } from "../domain/parse.js";
import { toDriverOptions } from "../mysql/target.js";
import { migrateDatabase } from "../store/migrate.js";
import { guardLogger } from "./guard-logger.js";
import { gatewayOptions, type MigrateOptions, standardErrorLogger } from "./options.js";

/**
 * Brings Stockgate's `sg_` tables up to date, and says how many migrations that took. Any number of processes may
 * call it at once, and a run that was killed is finished by the next.
 */
export async function migrate(options: Given<MigrateOptions>): Promise<{ applied: number }> {
  // One options object can serve both this and `createGateway`.
  const { mysql, logger } = parse(gatewayOptions, options, "options");
  return { applied: await migrateDatabase(toDriverOptions(mysql), guardLogger(logger ?? standardErrorLogger)) };
}
