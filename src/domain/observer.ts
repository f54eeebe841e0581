import type { Answer, Routed } from "./commands.js";
import type { StockgateError } from "./errors.js";
import type { ItemSettings } from "./records.js";

/** One try at a round, whether or not it committed. */
export type RoundReport = {
  calls: readonly Routed[];
  end: "committed" | "gate_refused" | "gate_lost" | "deadlock" | "other";
  /** At the gates and the rows, until it had them or gave up. */
  waitMs: number;
  /** From then until the transaction had ended. Null if it never had them. */
  holdMs: number | null;
};

/** How the write path reports upwards. These run for every sale, so they must be quick and must not throw. */
export type InventoryObserver = {
  /** `draws` is empty for a call that was answered before its items were known. */
  onAnswer(
    call: Routed & { readonly borrowsFrom: readonly number[] },
    outcome: Answer | StockgateError,
    elapsedMs: number,
  ): void;
  onRound(report: RoundReport): void;
  onCounterWrong(item: ItemSettings): void;
};
