import { byOf } from "../domain/attribution.js";
import type { Change, Result } from "../domain/command.js";
import { toAmend } from "../domain/commands/amend.js";
import { toRefund } from "../domain/commands/refund.js";
import * as inputs from "../domain/inputs.js";
import { toNewItem } from "../domain/item-settings.js";
import { parse } from "../domain/parse.js";
import type { Busy } from "../domain/types.js";
import { key, name } from "../domain/values.js";
import type { Engine } from "../engine/engine.js";
import { Pace } from "../feed/pace.js";
import { createImporter, type Importer } from "../inventory/importer.js";
import { adjustItem, createItem, updateItem } from "../inventory/items.js";
import { rebalanceItem } from "../inventory/rebalance.js";
import { beginRehearsal, endRehearsal } from "../inventory/rehearsals.js";
import { setItemStock } from "../inventory/set-stock.js";
import { meters } from "../metrics/meter.js";
import { exposeMetrics } from "../metrics/metrics.js";
import { statsOf } from "../metrics/stats.js";
import { toDriverOptions } from "../mysql/target.js";
import type { AnySchema, NoSchema } from "../mysql/user/user-drizzle.js";
import { withoutCaller } from "../mysql/without-caller.js";
import { watchLockWaits } from "../tools/lock-waits/current-waits.js";
import { wayOf } from "./call-options.js";
import { endingCalls } from "./ending-calls.js";
import type { Gateway } from "./gateway.js";
import { type DataOf, type GatewayOptions, gatewayOptions, type WritersFor } from "./options.js";
import { startParts } from "./start-parts.js";
import { startReads } from "./start-reads.js";
import { refuseExtraArguments } from "./strict-arguments.js";
import { supportCalls } from "./support-calls.js";

/** Somebody is waiting for a lookup. */
const REST_PER_MS_OF_INDEXING = 2;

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
): Promise<{ gateway: Gateway<Schema, DataOf<Writers>>; importer: Importer; engine: Engine }> {
  const parts = await withoutCaller(() => startParts<Schema>(parse(gatewayOptions, options, "options")));
  const { calls, pools, engine, reservations, meter, isReady, stop } = parts;
  const skuOf = (sku: string): string => parse(name, sku, "sku");
  const idOf = (id: string): string => parse(key, id, "id");
  const { writerNames } = engine.ports.store;
  const writeWith = <Value>(options: unknown, operation: () => Promise<Value>): Promise<Value | Busy> =>
    Object(options).tx ? calls.writeAsCaller(operation) : calls.write(operation);
  const change = <C extends Change>(id: string, options: unknown, changeOf: () => C): Promise<Result<C>> =>
    writeWith(options, () => reservations.change(idOf(id), changeOf(), wayOf(options, writerNames)));
  const indexing = new Pace(pools.reads, REST_PER_MS_OF_INDEXING, parts.closing);
  const reads = startReads(engine, pools, indexing);
  const metrics = exposeMetrics(meter, pools.reads, isReady);
  const lockWaits = watchLockWaits(pools.reads, toDriverOptions(options.mysql).database ?? null);
  const { cancel, reopen, archive, ...endings } = endingCalls(calls, engine, pools, parts.closing);
  let closed: Promise<void> | undefined;

  const gateway: Gateway<Schema, DataOf<Writers>> = {
    reserve: (input, options) =>
      writeWith(options, () =>
        reservations.reserve(parse(inputs.reserveInput, input, "input"), wayOf(options, writerNames)),
      ),
    confirm: (id, input, options) =>
      change(id, options, () => ({
        kind: "confirm",
        paymentId: parse(inputs.confirmInput, input ?? {}, "input").paymentId ?? null,
      })),
    release: (id, options) => change(id, options, () => ({ kind: "release" })),
    extend: (id, input, options) =>
      change(id, options, () => {
        const { holdMs, revive } = parse(inputs.extendInput, input, "input");
        return { kind: "extend", holdMs, revive: revive ?? false };
      }),
    amend: (id, input, options) => change(id, options, () => toAmend(parse(inputs.amendInput, input, "input"))),
    refund: (id, input, options) => change(id, options, () => toRefund(parse(inputs.refundInput, input, "input"))),
    items: {
      cancel,
      reopen,
      archive,
      create: (given) =>
        calls.write(() => {
          const input = parse(inputs.createItemRequest, given, "input");
          return createItem(pools.reads, engine, toNewItem(input), byOf(input));
        }),
      get: (sku) => calls.read(() => reads.item(skuOf(sku))),
      getMany: (skus) => calls.read(() => Promise.all(parse(inputs.skuList, skus, "skus").map(reads.item))),
      list: (query) => calls.read(() => reads.items(parse(inputs.listItemsQuery, query ?? {}, "query"))),
      update: (sku, changes) =>
        calls.write(() =>
          updateItem(pools.reads, engine, skuOf(sku), parse(inputs.updateItemInput, changes, "changes")),
        ),
      adjust: (sku, input) =>
        calls.write(() => adjustItem(pools.reads, engine, skuOf(sku), parse(inputs.adjustInput, input, "input"))),
      setStock: (sku, input) =>
        calls.write(() => setItemStock(pools.reads, engine, skuOf(sku), parse(inputs.setStockInput, input, "input"))),
      units: (sku) => calls.read(() => reads.units(skuOf(sku))),
      availability: (sku) => calls.read(() => reads.availability(skuOf(sku))),
      audit: (sku) => calls.read(() => reads.audit(skuOf(sku))),
      rebalance: (sku) => calls.write(() => rebalanceItem(pools.reads, engine, skuOf(sku))),
    },
    reservations: {
      ...supportCalls(calls, engine, indexing, reads.reservation),
      get: (id) => calls.read(() => reads.reservation(idOf(id))),
      list: (query) => calls.read(() => reads.reservations(parse(inputs.listReservationsQuery, query ?? {}, "query"))),
    },
    queues: parts.queues,

    rehearsals: {
      begin: (input) =>
        calls.write(() => beginRehearsal(pools.longWork, engine, parse(inputs.rehearsalInput, input, "input"))),
      end: (sku) => calls.write(() => endRehearsal(pools.longWork, engine, skuOf(sku))),
    },
    events: {
      list: (query) => calls.read(() => reads.events(parse(inputs.listEventsQuery, query ?? {}, "query"))),
      consume: (...given) => withoutCaller(() => parts.feed.consume(...given)),
    },
    consumers: parts.feed.consumers,
    webhooks: parts.feed.webhooks,
    ...parts.locks,
    ...endings,
    metrics: () => calls.read(metrics),
    stats: () => statsOf(meter),
    fleet: () => calls.read(() => parts.rollCall.read()),
    lockWaits: () => calls.read(lockWaits),
    isReady: () => calls.read(isReady).catch(() => false),
    close: () => {
      closed ??= stop();
      return closed;
    },
  };
  refuseExtraArguments(gateway);
  meters.set(gateway, meter);
  const importer = createImporter(pools.longWork, engine, (work) => calls.read(work));
  return { gateway, importer, engine };
}
