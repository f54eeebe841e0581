import type { Claim } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import { queuesOver, tallyToChange } from "./entries.js";
import { hasEnded } from "./settings.js";
import type { StoredEntry, StoredQueue } from "./types.js";

// Nobody loses a turn in which they could not buy. Such a turn ends with its user back in their place.

/** The sale of these items has been stopped or started by hand, so the turns that are open now have been cut short. */
export function noteInterruption(ledger: Ledger, claims: readonly Claim[]): void {
  for (const queue of queuesOver(ledger.rows, claims)) {
    if (queue.grants === "turn" && queue.tally.counts.granted > 0)
      tallyToChange(ledger, queue).interruptedAt = ledger.now;
  }
}

/** For a turn whose time is up. `isSelling` says whether the room has anything to buy now. */
export function keepsPlace(
  queue: StoredQueue,
  { grantedUntil }: StoredEntry,
  isSelling: boolean,
  now: string,
): boolean {
  const { interruptedAt } = queue.tally;
  const beganAt = Date.parse(grantedUntil as string) - queue.grantMs;
  return !hasEnded(queue, now) && (!isSelling || (interruptedAt !== undefined && Date.parse(interruptedAt) > beganAt));
}
