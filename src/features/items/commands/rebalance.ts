import type { CommandRules } from "../../../ledger/command.js";
import { type Shard, sumOf } from "../../../ledger/item.js";
import type { OnItem } from "../../../ledger/routing.js";
import type { RebalanceResult } from "../types.js";

export type Rebalance = OnItem & { kind: "rebalance" };

export const rebalance: CommandRules<Rebalance, RebalanceResult> = {
  traffic: "changes",

  decide(ledger, _command, claims) {
    const stock = ledger.wholeStockOf(claims);
    const targets = planRebalance(stock.shards);
    return { ok: true, moved: targets ? stock.redistribute(targets) : 0 };
  },
};

/** A shard is running low below this fraction of an even share. */
const LOW_SHARE_DIVISOR = 4;

export function isRunningLow(
  shard: Pick<Shard, "available" | "demand">,
  item: { available: number; shards: number },
): boolean {
  // With fewer units than shards some must be empty, and that matters only where there are buyers.
  const matters = item.available >= item.shards || shard.demand > 0;
  return matters && shard.available * LOW_SHARE_DIVISOR * item.shards < item.available;
}

/**
 * The units that each shard should have, by shard number, or null while none is running low.
 * Applying a plan clears the demand, and leaves no shard low, so a second run finds nothing to do.
 */
export function planRebalance(shards: readonly Shard[]): number[] | null {
  const total = sumOf(shards, "available");
  const scarce = total < shards.length;
  const isLow = (shard: Shard): boolean => isRunningLow(shard, { available: total, shards: shards.length });
  if (!shards.some(isLow)) return null;

  // Half is spread evenly, so that a quiet shard is not starved; the rest follows demand.
  const floor = scarce ? 0 : Math.max(1, Math.floor(total / (2 * shards.length)));
  const spare = BigInt(total - floor * shards.length);
  const demand = BigInt(sumOf(shards, "demand"));
  const shareOf = (shard: Shard): bigint => {
    if (scarce) return 0n;
    return demand === 0n ? spare / BigInt(shards.length) : (spare * BigInt(shard.demand)) / demand;
  };

  const plan = shards.map((shard) => ({ shard, units: floor + Number(shareOf(shard)) }));
  const leftOver = total - plan.reduce((sum, { units }) => sum + units, 0);
  const neediestFirst = plan.toSorted(
    (a, b) =>
      Number(isLow(b.shard)) - Number(isLow(a.shard)) ||
      b.shard.demand - a.shard.demand ||
      b.shard.available - a.shard.available,
  );
  for (const entry of neediestFirst.slice(0, leftOver)) entry.units += 1;
  return plan.map(({ units }) => units);
}
