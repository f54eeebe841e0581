import { cartIn, withPoolsOf } from "./books.js";
import { unitsOf } from "./case-file.js";

/** Pools in any of the forms in which a row or an event has them. */
export const toDraws = (pools = []) =>
  pools.map((pool) => ({ sku: pool.sku ?? pool, each: pool.each ?? pool.quantity ?? 1 }));

/** A new reservation takes the pools that its items have then. Later it keeps them, unless one is changed or cancelled. */
export function* takesItsPools({ ledger }) {
  const items = new Map();
  const unsteady = new Set();
  let withPools = withPoolsOf([]);
  for (const { type, sku, reservationId, data } of ledger.feed) {
    const pools = type === "item.created" ? data.pools : data.changes?.pools;
    if (pools) withPools = withPoolsOf([...items.set(sku, { sku, pools: toDraws(pools) }).values()]);
    if (data.changes?.pools) unsteady.add(sku);
    for (const share of data.shares ?? []) unsteady.add(share.sku);
    if (!reservationId || data.shares) continue;
    const [due, taken] = [withPools(data.lines), cartIn(data)];
    if (data.previousStatus !== null && due.some((line) => unsteady.has(line.sku))) continue;
    const wrong = [...due, ...taken].find((line) => unitsOf(due, line.sku) !== unitsOf(taken, line.sku))?.sku;
    if (wrong)
      yield `${reservationId}: its ${type} has ${unitsOf(taken, wrong)} of ${wrong}, and not ${unitsOf(due, wrong)}`;
  }
}
