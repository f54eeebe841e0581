import { FEED_OPERATIONS } from "../features/feed/operations.js";
import { ITEM_OPERATIONS } from "../features/items/operations.js";
import { QUEUE_OPERATIONS } from "../features/queues/operations.js";
import { RETENTION_OPERATIONS } from "../features/retention/operations.js";
import { SALE_OPERATIONS } from "../features/sales/operations.js";
import { SUPPORT_OPERATIONS } from "../features/support/operations.js";
import type { Operation } from "../platform/operations/operation.js";

const FEATURES = [
  SALE_OPERATIONS,
  ITEM_OPERATIONS,
  QUEUE_OPERATIONS,
  SUPPORT_OPERATIONS,
  RETENTION_OPERATIONS,
  FEED_OPERATIONS,
];

/** The same list as a type. It names each feature's own, since a copy would lose their doc comments. */
export type Declared = typeof SALE_OPERATIONS &
  typeof ITEM_OPERATIONS &
  typeof QUEUE_OPERATIONS &
  typeof SUPPORT_OPERATIONS &
  typeof RETENTION_OPERATIONS &
  typeof FEED_OPERATIONS;

function named(group: object, prefix = ""): [string, Operation][] {
  return Object.entries(group).flatMap(([name, each]) =>
    "run" in each ? [[prefix + name, each]] : named(each, `${name}.`),
  );
}

/** By their paths in the gateway, such as `items.get`. */
export const OPERATIONS: ReadonlyMap<string, Operation> = new Map(FEATURES.flatMap((feature) => named(feature)));

export const BATCH_OPERATIONS: ReadonlyMap<string, Operation> = new Map(
  [...OPERATIONS].filter(([, { notInBatch }]) => !notInBatch),
);
