import { hash } from "node:crypto";
import { z } from "zod";
import type { Attributed } from "../../ledger/events.js";
import { byOf } from "../../ledger/events.js";
import type { Item } from "../../ledger/item.js";
import type { UnknownItem } from "../../ledger/refusals.js";
import { unknownItem } from "../../ledger/refusals.js";
import { fields, name, pageSize } from "../../ledger/values.js";
import { operation, optional, required } from "../../platform/operations/operation.js";
import { listInQuery, numberInQuery } from "../../platform/operations/schemas.js";
import type { Availability, UnitPlan } from "../seats/types.js";
import type { AllocateResult } from "./allocations.js";
import { allocate, moveStock } from "./allocations.js";
import { adjustItem, setItemStock, updateItem } from "./change-item.js";
import type { MoveResult } from "./commands/move.js";
import type {
  AdjustInput,
  AllocateInput,
  CreateItemInput,
  ListItemsQuery,
  MoveInput,
  SetStockInput,
  UpdateItemInput,
} from "./inputs.js";
import {
  adjustInput,
  allocateInput,
  createItemRequest,
  listItemsQuery,
  moveInput,
  setStockInput,
  skuList,
  updateItemInput,
} from "./inputs.js";
import type { ItemCreator } from "./item-creator.js";
import { pageOfItems } from "./item-reads.js";
import { toNewItem } from "./new-item.js";
import { rebalanceItem } from "./rebalance.js";
import { availability, item, plan } from "./results.js";
import type { AdjustResult, ItemPage, ItemResult, RebalanceResult, SetStockResult } from "./types.js";
import { readPlan } from "./units.js";

declare module "../../platform/operations/operation.js" {
  interface Context {
    itemCreator: ItemCreator;
    findItem(sku: string): Promise<Item | null>;
    findAvailability(sku: string): Promise<Availability | null>;
  }
}

export const SKU = required("sku", name);

/** For a route that answers with the item that it has made or changed. */
export const WITH_ITEM = { result: item, body: (result: { item: Item }): Item => result.item };

const CANNOT_MOVE = [
  "unknown_item",
  "insufficient_stock",
  "units_taken",
  "unknown_unit",
  "not_your_turn",
  "closed",
] as const;

const noUnits = (sku: string): UnknownItem => ({
  ...unknownItem(sku),
  message: `No item with units has the sku "${sku}".`,
});

const pageOrSkus = fields({
  after: name.optional(),
  before: name.optional(),
  limit: numberInQuery(pageSize).optional(),
  sku: listInQuery(skuList).optional(),
}).refine(({ sku, after, before, limit }) => !sku || (after ?? before ?? limit) === undefined, {
  path: ["sku"],
  error: "cannot be given with before, after or limit",
});

export const ITEM_OPERATIONS = {
  items: {
    create: operation({
      role: "admin",
      writes: true,
      args: [required("input", createItemRequest)],
      run: ({ itemCreator }, input: CreateItemInput & Attributed): Promise<ItemResult> =>
        itemCreator.create(toNewItem(input), byOf(input)),
      refusals: ["item_exists", "unknown_item"],
      route: {
        at: "POST /v1/items",
        operationId: "createItem",
        summary: "Create an item.",
        status: 201,
        takesPlan: true,
        ...WITH_ITEM,
      },
    }),

    get: operation({
      role: "shop",
      writes: false,
      args: [SKU],
      run: ({ findItem }, sku: string): Promise<Item | null> => findItem(sku),
      refusals: ["unknown_item"],
      route: {
        at: "GET /v1/items/:sku",
        operationId: "getItem",
        summary: "Read an item and its figures.",
        result: item,
        missing: unknownItem,
      },
    }),

    /** Up to 1,000, in the order asked, with null for an unknown one. */
    getMany: operation({
      role: "shop",
      writes: false,
      args: [required("skus", skuList)],
      run: ({ findItem }, skus: string[]): Promise<(Item | null)[]> => Promise.all(skus.map(findItem)),
    }),

    /** In order of sku. Pass a page's `next` as `after` for the following one. */
    list: operation({
      role: "shop",
      writes: false,
      args: [optional("query", listItemsQuery)],
      run: ({ pools, paces }, query: ListItemsQuery = {}): Promise<ItemPage> =>
        paces.lists.run(() => pageOfItems(pools.reads, query)),
      route: {
        at: "GET /v1/items",
        operationId: "listItems",
        summary:
          "List items in order of sku, or read those that sku names, in that order and with null for an unknown one.",
        result: z
          .object({ items: z.array(item), next: z.string().nullable() })
          .or(z.object({ items: z.array(item.nullable()) })),
        query: pageOrSkus,
        answer: async (call, { sku, ...query }) =>
          sku ? { items: await call("items.getMany", sku) } : call("items.list", query),
      },
    }),

    /** Applies to every process from its answer on. `null` clears a setting. Holds and sales stay as they are. */
    update: operation({
      role: "admin",
      writes: true,
      args: [SKU, required("changes", updateItemInput)],
      run: ({ pools, engine }, sku: string, changes: UpdateItemInput): Promise<ItemResult> =>
        updateItem(pools.reads, engine, sku, changes),
      refusals: ["unknown_item"],
      route: {
        at: "PATCH /v1/items/:sku",
        operationId: "updateItem",
        summary: "Change an item's settings; null clears one.",
        replays: true,
        ...WITH_ITEM,
      },
    }),

    /** Adds stock, or withdraws available units. The item's pools keep theirs. */
    adjust: operation({
      role: "admin",
      writes: true,
      args: [SKU, required("input", adjustInput)],
      run: ({ pools, engine }, sku: string, input: AdjustInput): Promise<AdjustResult> =>
        adjustItem(pools.reads, engine, sku, input),
      refusals: ["unknown_item", "insufficient_stock", "units_taken", "unknown_unit", "key_reused"],
      route: {
        at: "POST /v1/items/:sku/adjustments",
        operationId: "adjustItem",
        summary: "Add stock, or withdraw available units.",
        replays: true,
        ...WITH_ITEM,
      },
    }),

    /** Sets `stock`, or `unsold` (available plus held), to a count, or as near to it as holds and sales allow. */
    setStock: operation({
      role: "admin",
      writes: true,
      args: [SKU, required("input", setStockInput)],
      run: ({ pools, engine }, sku: string, input: SetStockInput): Promise<SetStockResult> =>
        setItemStock(pools.reads, engine, sku, input),
      refusals: ["unknown_item", "key_reused"],
      route: {
        at: "PUT /v1/items/:sku/stock",
        operationId: "setStock",
        summary: "Set an item's stock, or its unsold units, to a count. Holds and sales stay.",
        replays: true,
        result: z.object({
          item,
          short: z.int().describe("How many more units are held or sold than the count has."),
        }),
        body: ({ item, short }) => ({ item, short }),
      },
    }),

    /** Makes a new item out of this one's free units, in one commit. From its `closesAt`, its free units come back. */
    allocate: operation({
      role: "admin",
      writes: true,
      args: [SKU, required("input", allocateInput)],
      run: ({ pools, engine }, sku: string, input: AllocateInput): Promise<AllocateResult> =>
        allocate(pools.reads, engine, sku, input),
      refusals: ["item_exists", ...CANNOT_MOVE],
      route: {
        at: "POST /v1/items/:sku/allocations",
        operationId: "allocate",
        summary: "Make an item out of another's free units.",
        status: 201,
        ...WITH_ITEM,
      },
    }),

    /** Moves free units from one item to another. Nobody can get one in between. */
    move: operation({
      role: "admin",
      writes: true,
      args: [required("input", moveInput)],
      run: ({ pools, engine }, input: MoveInput): Promise<MoveResult> => moveStock(pools.reads, engine, input),
      refusals: [...CANNOT_MOVE, "key_reused"],
      route: {
        at: "POST /v1/moves",
        operationId: "move",
        summary: "Move free units from one item to another.",
        replays: true,
        result: z.object({ from: item, to: item, moved: z.int() }),
        body: ({ from, to, moved }) => ({ from, to, moved }),
      },
    }),

    /** The plan of an item with units, in the order given. Null for any other sku. */
    units: operation({
      role: "shop",
      writes: false,
      readsPlan: true,
      args: [SKU],
      run: ({ pools, paces }, sku: string): Promise<UnitPlan | null> =>
        paces.lists.run(() => readPlan(pools.longWork, sku)),
      refusals: ["unknown_item"],
      route: {
        at: "GET /v1/items/:sku/units",
        operationId: "getUnits",
        summary: "Read an item's plan of seats. It has an ETag.",
        result: plan,
        missing: noUnits,
        etag: ({ version }) => version,
        currentEtag: async (call, { sku }) => ((await call("items.availability", sku)) as Availability | null)?.version,
      },
    }),

    /** Which of them are free. Callers who ask at the same time share one read. */
    availability: operation({
      role: "shop",
      writes: false,
      args: [SKU],
      run: ({ findAvailability }, sku: string): Promise<Availability | null> => findAvailability(sku),
      refusals: ["unknown_item"],
      route: {
        at: "GET /v1/items/:sku/availability",
        operationId: "getAvailability",
        summary: "Read which units are free, as a bitmap in the plan's order. It has an ETag.",
        result: availability,
        missing: noUnits,
        etag: ({ version, free }) => hash("sha1", version + free, "base64url"),
      },
    }),

    /** Does now what the rebalancer would. Leaves the item alone while no shard is running low. */
    rebalance: operation({
      role: "admin",
      writes: true,
      args: [SKU],
      run: ({ pools, engine }, sku: string): Promise<RebalanceResult> => rebalanceItem(pools.reads, engine, sku),
      refusals: ["unknown_item"],
    }),
  },
};
