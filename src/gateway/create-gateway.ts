import type { Engine } from "../engine/engine.js";
import { createImporter, type Importer } from "../features/items/import/importer.js";
import { auditItems } from "../features/support/audit.js";
import type { AuditItems } from "../features/support/types.js";
import { parse } from "../ledger/parse.js";
import { name } from "../ledger/values.js";
import { meters } from "../platform/metrics/meter.js";
import { statsOf } from "../platform/metrics/stats.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import type { AnySchema, NoSchema } from "../platform/mysql/user/user-drizzle.js";
import { withoutCaller } from "../platform/without-caller.js";
import { watchLockWaits } from "../tools/lock-waits/current-waits.js";
import type { Gateway } from "./gateway.js";
import { createMethods } from "./methods.js";
import { exposeMetrics } from "./metrics.js";
import { type DataOf, type GatewayOptions, gatewayOptions, type WritersFor } from "./options.js";
import { startParts } from "./start-parts.js";

/** Connects to a migrated MySQL database. Redis need not be up yet. */
export async function createGateway<
  Schema extends AnySchema = NoSchema,
  Writers extends WritersFor<Schema> = WritersFor<Schema>,
>(options: GatewayOptions<Schema, Writers>): Promise<Gateway<Schema, DataOf<Writers>>> {
  return (await startGateway(options)).gateway;
}

/** The gateway, and beside it what only the command line and the test helpers use. */
export async function startGateway<
  Schema extends AnySchema = NoSchema,
  Writers extends WritersFor<Schema> = WritersFor<Schema>,
>(
  options: GatewayOptions<Schema, Writers>,
): Promise<{ gateway: Gateway<Schema, DataOf<Writers>>; importer: Importer; auditItems: AuditItems; engine: Engine }> {
  const parts = await withoutCaller(() => startParts<Schema>(parse(gatewayOptions, options, "options")));
  const { calls, pools, engine, meter, isReady, stop } = parts;
  const methods = createMethods<DataOf<Writers>>(parts.context, calls);
  const metrics = exposeMetrics(meter, pools.reads, isReady);
  const lockWaits = watchLockWaits(pools.reads, toDriverOptions(options.mysql).database ?? null);
  let closed: Promise<void> | undefined;

  const gateway: Gateway<Schema, DataOf<Writers>> = {
    ...methods,
    ...parts.locks,
    events: { ...methods.events, consume: (...given) => withoutCaller(() => parts.feed.consume(...given)) },
    metrics: () => calls.read(metrics),
    stats: () => statsOf(meter),
    fleet: (sku) => calls.read(() => parts.rollCall.read(parse(name.nullish(), sku, "sku") ?? undefined)),
    lockWaits: () => calls.read(lockWaits),
    isReady: () => calls.read(isReady).catch(() => false),
    close: () => {
      closed ??= stop();
      return closed;
    },
  };
  meters.set(gateway, meter);
  const importer = createImporter(pools.longWork, engine, (work) => calls.read(work));
  return { gateway, importer, auditItems: (skus) => calls.read(() => auditItems(pools.longWork, skus)), engine };
}
