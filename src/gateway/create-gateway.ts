import { auditItem } from "../diagnostics/audit.js";
import { watchLockWaits } from "../diagnostics/current-waits.js";
import { exposeMetrics } from "../diagnostics/metrics.js";
import { statsOf } from "../diagnostics/stats.js";
import type { Change } from "../domain/commands.js";
import * as inputs from "../domain/inputs.js";
import { toNewItem } from "../domain/item-settings.js";
import { parse } from "../domain/parse.js";
import type { ReservationResult } from "../domain/types.js";
import { key, name } from "../domain/values.js";
import { pageOfEvents } from "../inventory/events.js";
import { adjustItem, createItem, getItem, pageOfItems, updateItem } from "../inventory/items.js";
import { pageOfReservations } from "../inventory/lookups.js";
import { rebalanceItem } from "../inventory/rebalance-item.js";
import { beginRehearsal, endRehearsal } from "../inventory/rehearsals.js";
import { toRefund } from "../inventory/reservations.js";
import { toDriverOptions } from "../mysql/target.js";
import type { AnySchema, NoSchema } from "../mysql/user-drizzle.js";
import { transactionIn } from "./call-options.js";
import { countStrays } from "./count-strays.js";
import type { Gateway } from "./gateway.js";
import { InFlight } from "./in-flight.js";
import { type GatewayOptions, gatewayOptions } from "./options.js";
import { startParts } from "./start-parts.js";

/** Connects to a migrated MySQL database. Redis need not be up yet. */
export async function createGateway<Schema extends AnySchema = NoSchema>(
  options: GatewayOptions<Schema>,
): Promise<Gateway<Schema>> {
  const calls = new InFlight();
  const parts = await startParts<Schema>(parse(gatewayOptions, options, "options"), calls);
  const { pools, writePath, reservations, meter, isReady, stop } = parts;
  const skuOf = (sku: string): string => parse(name, sku, "sku");
  const idOf = (id: string): string => parse(key, id, "id");
  const counted = countStrays(meter, writePath.catalog);
  const change = (id: string, options: unknown, changeOf: () => Change): Promise<ReservationResult> =>
    calls.write(() => {
      const [validId, wanted, tx] = [idOf(id), changeOf(), transactionIn(options)];
      return counted({ call: wanted.kind, inOwnTransaction: tx !== null }, reservations.change(validId, wanted, tx));
    });
  const metrics = exposeMetrics(meter, pools.general, isReady);
  const lockWaits = watchLockWaits(pools.general, toDriverOptions(options.mysql).database ?? null);
  let closed: Promise<void> | undefined;

  return {
    reserve: (input, options) =>
      calls.write(() => {
        const [order, tx] = [parse(inputs.reserveInput, input, "input"), transactionIn(options)];
        const answer = reservations.reserve(order, tx);
        return tx ? counted({ call: "reserve", inOwnTransaction: true, sku: order.lines[0]?.sku }, answer) : answer;
      }),
    confirm: (id, input, options) =>
      change(id, options, () => ({
        kind: "confirm",
        paymentId: parse(inputs.confirmInput, input ?? {}, "input").paymentId ?? null,
      })),
    release: (id, options) => change(id, options, () => ({ kind: "release" })),
    extend: (id, input, options) =>
      change(id, options, () => ({ kind: "extend", ...parse(inputs.extendInput, input, "input") })),
    refund: (id, input, options) => change(id, options, () => toRefund(parse(inputs.refundInput, input, "input"))),
    items: {
      create: (input) =>
        calls.write(() => createItem(pools.general, toNewItem(parse(inputs.createItemInput, input, "input")))),
      get: (sku) => calls.read(() => getItem(pools.general, skuOf(sku))),
      list: (query) => calls.read(() => pageOfItems(pools.general, parse(inputs.listItemsQuery, query ?? {}, "query"))),
      update: (sku, changes) =>
        calls.write(() => updateItem(writePath, skuOf(sku), parse(inputs.updateItemInput, changes, "changes"))),
      adjust: (sku, input) =>
        calls.write(() => adjustItem(writePath, skuOf(sku), parse(inputs.adjustInput, input, "input"))),
      audit: (sku) => calls.read(() => auditItem(pools.general, skuOf(sku))),
      rebalance: (sku) => calls.write(() => rebalanceItem(pools.general, writePath, skuOf(sku))),
    },
    reservations: {
      get: (id) => calls.read(() => reservations.get(idOf(id))),
      list: (query) =>
        calls.read(() => pageOfReservations(pools.general, parse(inputs.listReservationsQuery, query ?? {}, "query"))),
    },
    rehearsals: {
      begin: (input) =>
        calls.write(() => beginRehearsal(pools.general, writePath, parse(inputs.rehearsalInput, input, "input"))),
      end: (sku) => calls.write(() => endRehearsal(pools.general, writePath, skuOf(sku))),
    },
    events: {
      list: (query) =>
        calls.read(() => pageOfEvents(pools.general, parse(inputs.listEventsQuery, query ?? {}, "query"))),
    },
    ...parts.locks,
    metrics: () => calls.read(metrics),
    stats: () => statsOf(meter),
    lockWaits: () => calls.read(lockWaits),
    isReady: () => calls.read(isReady).catch(() => false),
    close: () => {
      closed ??= stop();
      return closed;
    },
  };
}
