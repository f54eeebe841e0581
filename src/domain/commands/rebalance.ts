import type { CommandRules, OnItem } from "../command-rules.js";
import { planRebalance } from "../rebalance-plan.js";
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
