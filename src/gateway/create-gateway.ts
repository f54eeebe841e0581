import type { Engine } from "../engine/engine.js";
import type { FeedIndex } from "../features/feed/feed-index.js";
import { listEventsQuery } from "../features/feed/inputs.js";
import { Pace } from "../features/feed/pace.js";
import { adjustItem, setItemStock, updateItem } from "../features/items/change-item.js";
import { createItem } from "../features/items/create-item.js";
import { createImporter, type Importer } from "../features/items/import/importer.js";
import {
  adjustInput,
  createItemRequest,
  listItemsQuery,
  setStockInput,
  skuList,
  updateItemInput,
} from "../features/items/inputs.js";
import { toNewItem } from "../features/items/new-item.js";
import { rebalanceItem } from "../features/items/rebalance.js";
import { beginRehearsal, endRehearsal, rehearsalInput } from "../features/retention/rehearsals.js";
import { toAmend } from "../features/sales/commands/amend.js";
import { toRefund } from "../features/sales/commands/refund.js";
import {
  amendInput,
  confirmInput,
  extendInput,
  listReservationsQuery,
  refundInput,
  reserveInput,
} from "../features/sales/inputs.js";
import type { Change } from "../features/sales/on-reservation.js";
import { notePayBacks } from "../features/support/index-pay-backs.js";
import type { Result } from "../ledger/command.js";
import { byOf } from "../ledger/events.js";
import { parse } from "../ledger/parse.js";
import type { Busy } from "../ledger/refusals.js";
import { key, name } from "../ledger/values.js";
import { meters } from "../platform/metrics/meter.js";
import { statsOf } from "../platform/metrics/stats.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import type { AnySchema, NoSchema } from "../platform/mysql/user/user-drizzle.js";
import { withoutCaller } from "../platform/without-caller.js";
import { watchLockWaits } from "../tools/lock-waits/current-waits.js";
import { wayOf } from "./call-options.js";
import { endingCalls } from "./ending-calls.js";
import type { Gateway } from "./gateway.js";
import { exposeMetrics } from "./metrics.js";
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
  const indexing: FeedIndex = {
    pace: new Pace(pools.reads, REST_PER_MS_OF_INDEXING, parts.closing),
    builders: [notePayBacks],
  };
  const reads = startReads(engine, pools, indexing);
  const metrics = exposeMetrics(meter, pools.reads, isReady);
  const lockWaits = watchLockWaits(pools.reads, toDriverOptions(options.mysql).database ?? null);
  const { cancel, reopen, archive, ...endings } = endingCalls(calls, engine, pools, indexing);
  let closed: Promise<void> | undefined;

  const gateway: Gateway<Schema, DataOf<Writers>> = {
    reserve: (input, options) =>
      writeWith(options, () => reservations.reserve(parse(reserveInput, input, "input"), wayOf(options, writerNames))),
    confirm: (id, input, options) =>
      change(id, options, () => ({
        kind: "confirm",
        paymentId: parse(confirmInput, input ?? {}, "input").paymentId ?? null,
      })),
    release: (id, options) => change(id, options, () => ({ kind: "release" })),
    extend: (id, input, options) =>
      change(id, options, () => {
        const { holdMs, revive } = parse(extendInput, input, "input");
        return { kind: "extend", holdMs, revive: revive ?? false };
      }),
    amend: (id, input, options) => change(id, options, () => toAmend(parse(amendInput, input, "input"))),
    refund: (id, input, options) => change(id, options, () => toRefund(parse(refundInput, input, "input"))),
    items: {
      cancel,
      reopen,
      archive,
      create: (given) =>
        calls.write(() => {
          const input = parse(createItemRequest, given, "input");
          return createItem(pools.reads, engine, toNewItem(input), byOf(input));
        }),
      get: (sku) => calls.read(() => reads.item(skuOf(sku))),
      getMany: (skus) => calls.read(() => Promise.all(parse(skuList, skus, "skus").map(reads.item))),
      list: (query) => calls.read(() => reads.items(parse(listItemsQuery, query ?? {}, "query"))),
      update: (sku, changes) =>
        calls.write(() => updateItem(pools.reads, engine, skuOf(sku), parse(updateItemInput, changes, "changes"))),
      adjust: (sku, input) =>
        calls.write(() => adjustItem(pools.reads, engine, skuOf(sku), parse(adjustInput, input, "input"))),
      setStock: (sku, input) =>
        calls.write(() => setItemStock(pools.reads, engine, skuOf(sku), parse(setStockInput, input, "input"))),
      units: (sku) => calls.read(() => reads.units(skuOf(sku))),
      availability: (sku) => calls.read(() => reads.availability(skuOf(sku))),
      audit: (sku) => calls.read(() => reads.audit(skuOf(sku))),
      rebalance: (sku) => calls.write(() => rebalanceItem(pools.reads, engine, skuOf(sku))),
    },
    reservations: {
      ...supportCalls(calls, engine, indexing, reads.reservation),
      get: (id) => calls.read(() => reads.reservation(idOf(id))),
      list: (query) => calls.read(() => reads.reservations(parse(listReservationsQuery, query ?? {}, "query"))),
    },
    queues: parts.queues,

    rehearsals: {
      begin: (input) =>
        calls.write(() => beginRehearsal(pools.longWork, engine, parse(rehearsalInput, input, "input"))),
      end: (sku) => calls.write(() => endRehearsal(pools.longWork, engine, skuOf(sku))),
    },
    events: {
      list: (query) => calls.read(() => reads.events(parse(listEventsQuery, query ?? {}, "query"))),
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
