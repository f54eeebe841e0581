import { SHARDS } from "../../../src/features/items/tables.js";
import { RESERVATIONS, RESERVATIONS_BY_KEY } from "../../../src/features/sales/storage/rows.js";
export const NO_SHARDS = new Map();
export const OPTIONS = { timeoutMs: 10_000, expectsToWait: false };

export const shardsOf = ({ itemId }, ...numbers) => new Map([[itemId, new Set(numbers)]]);
export const insert = (table, ...rows) => ({ table, op: "insert", rows, columns: [] });
export const byId = ({ id }) => [{ index: RESERVATIONS, keys: [{ id }] }];
export const byKey = (row) => [{ index: RESERVATIONS_BY_KEY, keys: [row] }];
export const outcomeOf = (promise) =>
  promise.then(
    () => "ok",
    (error) => error.kind ?? error.constructor.name,
  );

export const setAvailable = ({ itemId }, shard, available) => ({
  table: SHARDS,
  op: "update",
  rows: [{ itemId, shard, available }],
  columns: ["available"],
});

export const commit = ({ store }, ...writes) => store.transact(OPTIONS, (tx) => tx.write(writes, null));

export async function availableOf({ store, sku }) {
  const { items } = await store.read([sku], []);
  return items[0].shards.map((shard) => shard.available);
}

export function reservation({ random, itemId, sku }, more = {}) {
  const [id, at] = [random.newId(), "2020-01-01T00:00:00.000Z"];
  const lines = [{ sku, quantity: 1, refunded: 0, itemId }];
  const times = { createdAt: at, updatedAt: at, confirmedAt: null, expiresAt: null };
  const rest = {
    confirmedAtOnce: false,
    status: "released",
    paymentId: null,
    metadata: null,
    changedBy: null,
    firstLines: null,
    secondPayments: null,
    replacedPayments: null,
    identities: null,
    transfer: null,
    passesLimits: false,
  };
  return { id, userId: "ann", idempotencyKey: id, lines, ...times, ...rest, ...more };
}

/** A transaction that stays open until the test ends it. Both ends give its outcome. */
export function begin({ store }, options = {}) {
  return new Promise((opened) => {
    const ended = outcomeOf(
      store.transact(
        { ...OPTIONS, ...options },
        (tx) =>
          new Promise((resolve, reject) => {
            const endBy = (settle) => () => {
              settle(new Error("Rolled back by the test."));
              return ended;
            };
            opened({ ...tx, commit: endBy(resolve), rollBack: endBy(reject) });
          }),
      ),
    );
  });
}
