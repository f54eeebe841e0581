import type { InventoryObserver, RoundReport } from "../domain/observer.js";
import { isFailure } from "../mysql/failure.js";
import type { Call } from "./call.js";
import type { RoundEnd } from "./round.js";

/** Tells the observer of a try at a round that has just ended. A round takes its calls once it has their rows. */
export function reportRound(
  observer: InventoryObserver,
  calls: readonly Call[],
  startedAt: number,
  end: RoundEnd | { kind: "gate_refused" },
): void {
  const now = performance.now();
  const lockedAt = calls.find((call) => call.takenAt >= startedAt)?.takenAt;
  const times = { waitMs: (lockedAt ?? now) - startedAt, holdMs: lockedAt === undefined ? null : now - lockedAt };
  observer.onRound({ calls, end: nameOf(end), ...times });
  if (end.kind !== "committed") return;
  // The counter let through a buyer that MySQL could not serve, which `settleCounter` puts right.
  for (const { item, soldOut } of end.written.decision.books.stocks.values())
    if (soldOut) observer.onCounterWrong(item);
}

function nameOf(end: RoundEnd | { kind: "gate_refused" }): RoundReport["end"] {
  if (end.kind === "failed") return isFailure(end.error, "deadlock") ? "deadlock" : "other";
  return end.kind === "blocked" || end.kind === "commit_unknown" ? "other" : end.kind;
}
