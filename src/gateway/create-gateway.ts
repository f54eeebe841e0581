import { auditItem } from "../diagnostics/audit.js";
import { confirmInput, createItemInput, listItemsQuery, reserveInput } from "../domain/inputs.js";
import { parse } from "../domain/parse.js";
import { key, name } from "../domain/values.js";
import { createItem, getItem, pageOfItems } from "../inventory/items.js";
import { rebalanceItem } from "../inventory/rebalance-item.js";
import type { Gateway } from "./gateway.js";
import { InFlight } from "./in-flight.js";
import { type GatewayOptions, gatewayOptions } from "./options.js";
import { startParts } from "./start-parts.js";

/** Connects to a migrated MySQL database. Redis need not be up yet. */
export async function createGateway(options: GatewayOptions): Promise<Gateway> {
  const calls = new InFlight();
  const parts = await startParts(parse(gatewayOptions, options, "options"), calls);
  const { pools, writePath, reservations, isReady, stop } = parts;
  const skuOf = (sku: string): string => parse(name, sku, "sku");
  const idOf = (id: string): string => parse(key, id, "id");
  let closed: Promise<void> | undefined;

  return {
    reserve: (input) => calls.write(() => reservations.reserve(parse(reserveInput, input, "input"))),
    confirm: (id, input) =>
      calls.write(() => {
        const { paymentId } = parse(confirmInput, input ?? {}, "input");
        return reservations.change("confirm", idOf(id), paymentId ?? null);
      }),
    release: (id) => calls.write(() => reservations.change("release", idOf(id), null)),
    items: {
      create: (input) => calls.write(() => createItem(pools.general, parse(createItemInput, input, "input"))),
      get: (sku) => calls.read(() => getItem(pools.general, skuOf(sku))),
      list: (query) => calls.read(() => pageOfItems(pools.general, parse(listItemsQuery, query ?? {}, "query"))),
      audit: (sku) => calls.read(() => auditItem(pools.general, skuOf(sku))),
      rebalance: (sku) => calls.write(() => rebalanceItem(pools.general, writePath, skuOf(sku))),
    },
    reservations: {
      get: (id) => calls.read(() => reservations.get(idOf(id))),
    },
    isReady: () => calls.read(isReady).catch(() => false),
    close: () => {
      closed ??= stop();
      return closed;
    },
  };
}
